//! Determines the decimal separator of each column.

use skillhost_sdk::Failure;

use crate::{
    number::{DecimalSeparator, parse_number},
    table::Table,
};

/// What a column's own values show.
enum Evidence<'a> {
    /// Every value is a number with this separator, and not with the other.
    Proven(DecimalSeparator),
    /// The column has no summary, or the same one, with either separator. This one parses the most.
    Irrelevant(DecimalSeparator),
    /// Every value is a number with either separator, and this one is not the same number.
    Ambiguous { row_index: usize, value: &'a str },
}

/// An ambiguous column takes the separator that the other columns prove, if they agree with each
/// other and with `delimiter`. A column of versions or of lists can look like proof, so both count.
pub fn detect_separators(
    table: &Table<'_>,
    delimiter: u8,
) -> Result<Vec<DecimalSeparator>, Failure> {
    let evidence =
        Vec::from_iter((0..table.column_names.len()).map(|index| examine_column(table, index)));
    let is_proven = |separator| {
        (evidence.iter())
            .any(|item| matches!(item, Evidence::Proven(proven) if *proven == separator))
    };
    let file_separator = match DecimalSeparator::ALL.map(is_proven) {
        [true, false] if delimiter != b';' => Some(DecimalSeparator::Point),
        [false, true] if delimiter != b',' => Some(DecimalSeparator::Comma),
        _ => None,
    };
    let separators = evidence
        .iter()
        .zip(&table.column_names)
        .map(|(item, name)| {
            match *item {
        Evidence::Proven(separator) | Evidence::Irrelevant(separator) => Ok(separator),
        Evidence::Ambiguous { row_index, value } => file_separator.ok_or_else(|| {
            let [with_point, with_comma] = DecimalSeparator::ALL.map(|separator| {
                let number = parse_number(value, separator).map(|number| number.to_decimal());
                number.unwrap_or_default().normalized().to_plain_string()
            });
            Failure::invalid_input(format!(
                "`{value}` on line {} in column `{name}` is ambiguous: set `decimal_separator` to \
                 \".\" if it is {with_point}, or to \",\" if it is {with_comma}",
                table.rows[row_index].line(),
            ))
        }),
    }
        });
    separators.collect()
}

fn examine_column<'a>(table: &Table<'a>, column_index: usize) -> Evidence<'a> {
    let (mut point_failures, mut comma_failures) = (0, 0);
    let mut ambiguous = None;
    let mut has_text = false;
    for (row_index, value) in table.iterate_values(column_index) {
        if !value.bytes().any(|byte| byte == b'.' || byte == b',') {
            has_text = has_text || parse_number(value, DecimalSeparator::Point).is_none();
            continue;
        }
        let [with_point, with_comma] = DecimalSeparator::ALL.map(|s| parse_number(value, s));
        point_failures += usize::from(with_point.is_none());
        comma_failures += usize::from(with_comma.is_none());
        if let (None, Some(with_point), Some(with_comma)) = (&ambiguous, with_point, with_comma)
            && with_point.to_decimal() != with_comma.to_decimal()
        {
            ambiguous = Some(Evidence::Ambiguous { row_index, value });
        }
    }
    let best = if comma_failures < point_failures {
        DecimalSeparator::Comma
    } else {
        DecimalSeparator::Point
    };
    match (point_failures, comma_failures) {
        _ if has_text => Evidence::Irrelevant(best),
        (0, 0) => ambiguous.unwrap_or(Evidence::Irrelevant(best)),
        (0, _) | (_, 0) => Evidence::Proven(best),
        _ => Evidence::Irrelevant(best),
    }
}
