//! The column names and the data rows.

use schemars::JsonSchema;
use serde::Serialize;
use skillhost_sdk::Failure;

use crate::{
    header::Layout,
    record::{Record, Records},
};

pub struct Table<'a> {
    pub column_names: Vec<String>,
    pub rows: Vec<Record<'a>>,
    pub skipped_rows: Vec<SkippedRow>,
    missing_values: &'a [String],
}

#[derive(Serialize, JsonSchema)]
pub struct SkippedRow {
    /// The line of the file, counting from 1.
    pub line: usize,
    reason: SkipReason,
    /// The start of the row.
    text: String,
}

#[derive(Clone, Copy, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SkipReason {
    Title,
    RepeatedHeader,
    Summary,
}

impl SkippedRow {
    pub fn new(record: Record<'_>, reason: SkipReason) -> Self {
        Self {
            line: record.line(),
            reason,
            text: record.format_excerpt(),
        }
    }
}

impl<'a> Table<'a> {
    /// A row that is shorter than the header has missing cells. A longer one is an error, unless its
    /// extra cells are empty.
    pub fn new(
        records: &'a Records,
        layout: &Layout,
        missing_values: &'a [String],
    ) -> Result<Self, Failure> {
        let mut rows = Vec::from_iter(records.iter());
        let titles = rows.drain(..layout.title_count);
        let mut skipped_rows =
            Vec::from_iter(titles.map(|row| SkippedRow::new(row, SkipReason::Title)));
        let first = rows[0];
        let header = layout.has_header.then(|| rows.remove(0));
        rows.retain(|row| {
            let is_repeated = header.is_some_and(|header| {
                header.width() > 1
                    && row
                        .cells()
                        .take(row.width())
                        .eq(header.cells().take(header.width()))
            });
            skipped_rows
                .extend(is_repeated.then(|| SkippedRow::new(*row, SkipReason::RepeatedHeader)));
            !is_repeated
        });
        check_row_lengths(first, &rows, records.delimiter)?;
        // A delimiter at the end of each line does not make a column.
        let column_count = rows
            .iter()
            .map(|row| row.width())
            .fold(first.width(), usize::max);
        let column_names = (0..column_count).map(|index| match header {
            Some(header) => header.get_cell(index).to_owned(),
            None => format!("column_{}", index + 1),
        });
        Ok(Self {
            column_names: column_names.collect(),
            rows,
            skipped_rows,
            missing_values,
        })
    }

    /// Returns `None` for an empty cell, and for one of the caller's `missing_values`.
    pub fn get_value(&self, row: Record<'a>, column_index: usize) -> Option<&'a str> {
        let cell = row.get_cell(column_index);
        (!cell.is_empty() && !self.missing_values.iter().any(|value| value == cell)).then_some(cell)
    }

    /// Iterates over the values of a column, each with its index in `rows`.
    pub fn iterate_values(&self, column_index: usize) -> impl Iterator<Item = (usize, &'a str)> {
        let rows = self.rows.iter().enumerate();
        rows.filter_map(move |(index, row)| Some((index, self.get_value(*row, column_index)?)))
    }
}

fn check_row_lengths(first: Record<'_>, rows: &[Record<'_>], delimiter: u8) -> Result<(), Failure> {
    let expected_count = first.cell_count();
    let has_expected_row = rows.iter().any(|row| row.cell_count() == expected_count);
    let is_too_long = |row: &&Record<'_>| {
        // In `pen,1,200,` an unquoted number may have pushed an empty cell past the last column.
        let may_be_shifted = delimiter == b',' && has_expected_row && row.width() == expected_count;
        row.cell_count() > expected_count
            && (row.width() > expected_count || may_be_shifted && has_split_number(**row))
    };
    match rows.iter().find(is_too_long) {
        None => Ok(()),
        Some(row) => Err(row.create_error(&format!(
            "has {} cells, but line {} has {expected_count}: quote the cells that contain {:?}, \
             set `delimiter` if that is not it, or set `skip_lines` if the table starts lower",
            row.cell_count(),
            first.line(),
            char::from(delimiter),
        ))),
    }
}

/// Whether two adjacent cells look like the groups of one number, such as `1` and `200.50`.
fn has_split_number(row: Record<'_>) -> bool {
    row.cells().zip(row.cells().skip(1)).any(|(left, right)| {
        let leading_digits = right.bytes().take_while(u8::is_ascii_digit).count();
        let trailing_digits = left.bytes().rev().take_while(u8::is_ascii_digit).count();
        leading_digits == 3 && (1..=3).contains(&trailing_digits) && !left.contains(['.', '/'])
    })
}
