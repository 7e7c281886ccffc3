//! What one column holds.

use schemars::JsonSchema;
use serde::Serialize;
use skillhost_sdk::Failure;

use crate::{
    number::{DecimalSeparator, parse_number},
    summary::{self, Summary},
    table::Table,
};

#[derive(Serialize, JsonSchema)]
pub struct Column {
    /// From the header, or `column_1` and so on when there is none.
    name: String,
    /// `mixed` means that only some cells are numbers.
    kind: Kind,
    /// Cells that hold something.
    count: usize,
    /// Cells that are empty.
    missing: usize,
    /// Different texts among the cells that hold something.
    distinct: usize,
    /// Cells that hold something other than a number, such as `N/A`, or a number in another unit.
    non_numeric: usize,
    /// For a mixed column, the first cell that is not a number.
    #[serde(skip_serializing_if = "Option::is_none")]
    first_non_numeric: Option<Cell>,
    /// For a numeric column, the currency or `%` that its numbers are written with. `5%` counts as 5.
    #[serde(skip_serializing_if = "Option::is_none")]
    unit: Option<String>,
    /// Only for a numeric column, so that no figure leaves out a cell that holds something.
    #[serde(skip_serializing_if = "Option::is_none")]
    summary: Option<Summary>,
}

#[derive(PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Empty,
    Numeric,
    Text,
    Mixed,
}

#[derive(Serialize, JsonSchema)]
struct Cell {
    /// The data row, counting from 1.
    row: usize,
    value: String,
}

pub fn summarise_column(
    table: &Table<'_>,
    column_index: usize,
    separator: DecimalSeparator,
) -> Result<Column, Failure> {
    let mut values = Vec::from_iter(table.iterate_values(column_index).map(|(_, value)| value));
    let count = values.len();
    values.sort_unstable();
    let distinct = values.chunk_by(PartialEq::eq).count();
    drop(values);

    let mut numbers = Vec::new();
    let mut unit = None;
    let mut first_non_numeric = None;
    for (row_index, value) in table.iterate_values(column_index) {
        match parse_number(value, separator).filter(|number| merge_unit(&mut unit, number.unit)) {
            Some(number) => {
                numbers.reserve_exact(count - numbers.len());
                numbers.push(number.to_decimal());
            }
            None => {
                first_non_numeric.get_or_insert_with(|| Cell {
                    row: row_index + 1,
                    value: value.to_owned(),
                });
            }
        }
    }
    let non_numeric = count - numbers.len();
    let kind = match (numbers.len(), non_numeric) {
        (0, 0) => Kind::Empty,
        (_, 0) => Kind::Numeric,
        (0, _) => Kind::Text,
        _ => Kind::Mixed,
    };
    Ok(Column {
        name: table.column_names[column_index].clone(),
        count,
        missing: table.rows.len() - count,
        distinct,
        non_numeric,
        first_non_numeric: first_non_numeric.filter(|_| kind == Kind::Mixed),
        unit: (unit.filter(|unit| kind == Kind::Numeric && !unit.is_empty())).map(str::to_owned),
        summary: match kind {
            Kind::Numeric => summary::summarise(numbers)?,
            _ => None,
        },
        kind,
    })
}

/// Returns whether a number in `unit` can be added to the earlier ones, which are in `column_unit`.
/// A plain number fits any currency, but `0.5` beside `5%` could mean 50% or 0.5%.
fn merge_unit<'a>(column_unit: &mut Option<&'a str>, unit: &'a str) -> bool {
    match (*column_unit, unit) {
        (Some(""), "%") | (Some("%"), "") => false,
        (None | Some(""), _) => {
            *column_unit = Some(unit);
            true
        }
        (Some(earlier), _) => unit.is_empty() || unit == earlier,
    }
}
