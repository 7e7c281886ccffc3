//! Summary statistics for CSV. Where a file can be read in two ways, the result is an error that
//! names the line, the value and the option that settles it.

mod column;
mod dialect;
mod header;
mod number;
mod number_format;
mod record;
mod summary;
mod summary_row;
mod table;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_sdk::{Failure, skill};

use column::Column;
use number::DecimalSeparator;
use record::Records;
use summary_row::SummaryRows;
use table::{SkippedRow, Table};

#[derive(Deserialize, JsonSchema)]
struct Input {
    /// The file's text. Rows that are blank, or hold only empty cells, are skipped.
    csv: String,
    /// The character between cells. A comma, semicolon, tab or `|` is detected if only one fits.
    delimiter: Option<char>,
    /// Whether the table's first row names the columns. Assumed, unless that row looks like data.
    has_header: Option<bool>,
    /// The number of lines above the table. Without it, title rows are detected.
    skip_lines: Option<usize>,
    /// Needed where the file does not show whether `1.234` or `1,234` has a fraction.
    decimal_separator: Option<DecimalSeparator>,
    /// Whether rows that look like totals, balances, units or closing notes are data. Without it, those
    /// that the file proves to be such are excluded, and a doubtful one is an error.
    summary_rows: Option<SummaryRows>,
    /// Texts that count as an empty cell, such as `N/A` and `-`.
    #[serde(default)]
    missing_values: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    /// The number of data rows.
    rows: usize,
    /// One summary for each column, in the file's order.
    columns: Vec<Column>,
    /// The rows that were not counted as data: titles, repeated headers, totals, units and notes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    skipped_rows: Vec<SkippedRow>,
}

/// Summarises each column of a CSV file: counts, and for a column of numbers its minimum, maximum,
/// sum, mean, median and standard deviation.
///
/// Reads spreadsheet and bank exports, with decimal commas, thousands separators, currency signs,
/// title rows and totals rows. An ambiguous file gives an error that names the option to set.
#[skill]
fn csv_stats(input: Input) -> Result<Output, Failure> {
    let dialect = dialect::detect_dialect(&input.csv, input.delimiter, input.skip_lines)?;
    let records = Records::parse(&input.csv, &dialect)?;
    drop(input.csv);
    let layout = header::find_header(&records, input.has_header, input.skip_lines.is_none())?;
    let mut table = Table::new(&records, &layout, &input.missing_values)?;
    if input.summary_rows != Some(SummaryRows::Include) {
        summary_row::remove_summary_rows(&mut table, input.summary_rows)?;
    }
    let separators = match input.decimal_separator {
        Some(separator) => vec![separator; table.column_names.len()],
        None => number_format::detect_separators(&table, dialect.delimiter)?,
    };
    let columns = (separators.into_iter().enumerate())
        .map(|(index, separator)| column::summarise_column(&table, index, separator));
    let columns = columns.collect::<Result<_, _>>()?;
    table.skipped_rows.sort_by_key(|row| row.line);
    Ok(Output {
        rows: table.rows.len(),
        columns,
        skipped_rows: table.skipped_rows,
    })
}
