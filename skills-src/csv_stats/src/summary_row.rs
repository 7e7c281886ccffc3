//! Removes totals, balances, units and closing notes, which would distort the statistics of the data.

use std::{collections::BTreeSet, sync::LazyLock};

use bigdecimal::{BigDecimal, Zero};
use schemars::JsonSchema;
use serde::Deserialize;
use skillhost_sdk::Failure;

use crate::{
    header::is_data_value,
    number::{DecimalSeparator, is_currency, is_number, parse_number},
    record::Record,
    table::{SkipReason, SkippedRow, Table},
};

/// Words that mark a summary row as the first or the last word of its label.
const SUMMARY_WORDS: &str = "total totals subtotal sum average mean balance summe gesamt \
    gesamtsumme zwischensumme ergebnis gesamtergebnis mittelwert saldo anfangssaldo endsaldo \
    kontostand totaal subtotaal totale totales totalt totaux somme solde moyenne suma summa soma \
    razem celkem yhteensä toplam итого всего 合计 总计 小计 合計 總計 小計 総計 합계";
const MAX_LABEL_WORDS: usize = 3;
/// An unlabelled row is suspected only below this many values, to exclude most coincidences.
const MIN_UNLABELLED_TERMS: usize = 2;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum SummaryRows {
    Include,
    Exclude,
}

#[derive(Clone, Copy, PartialEq)]
enum RowKind {
    Data,
    /// The row may be a summary, for the given reason.
    Doubtful(&'static str),
    Summary,
}

/// Removes the proven summary rows, and the doubtful ones if `choice` says so.
pub fn remove_summary_rows(
    table: &mut Table<'_>,
    choice: Option<SummaryRows>,
) -> Result<(), Failure> {
    // A single column has no labels.
    if table.column_names.len() < 2 {
        return Ok(());
    }
    let mut kinds = vec![RowKind::Data; table.rows.len()];
    mark_units(table, &mut kinds);
    mark_notes(table, &mut kinds);
    mark_labelled_totals(table, &mut kinds);
    mark_unlabelled_total(table, &mut kinds);
    for (row, kind) in table.rows.iter().zip(&kinds) {
        match kind {
            RowKind::Data => {}
            RowKind::Doubtful(reason) if choice.is_none() => {
                return Err(row.create_error(&format!(
                    "{reason}: set `summary_rows` to \"exclude\" to skip such rows, or to \
                     \"include\" to count them as data"
                )));
            }
            _ => (table.skipped_rows).push(SkippedRow::new(*row, SkipReason::Summary)),
        }
    }
    let mut kinds = kinds.into_iter();
    table.rows.retain(|_| kinds.next() == Some(RowKind::Data));
    Ok(())
}

/// Marks a first row such as `,kg,EUR`, which has only text, and only above columns of numbers.
fn mark_units(table: &Table<'_>, kinds: &mut [RowKind]) {
    let [first, second, ..] = table.rows[..] else {
        return;
    };
    let is_bracketed = |cell: &str| cell.starts_with(['(', '[']) && cell.ends_with([')', ']']);
    let cells =
        (0..first.width()).filter_map(|index| Some((index, table.get_value(first, index)?)));
    let cells = Vec::from_iter(cells.filter(|(_, cell)| *cell != "-"));
    let is_unit = |&(index, cell): &(usize, &str)| {
        !is_data_value(cell) && (is_bracketed(cell) || is_number(second.get_cell(index)))
    };
    if !cells.is_empty() && cells.iter().all(is_unit) {
        let is_certain =
            |(_, cell): &(usize, &str)| is_bracketed(cell) || is_currency(cell) || *cell == "%";
        kinds[0] = if cells.iter().all(is_certain) {
            RowKind::Summary
        } else {
            RowKind::Doubtful("may be a row of units")
        };
    }
}

/// Marks the rows at the end that have only a text in their first cell, such as `Source: ERP`.
fn mark_notes(table: &Table<'_>, kinds: &mut [RowKind]) {
    let is_single_text = |row: &Record<'_>| {
        let cell = row.get_cell(0);
        row.width() == 1 && !is_number(cell) && (!is_data_value(cell) || count_words(cell) > 1)
    };
    let Some(last_index) = table.rows.iter().rposition(|row| !is_single_text(row)) else {
        return;
    };
    let (rows, notes) = table.rows.split_at(last_index + 1);
    let has_typed_first_column = !notes.is_empty()
        && (rows.iter()).all(|row| is_data_value(row.get_cell(0)) || has_summary_label(*row));
    for (note, kind) in notes.iter().zip(&mut kinds[rows.len()..]) {
        let text = note.get_cell(0);
        let is_set_apart = notes[0].follows_blank_line() && count_words(text) > 1;
        let is_sentence = count_words(text) > 2 || text.contains([':', '*', '#', '©']);
        if has_typed_first_column || is_set_apart && is_sentence {
            *kind = RowKind::Summary;
        } else if is_set_apart || is_sentence {
            *kind = RowKind::Doubtful("may be a note below the table");
        }
    }
}

fn split_words(text: &str) -> impl Iterator<Item = &str> {
    (text.split(|character: char| !character.is_alphabetic())).filter(|word| !word.is_empty())
}

fn count_words(text: &str) -> usize {
    split_words(text).count()
}

/// Whether the first non-empty cell of `row` is a label such as `Total:` or `Closing balance`.
fn has_summary_label(row: Record<'_>) -> bool {
    static WORDS: LazyLock<BTreeSet<&str>> = LazyLock::new(|| SUMMARY_WORDS.split(' ').collect());
    let label = row.non_empty_cells().next().unwrap_or_default();
    let words = Vec::from_iter(split_words(label).take(MAX_LABEL_WORDS + 1));
    words.len() <= MAX_LABEL_WORDS
        && (words.first().into_iter().chain(words.last()))
            .any(|word| WORDS.contains(word.to_lowercase().as_str()))
}

/// A labelled row is proven a total if it has the sum of a column: of all the data rows, or of those
/// since the previous labelled row.
fn mark_labelled_totals(table: &Table<'_>, kinds: &mut [RowKind]) {
    let is_labelled =
        |index: &usize| kinds[*index] == RowKind::Data && has_summary_label(table.rows[*index]);
    let labelled = Vec::from_iter((0..kinds.len()).filter(is_labelled));
    // In a column that contains labels such as `mean` or `balance` throughout, they are data.
    if labelled.len() * 2 > kinds.len() + 1 {
        return;
    }
    for &index in &labelled {
        kinds[index] =
            RowKind::Doubtful("may be a total or a balance, but is not the sum of the other rows");
    }
    for column_index in 0..table.column_names.len() {
        for separator in DecimalSeparator::ALL {
            let parse_cell = |index: usize| {
                let number = parse_number(table.rows[index].get_cell(column_index), separator);
                number.map(|number| number.to_decimal())
            };
            if !labelled
                .iter()
                .any(|&index| kinds[index] != RowKind::Summary && parse_cell(index).is_some())
            {
                continue;
            }
            let starts = [0]
                .into_iter()
                .chain(labelled.iter().map(|index| index + 1));
            let ends = labelled.iter().copied().chain([kinds.len()]);
            let section_sums = starts
                .zip(ends)
                .map(|(start, end)| (start..end).filter_map(parse_cell).sum());
            let section_sums: Vec<BigDecimal> = section_sums.collect();
            let total: BigDecimal = section_sums.iter().sum();
            for (&index, section_sum) in labelled.iter().zip(&section_sums) {
                if parse_cell(index)
                    .is_some_and(|sum| !sum.is_zero() && (sum == total || sum == *section_sum))
                {
                    kinds[index] = RowKind::Summary;
                }
            }
        }
    }
}

/// The last row is doubtful if it has the sums of the rows above it, under no label or an unknown one.
fn mark_unlabelled_total(table: &Table<'_>, kinds: &mut [RowKind]) {
    let indices = Vec::from_iter((0..kinds.len()).filter(|index| kinds[*index] == RowKind::Data));
    let Some((&last_index, above)) = indices.split_last() else {
        return;
    };
    let last = table.rows[last_index];
    let is_column_sum = |column_index: usize| {
        DecimalSeparator::ALL.into_iter().any(|separator| {
            let parse_cell = |row: Record<'_>| {
                Some(parse_number(row.get_cell(column_index), separator)?.to_decimal())
            };
            parse_cell(last).is_some_and(|expected| {
                let terms = above
                    .iter()
                    .filter_map(|index| parse_cell(table.rows[*index]));
                let (count, sum) = (terms.filter(|term| !term.is_zero()))
                    .fold((0, BigDecimal::zero()), |(count, sum), term| {
                        (count + 1, sum + term)
                    });
                count >= MIN_UNLABELLED_TERMS && sum == expected
            })
        })
    };
    let mut numeric_columns = (0..last.width()).filter(|index| is_number(last.get_cell(*index)));
    let is_total = if last.get_cell(0).is_empty() {
        numeric_columns.any(is_column_sum)
    } else {
        // With a label, `a,1` `b,2` `c,3` is too likely a coincidence.
        let has_long_number = last.cells().any(|cell| is_number(cell) && cell.len() > 2);
        above.len() > MIN_UNLABELLED_TERMS && has_long_number && numeric_columns.all(is_column_sum)
    };
    if is_total {
        kinds[last_index] =
            RowKind::Doubtful("has the sum of the rows above it, so it may be a total");
    }
}
