//! Parses the text into records, stored compactly so that a file of several megabytes fits in the
//! default memory limit.

use std::{borrow::Cow, io::Read, ops::Range};

use csv::{ReaderBuilder, StringRecord};
use skillhost_sdk::Failure;

use crate::dialect::{Dialect, count_line_breaks};

/// The csv crate lets an unclosed quote swallow the rest of a file. This record is appended, and is
/// parsed as a whole record only if that has not happened. It is not ASCII, so it has no delimiter.
const SENTINEL: &str = "∎";
/// The most characters of a record that a message quotes.
const MAX_EXCERPT_LENGTH: usize = 80;

/// The records that have at least one non-empty cell.
pub struct Records {
    pub delimiter: u8,
    /// Every cell's trimmed text, concatenated.
    text: String,
    /// Cell `i` is `text[offsets[i]..offsets[i + 1]]`.
    offsets: Vec<u32>,
    entries: Vec<Entry>,
}

struct Entry {
    line: u32,
    follows_blank_line: bool,
    cell_indices: Range<u32>,
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    records: &'a Records,
    entry: &'a Entry,
}

impl Records {
    pub fn parse(text: &str, dialect: &Dialect) -> Result<Self, Failure> {
        let (skipped, body) = text.split_at(dialect.start_offset);
        // DOS programs end a file with Ctrl-Z.
        let body = remove_spaces_before_quotes(body.trim_end_matches('\u{1a}'), dialect.delimiter);
        let mut reader = ReaderBuilder::new()
            .delimiter(dialect.delimiter)
            .has_headers(false)
            .flexible(true)
            .from_reader(body.as_bytes().chain(&b"\n"[..]).chain(SENTINEL.as_bytes()));
        let mut records = Self {
            delimiter: dialect.delimiter,
            text: String::with_capacity(body.len()),
            offsets: vec![0],
            entries: Vec::new(),
        };
        let mut record = StringRecord::new();
        let (mut line, mut offset) = (1 + count_line_breaks(skipped), 0);
        let mut follows_blank_line = false;
        while reader
            .read_record(&mut record)
            .map_err(Failure::invalid_input)?
        {
            // The csv crate's position precedes any blank lines, and its line count ignores CR.
            let position = record
                .position()
                .map_or(0, |position| position.byte() as usize);
            let rest = body.get(position..).unwrap_or_default();
            let start = body.len() - rest.trim_start_matches(['\r', '\n']).len();
            if start == body.len() {
                return Ok(records);
            }
            let gap_start = body[..start].trim_end_matches(['\r', '\n']).len();
            follows_blank_line |= count_line_breaks(&body[gap_start..start]) > 1;
            line += count_line_breaks(&body[offset..start]);
            offset = start;
            let is_blank = record.as_slice().trim().is_empty();
            if !is_blank {
                records.push_record(&record, line, follows_blank_line);
            }
            follows_blank_line = is_blank;
        }
        Err(Failure::invalid_input(format!(
            "a quoted cell in the row on line {line} is never closed"
        )))
    }

    fn push_record(&mut self, record: &StringRecord, line: usize, follows_blank_line: bool) {
        let first_index = self.offsets.len() as u32 - 1;
        for cell in record {
            // Concatenated exports have a byte order mark before each header.
            let cell = cell.trim_start_matches('\u{feff}').trim();
            if !cell.is_ascii() && !cell.contains(char::is_alphabetic) {
                self.text.extend(cell.chars().map(convert_full_width));
            } else {
                self.text.push_str(cell);
            }
            self.offsets.push(self.text.len() as u32);
        }
        self.entries.push(Entry {
            line: line as u32,
            follows_blank_line,
            cell_indices: first_index..first_index + record.len() as u32,
        });
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Record<'_>> {
        (self.entries.iter()).map(|entry| Record {
            records: self,
            entry,
        })
    }
}

/// Converts the full-width digits and signs of East Asian input methods to ASCII.
fn convert_full_width(character: char) -> char {
    match character {
        '！'..='～' => char::from((u32::from(character) - u32::from('！')) as u8 + b'!'),
        other => other,
    }
}

/// In `a, "b, c"` the csv crate would treat the quotes as text and split the second cell.
fn remove_spaces_before_quotes(text: &str, delimiter: u8) -> Cow<'_, str> {
    if delimiter == b' ' || !text.contains(" \"") {
        return text.into();
    }
    let mut result = String::with_capacity(text.len());
    let (mut is_quoted, mut is_after_closing_quote) = (false, false);
    for segment in text.split_inclusive('"') {
        let Some(before_quote) = segment.strip_suffix('"') else {
            result.push_str(segment);
            break;
        };
        let trimmed = before_quote.trim_end_matches(' ');
        let is_opening = !is_quoted
            && match trimmed.bytes().next_back() {
                Some(previous) => [delimiter, b'\r', b'\n'].contains(&previous),
                None => result.is_empty() || is_after_closing_quote && before_quote.is_empty(),
            };
        result.extend([if is_opening { trimmed } else { before_quote }, "\""]);
        (is_after_closing_quote, is_quoted) = (is_quoted, is_opening);
    }
    result.into()
}

impl<'a> Record<'a> {
    /// The line on which the record starts, counting from 1.
    pub fn line(self) -> usize {
        self.entry.line as usize
    }

    pub fn follows_blank_line(self) -> bool {
        self.entry.follows_blank_line
    }

    pub fn cell_count(self) -> usize {
        self.entry.cell_indices.len()
    }

    /// Returns an empty string for an `index` past the end of the record.
    pub fn get_cell(self, index: usize) -> &'a str {
        if index >= self.cell_count() {
            return "";
        }
        let offsets = &self.records.offsets[self.entry.cell_indices.start as usize + index..];
        &self.records.text[offsets[0] as usize..offsets[1] as usize]
    }

    pub fn cells(self) -> impl DoubleEndedIterator<Item = &'a str> + ExactSizeIterator {
        (0..self.cell_count()).map(move |index| self.get_cell(index))
    }

    pub fn non_empty_cells(self) -> impl Iterator<Item = &'a str> {
        self.cells().filter(|cell| !cell.is_empty())
    }

    /// The number of cells up to the last non-empty one.
    pub fn width(self) -> usize {
        let last_index = self.cells().rposition(|cell| !cell.is_empty());
        last_index.map_or(0, |index| index + 1)
    }

    pub fn format_excerpt(self) -> String {
        let cells = Vec::from_iter(self.cells().take(self.width()));
        let text = cells.join(&char::from(self.records.delimiter).to_string());
        text.chars().take(MAX_EXCERPT_LENGTH).collect()
    }

    /// Creates an error whose message names this record, followed by `problem`.
    pub fn create_error(self, problem: &str) -> Failure {
        let (line, excerpt) = (self.line(), self.format_excerpt());
        Failure::invalid_input(format!("line {line} (`{excerpt}`) {problem}"))
    }
}
