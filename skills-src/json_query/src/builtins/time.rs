//! Dates, in UTC. jq represents a date as seconds since the Unix epoch, or as a broken-down time:
//! `[year, month from 0, day, hour, minute, second, day of the week, day of the year from 0]`.

use jaq_core::native::{bome, unary, v};
use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, DateTime},
    fmt::strtime::{BrokenDownTime, Config, PosixCustom},
    tz::TimeZone,
};

use super::NativeFilter;
use crate::{
    error::{Error, Result, unsupported_error},
    value::Value,
};

/// The conversion specifiers that mean the same to jiff as to the C library.
const FORMAT_SPECIFIERS: &str = "%AaBbCcDdeFGgHhIjklMmnPpRrSsTtUuVWwXxYyZz";
const PARSE_SPECIFIERS: &str = "%AaBbDdeFHhIjMmpRSTYyz";

pub fn list_filters() -> Vec<NativeFilter> {
    vec![
        ("gmtime", v(0), |cv| {
            bome(cv.1.require_f64().and_then(|seconds| {
                let fraction = seconds - seconds.floor();
                Ok(build_broken_down_time(convert_seconds(seconds)?, fraction))
            }))
        }),
        ("mktime", v(0), |cv| {
            bome(convert_broken_down_time(&cv.1).map(|time| (time.as_second() as f64).into()))
        }),
        ("strftime", v(1), |cv| unary(cv, format_time)),
        ("strptime", v(1), |cv| unary(cv, parse_time)),
    ]
}

fn create_date_error(error: jiff::Error) -> Error {
    unsupported_error(format_args!("this date: {error}"))
}

fn convert_seconds(seconds: f64) -> Result<Timestamp> {
    if seconds.is_nan() {
        return Err(unsupported_error("NaN as a date"));
    }
    Timestamp::from_second(seconds as i64).map_err(create_date_error)
}

/// Carries fields that are out of range, as `timegm` does, so that `.[1] += 1` adds a month.
fn convert_broken_down_time(value: &Value) -> Result<Timestamp> {
    let mut fields = [1900, 0, 0, 0, 0, 0, 0, 0];
    for (field, item) in fields.iter_mut().zip(value.require_array()?) {
        *field = match item.require_f64() {
            Ok(number) if !number.is_nan() => i64::from(number as i32),
            _ => return Err(Error::str("mktime requires parsed datetime inputs")),
        };
    }
    let [year, month, day, hour, minute, second, ..] = fields;
    let year = i16::try_from(year + month.div_euclid(12)).unwrap_or(i16::MAX);
    let elapsed = SignedDuration::from_secs((((day - 1) * 24 + hour) * 60 + minute) * 60 + second);
    Date::new(year, month.rem_euclid(12) as i8 + 1, 1)
        .and_then(|month| TimeZone::UTC.to_timestamp(month.into()))
        .and_then(|month| month.checked_add(elapsed))
        .map_err(create_date_error)
}

fn build_broken_down_time(timestamp: Timestamp, fraction: f64) -> Value {
    let time = TimeZone::UTC.to_datetime(timestamp);
    let fields = [
        f64::from(time.year()),
        f64::from(time.month() - 1),
        f64::from(time.day()),
        f64::from(time.hour()),
        f64::from(time.minute()),
        f64::from(time.second()) + fraction,
        f64::from(time.weekday().to_sunday_zero_offset()),
        f64::from(time.day_of_year() - 1),
    ];
    fields.into_iter().map(Value::from).collect()
}

fn check_specifiers(format: &str, supported: &str) -> Result<()> {
    let mut characters = format.chars();
    while characters.any(|character| character == '%') {
        let specifier = characters.find(|character| !"-_0^".contains(*character));
        if !specifier.is_some_and(|specifier| supported.contains(specifier)) {
            return Err(unsupported_error(format_args!(
                "the date format {format:?}: the letter after each % must be one of {supported}"
            )));
        }
    }
    Ok(())
}

fn format_time(time: Value, format: Value) -> Result {
    let timestamp = match &time {
        Value::Number(seconds) => convert_seconds(seconds.to_f64())?,
        Value::Array(_) => convert_broken_down_time(&time)?,
        _ => return Err(Error::str("strftime/1 requires parsed datetime inputs")),
    };
    let format = format.require_str()?;
    check_specifiers(format, FORMAT_SPECIFIERS)?;
    // The C library calls UTC `GMT`, and does not pad a year to four digits.
    let zoned = timestamp.to_zoned(TimeZone::posix("GMT0").map_err(create_date_error)?);
    if zoned.year() < 1000 {
        return Err(unsupported_error("formatting a date before the year 1000"));
    }
    let text = BrokenDownTime::from(&zoned)
        .to_string_with_config(&Config::new().custom(PosixCustom::new()), format);
    Ok(text.map_err(create_date_error)?.into())
}

/// Like jq, this ignores a UTC offset that `%z` parses.
fn parse_time(text: Value, format: Value) -> Result {
    let (text, format) = (text.require_str()?, format.require_str()?);
    check_specifiers(format, PARSE_SPECIFIERS)?;
    // Unlike jiff, the C library accepts `Z` as an offset.
    let jiff_format = match format.strip_suffix("%z") {
        Some(start) if text.ends_with('Z') => format!("{start}Z"),
        _ => format.to_owned(),
    };
    let fields = BrokenDownTime::parse(jiff_format, text).map_err(|error| {
        // The C library is more lenient than jiff, so jq might parse such a text.
        if could_match_leniently(text, format) {
            return unsupported_error(format_args!("the date {text:?} as {format:?}: {error}"));
        }
        Error::str(format_args!(
            "date \"{text}\" does not match format \"{format}\""
        ))
    })?;
    let time: DateTime = fields.to_datetime().map_err(create_date_error)?;
    if time.second() == 59 && text.contains(":60") {
        return Err(unsupported_error("leap seconds"));
    }
    let timestamp = TimeZone::UTC.to_timestamp(time);
    Ok(build_broken_down_time(
        timestamp.map_err(create_date_error)?,
        0.0,
    ))
}

/// Whether `text` could differ from `format` only in whitespace, or in how it spells an offset or a
/// name.
fn could_match_leniently(text: &str, format: &str) -> bool {
    let has_digits = text.contains(|character: char| character.is_ascii_digit());
    let has_lenient_field =
        ["%z", "%a", "%A", "%b", "%B", "%h"].map(|field| format.contains(field));
    has_digits && (text.contains(char::is_whitespace) || has_lenient_field.contains(&true))
}
