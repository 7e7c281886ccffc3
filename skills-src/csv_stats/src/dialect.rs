//! Determines where the records start, and which character separates their cells.

use skillhost_sdk::Failure;

const CANDIDATE_DELIMITERS: [u8; 4] = *b",;\t|";
/// The number of records that detection reads.
const SAMPLE_SIZE: usize = 200;

pub struct Dialect {
    pub delimiter: u8,
    /// The byte offset after any byte order mark, `sep=` line and skipped lines.
    pub start_offset: usize,
}

pub fn detect_dialect(
    text: &str,
    delimiter: Option<char>,
    skip_lines: Option<usize>,
) -> Result<Dialect, Failure> {
    if text.contains('\0') {
        return Err(Failure::invalid_input(
            "`csv` contains NUL characters: decode the file as UTF-16, or export it as CSV",
        ));
    }
    let mut body = text.trim_start_matches('\u{feff}');
    let declared = parse_declaration(split_line(body).0);
    for _ in 0..skip_lines
        .unwrap_or(0)
        .max(usize::from(declared.is_some()))
        .min(text.len())
    {
        body = split_line(body).1;
    }
    let start_offset = text.len() - body.len();
    let delimiter = match (delimiter, declared) {
        (Some(given), Some(declared)) if given != declared => {
            return Err(Failure::invalid_input(format!(
                "`delimiter` is {given:?}, but the file's first line declares {declared:?}"
            )));
        }
        (Some(delimiter), _) | (_, Some(delimiter)) => delimiter,
        (None, None) => detect_delimiter(body, 1 + count_line_breaks(&text[..start_offset]))?,
    };
    match u8::try_from(delimiter) {
        Ok(delimiter) if delimiter.is_ascii() && !b"\"\r\n".contains(&delimiter) => Ok(Dialect {
            delimiter,
            start_offset,
        }),
        _ => Err(Failure::invalid_input(
            "`delimiter` must be an ASCII character other than a quote or a line break",
        )),
    }
}

/// Counts LF, CRLF and CR.
pub fn count_line_breaks(text: &str) -> usize {
    let mut previous = 0;
    let is_break = |byte: &u8| {
        let follows_return = std::mem::replace(&mut previous, *byte) == b'\r';
        *byte == b'\r' || *byte == b'\n' && !follows_return
    };
    text.bytes().filter(is_break).count()
}

/// Splits `text` into its first line and the text after that line's terminator.
fn split_line(text: &str) -> (&str, &str) {
    let (line, rest) = text.split_at(text.find(['\r', '\n']).unwrap_or(text.len()));
    let after_return = rest.strip_prefix('\r').unwrap_or(rest);
    (
        line,
        after_return.strip_prefix('\n').unwrap_or(after_return),
    )
}

/// Parses Excel's `sep=;` line, which a spreadsheet may have quoted or padded with empty cells.
fn parse_declaration(line: &str) -> Option<char> {
    let (name, value) = line.trim_start_matches('"').split_once('=')?;
    let delimiter = value.chars().next()?;
    let is_padding = |character| [delimiter, '"', ' '].contains(&character);
    (name.eq_ignore_ascii_case("sep") && value.chars().all(is_padding)).then_some(delimiter)
}

struct SampleRecord<'a> {
    line: usize,
    text: &'a str,
    /// The candidate delimiters that occur outside quotes.
    delimiters: Vec<u8>,
}

/// Selects the candidate that occurs in every record in which another frequent candidate does, and
/// in more. `first_line` is the line number at which `body` starts.
fn detect_delimiter(body: &str, first_line: usize) -> Result<char, Failure> {
    let sample = read_sample(body, first_line);
    let count_records = |delimiter: &u8| {
        let records = sample.iter().filter(|r| r.delimiters.contains(delimiter));
        records.count()
    };
    let mut candidates = Vec::from(CANDIDATE_DELIMITERS);
    candidates.retain(|delimiter| count_records(delimiter) * 2 > sample.len());
    candidates.sort_by_key(count_records);
    let best = candidates.pop().unwrap_or(b',');
    let is_rival = |other: &u8| {
        count_records(other) == count_records(&best)
            || (sample.iter())
                .any(|r| r.delimiters.contains(other) && !r.delimiters.contains(&best))
    };
    let rival = candidates.into_iter().find(is_rival).or_else(|| {
        let first_record = sample
            .first()
            .filter(|_| count_records(&best) * 2 <= sample.len())?;
        first_record
            .delimiters
            .iter()
            .copied()
            .find(|other| *other != best)
    });
    let Some(rival) = rival else {
        return Ok(best.into());
    };
    let example = sample.iter().find(|r| r.delimiters.contains(&rival));
    let (line, text) = example.map_or((first_line, ""), |record| (record.line, record.text));
    Err(Failure::invalid_input(format!(
        "line {line} (`{text:.80}`) can be split in two ways: set `delimiter` to {:?} or {:?}",
        char::from(best.max(rival)),
        char::from(best.min(rival)),
    )))
}

fn read_sample(mut body: &str, first_line: usize) -> Vec<SampleRecord<'_>> {
    let mut sample: Vec<SampleRecord<'_>> = Vec::new();
    let mut is_quoted = false;
    for line in first_line.. {
        if body.is_empty() || sample.len() == SAMPLE_SIZE {
            break;
        }
        let (text, rest) = split_line(body);
        body = rest;
        if !is_quoted && !text.trim().is_empty() {
            let delimiters = Vec::new();
            sample.push(SampleRecord {
                line,
                text,
                delimiters,
            });
        }
        let Some(record) = sample.last_mut() else {
            continue;
        };
        let mut previous = b',';
        for byte in text.bytes() {
            // A quote inside an unquoted cell, as in `12" pipe`, is an ordinary character.
            if byte == b'"'
                && (is_quoted || previous == b'"' || CANDIDATE_DELIMITERS.contains(&previous))
            {
                is_quoted = !is_quoted;
            } else if !is_quoted
                && CANDIDATE_DELIMITERS.contains(&byte)
                && !record.delimiters.contains(&byte)
            {
                record.delimiters.push(byte);
            }
            previous = if byte == b' ' { previous } else { byte };
        }
        if has_only_decimal_commas(record.text) {
            record.delimiters.retain(|delimiter| *delimiter != b',');
        }
    }
    sample
}

/// Whether `line` is like `04.01.2027;Bakery;-3,80`: three or more cells of text and numbers under
/// another delimiter, in which each comma outside quotes is between digits.
fn has_only_decimal_commas(line: &str) -> bool {
    let unquoted = String::from_iter(line.split('"').step_by(2));
    let is_digit = |character: char| character.is_ascii_digit();
    line.contains(char::is_alphabetic)
        && [';', '\t', '|']
            .iter()
            .any(|delimiter| unquoted.matches(*delimiter).count() > 1)
        && unquoted.match_indices(',').all(|(index, _)| {
            unquoted[..index].ends_with(is_digit) && unquoted[index + 1..].starts_with(is_digit)
        })
}
