//! Finds the row at which the table starts, and whether that row is a header.

use skillhost_sdk::Failure;

use crate::{
    number,
    record::{Record, Records},
};

/// The number of records that detection reads.
const SAMPLE_SIZE: usize = 100;
const PLACEHOLDER_VALUES: [&str; 8] = ["-", "#n/a", "n/a", "na", "nan", "null", "true", "false"];

pub struct Layout {
    /// The number of records above the table.
    pub title_count: usize,
    pub has_header: bool,
}

pub fn find_header(
    records: &Records,
    has_header: Option<bool>,
    should_detect_titles: bool,
) -> Result<Layout, Failure> {
    let sample = Vec::from_iter(records.iter().take(SAMPLE_SIZE));
    if sample.is_empty() {
        return Err(Failure::invalid_input("the file has no rows"));
    }
    let title_count = if should_detect_titles {
        count_titles(&sample, has_header)?
    } else {
        0
    };
    let (first, rest) = (sample[title_count], &sample[title_count + 1..]);
    if let (None, Some(value)) = (has_header, find_data_value(first, rest)) {
        return Err(first.create_error(&format!(
            "has the value `{value:.40}`, so it may be data: set `has_header`"
        )));
    }
    Ok(Layout {
        title_count,
        has_header: has_header.unwrap_or(true),
    })
}

/// Whether `cell` is a number, a date, a time, a numeric id or a placeholder, and so not a name.
pub fn is_data_value(cell: &str) -> bool {
    let digit_count = cell.bytes().filter(u8::is_ascii_digit).count();
    digit_count > cell.chars().filter(|c| c.is_alphabetic()).count()
        || number::is_number(cell)
        || PLACEHOLDER_VALUES
            .iter()
            .any(|value| cell.eq_ignore_ascii_case(value))
}

/// Finds a cell of `first` that is a data value, or resembles the cells below it in `rest`.
fn find_data_value<'a>(first: Record<'a>, rest: &[Record<'_>]) -> Option<&'a str> {
    let is_header_copy = |row: &&Record<'_>| row.non_empty_cells().eq(first.non_empty_cells());
    let rest = Vec::from_iter(rest.iter().filter(|row| !is_header_copy(row)));
    let remove_digits = |cell: &str| cell.replace(|c: char| c.is_ascii_digit(), "");
    let is_email = |cell: &str| {
        cell.split_once('@')
            .is_some_and(|(_, host)| host.contains('.'))
    };
    let found = first.cells().enumerate().find(|&(index, cell)| {
        let pattern = remove_digits(cell);
        let is_similar = |row: &&Record<'_>| remove_digits(row.get_cell(index)) == pattern;
        let is_recurring = rest.iter().any(|row| row.get_cell(index) == cell);
        !cell.is_empty()
            && (is_data_value(cell)
                || is_email(cell)
                || is_recurring
                || pattern != cell && rest.first().is_some_and(is_similar))
    });
    found.map(|(_, cell)| cell)
}

/// Counts the records above the header, which is the first of the fullest records without data.
fn count_titles(sample: &[Record<'_>], has_header: Option<bool>) -> Result<usize, Failure> {
    let count_cells = |record: &Record<'_>| record.non_empty_cells().count();
    let candidates = sample.iter().enumerate().rev();
    let header = candidates
        .filter(|(_, record)| has_header != Some(false) && !record.cells().any(is_data_value))
        .max_by_key(|(_, record)| count_cells(record));
    let first = sample[0];
    let table_start = match header {
        Some((index, header))
            if index > 0 && is_preamble(&sample[..index], *header, &sample[index + 1..]) =>
        {
            return Ok(index);
        }
        Some((_, header))
            if header.width() > first.width() && has_header_position(sample, *header) =>
        {
            Some(header)
        }
        _ if count_cells(&first) == 1 && first.width() == 1 => {
            let rest = &sample[1..];
            let wide_count = rest.iter().filter(|record| record.width() > 1).count();
            rest.iter()
                .find(|record| record.width() > 1 && wide_count * 2 > rest.len())
        }
        _ => None,
    };
    match table_start {
        None => Ok(0),
        Some(start) => Err(first.create_error(&format!(
            "has fewer cells than line {}, so it may be a title: set `skip_lines` to {} if it is, \
             or to {} if it is not. If the rows are split at the wrong character, set `delimiter`",
            start.line(),
            start.line() - 1,
            first.line() - 1,
        ))),
    }
}

/// Whether no record above `header` is as wide as it is.
fn has_header_position(sample: &[Record<'_>], header: Record<'_>) -> bool {
    let mut above = sample
        .iter()
        .take_while(|record| record.line() < header.line());
    above.all(|record| record.width() < header.width())
}

/// Whether `above` can only be titles and metadata, such as a bank statement's account details.
fn is_preamble(above: &[Record<'_>], header: Record<'_>, below: &[Record<'_>]) -> bool {
    let name_count = header.non_empty_cells().count();
    let is_title = |record: &Record<'_>| {
        let cell_count = record.non_empty_cells().count();
        let is_set_apart = header.follows_blank_line() || record.get_cell(0).ends_with(':');
        cell_count * 2 <= name_count || is_set_apart && record.width() < header.width()
    };
    let has_data_values = below
        .first()
        .is_some_and(|record| record.cells().any(is_data_value));
    // Without data values, `name` above `Smith, John` could be a single column.
    let is_padded = above[0].cell_count() >= header.width() && above[0].width() == 1;
    // Rows of data below a header with unnamed columns are not metadata.
    let has_unnamed_columns = above[0].get_cell(0).is_empty() && !has_data_values;
    above.iter().all(is_title)
        && !has_unnamed_columns
        && (has_data_values || is_padded || name_count > 2)
}
