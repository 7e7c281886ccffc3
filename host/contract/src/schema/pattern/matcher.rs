//! A backtracking matcher that charges every instruction to a budget.

use fancy_regex::Assertion;

use super::program::{Instruction, Program, Subsearch};
use crate::schema::budget::{Budget, LimitExceeded, Limited};

/// Bounds [`Matcher::visited`] to 32 MiB. A larger search runs without it.
const MAX_VISITED_BITS: usize = 1 << 28;

/// Bounds [`Matcher::stack`] and [`Matcher::subsearch_visits`] to 48 MiB together.
const MAX_STACK_ENTRIES: usize = 1 << 21;

const UNSET: usize = usize::MAX;

enum Frame {
    Retry { index: u32, position: usize },
    RestoreSlot { slot: u32, position: usize },
}

struct Matcher<'m> {
    program: &'m Program,
    text: &'m str,
    budget: &'m mut Budget,
    stack: Vec<Frame>,
    slots: Vec<usize>,
    /// One bit for each split and position. Trying no pair twice makes the search linear.
    visited: Vec<u64>,
    /// The bits that unfinished subsearches have set. One that matches must clear its bits,
    /// because they do not all stand for failures.
    subsearch_visits: Vec<usize>,
}

/// Whether `program` matches anywhere in `text`.
pub(super) fn is_match(program: &Program, text: &str, budget: &mut Budget) -> Limited<bool> {
    let bit_count = program.split_count.saturating_mul(text.len() + 1);
    let (word_count, slot_count) = match program.is_order_dependent {
        true => (0, program.slot_count),
        false if bit_count > MAX_VISITED_BITS => (0, 0),
        false => (bit_count.div_ceil(64), 0),
    };
    budget.spend(8 + (word_count + slot_count) / 16)?;
    let mut matcher = Matcher {
        program,
        text,
        budget,
        stack: Vec::new(),
        slots: vec![UNSET; slot_count],
        visited: vec![0; word_count],
        subsearch_visits: Vec::new(),
    };
    let last_start = match program.instructions.first() {
        Some(Instruction::Assert(Assertion::StartText)) => 0,
        _ => text.len(),
    };
    for start in (0..=last_start).filter(|start| text.is_char_boundary(*start)) {
        if matcher.search(0, start, false)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

impl Matcher<'_> {
    /// Runs from the instruction `index`, and returns the position at which it reaches `Match`.
    fn search(
        &mut self,
        mut index: u32,
        mut position: usize,
        is_subsearch: bool,
    ) -> Limited<Option<usize>> {
        let stack_start = self.stack.len();
        loop {
            self.budget.spend(1)?;
            let instruction = &self.program.instructions[index as usize];
            index += 1;
            let next_position = match *instruction {
                Instruction::Match => return Ok(Some(position)),
                Instruction::Character {
                    ref class,
                    is_backward,
                } => read_character(self.text, position, is_backward)
                    .and_then(|(character, next)| class.contains(character).then_some(next)),
                Instruction::Split {
                    first,
                    second,
                    split_index,
                } => {
                    let is_new = self.mark_visited(split_index, position, is_subsearch);
                    if is_new {
                        self.push_frame(Frame::Retry {
                            index: second,
                            position,
                        })?;
                        index = first;
                    }
                    is_new.then_some(position)
                }
                Instruction::Jump(target) => {
                    index = target;
                    Some(position)
                }
                Instruction::Assert(assertion) => {
                    check_assertion(assertion, self.text, position).then_some(position)
                }
                Instruction::Subsearch { kind, next } => {
                    let end = self.run_subsearch(index, position)?;
                    index = next;
                    match kind {
                        Subsearch::Positive => end.map(|_| position),
                        Subsearch::Negative => end.is_none().then_some(position),
                        Subsearch::Atomic => end,
                    }
                }
                Instruction::Save(slot) => {
                    let previous = std::mem::replace(&mut self.slots[slot as usize], position);
                    self.push_frame(Frame::RestoreSlot {
                        slot,
                        position: previous,
                    })?;
                    Some(position)
                }
                Instruction::RequireProgress(slot) => {
                    (self.slots[slot as usize] != position).then_some(position)
                }
                Instruction::JumpUnlessCaptured { group, target } => {
                    if self.get_capture(group).is_none() {
                        index = target;
                    }
                    Some(position)
                }
                Instruction::Backreference {
                    group,
                    ignores_case,
                    is_backward,
                } => self.match_backreference(group, ignores_case, position, is_backward)?,
            };
            match next_position
                .map(|next| (index, next))
                .or_else(|| self.backtrack(stack_start))
            {
                Some(state) => (index, position) = state,
                None => return Ok(None),
            }
        }
    }

    /// Pops the stack down to the last untried branch, and returns its instruction and position.
    fn backtrack(&mut self, stack_start: usize) -> Option<(u32, usize)> {
        while self.stack.len() > stack_start {
            match self.stack.pop()? {
                Frame::Retry { index, position } => return Some((index, position)),
                Frame::RestoreSlot { slot, position } => self.slots[slot as usize] = position,
            }
        }
        None
    }

    fn push_frame(&mut self, frame: Frame) -> Limited<()> {
        if self.stack.len() + self.subsearch_visits.len() / 2 >= MAX_STACK_ENTRIES {
            return Err(LimitExceeded::Memory);
        }
        self.stack.push(frame);
        Ok(())
    }

    /// Returns false if this split has already been tried at `position`.
    fn mark_visited(&mut self, split_index: u32, position: usize, is_subsearch: bool) -> bool {
        if self.visited.is_empty() {
            return true;
        }
        let bit = position * self.program.split_count + split_index as usize;
        let (word, mask) = (&mut self.visited[bit / 64], 1 << (bit % 64));
        let is_new = *word & mask == 0;
        // A subsearch whose list is full continues without marks, which is only slower.
        if is_new && !(is_subsearch && self.subsearch_visits.len() >= MAX_STACK_ENTRIES) {
            *word |= mask;
            self.subsearch_visits.extend(is_subsearch.then_some(bit));
        }
        is_new
    }

    fn run_subsearch(&mut self, index: u32, position: usize) -> Limited<Option<usize>> {
        let (stack_start, visits_start) = (self.stack.len(), self.subsearch_visits.len());
        let end = self.search(index, position, true)?;
        if end.is_some() {
            for bit in &self.subsearch_visits[visits_start..] {
                self.visited[bit / 64] &= !(1 << (bit % 64));
            }
            self.budget.spend(self.stack.len() - stack_start)?;
            let is_retry = |frame: &mut Frame| matches!(frame, Frame::Retry { .. });
            self.stack
                .extract_if(stack_start.., is_retry)
                .for_each(drop);
        }
        self.subsearch_visits.truncate(visits_start);
        Ok(end)
    }

    fn get_capture(&self, group: u32) -> Option<std::ops::Range<usize>> {
        let [start, end] = [0, 1].map(|offset| self.slots[2 * group as usize + offset]);
        (start <= end && end != UNSET).then_some(start..end)
    }

    fn match_backreference(
        &mut self,
        group: u32,
        ignores_case: bool,
        mut position: usize,
        is_backward: bool,
    ) -> Limited<Option<usize>> {
        let Some(range) = self.get_capture(group) else {
            return Ok(None);
        };
        let mut captured = self.text[range].chars();
        while let Some(expected) = match is_backward {
            true => captured.next_back(),
            false => captured.next(),
        } {
            self.budget.spend(1)?;
            let is_equal = |(found, _): &(char, usize)| {
                *found == expected
                    || ignores_case && found.to_lowercase().eq(expected.to_lowercase())
            };
            match read_character(self.text, position, is_backward).filter(is_equal) {
                Some((_, next)) => position = next,
                None => return Ok(None),
            }
        }
        Ok(Some(position))
    }
}

/// Returns the character after or before `position`, and the position beyond it.
#[inline]
fn read_character(text: &str, position: usize, is_backward: bool) -> Option<(char, usize)> {
    if is_backward {
        let character = text[..position].chars().next_back()?;
        Some((character, position - character.len_utf8()))
    } else {
        let character = text[position..].chars().next()?;
        Some((character, position + character.len_utf8()))
    }
}

fn check_assertion(assertion: Assertion, text: &str, position: usize) -> bool {
    let (before, after) = text.as_bytes().split_at(position);
    let is_word =
        |byte: Option<&u8>| byte.is_some_and(|it| it.is_ascii_alphanumeric() || *it == b'_');
    let (follows_word, precedes_word) = (is_word(before.last()), is_word(after.first()));
    match assertion {
        Assertion::StartText => before.is_empty(),
        Assertion::EndText => after.is_empty(),
        Assertion::EndTextIgnoreTrailingNewlines { .. } => matches!(after, [] | [b'\n']),
        Assertion::StartLine { .. } | Assertion::StartLineOniguruma { .. } => {
            matches!(before.last(), None | Some(b'\n'))
        }
        Assertion::EndLine { .. } => matches!(after.first(), None | Some(b'\n')),
        Assertion::LeftWordBoundary => !follows_word && precedes_word,
        Assertion::LeftWordHalfBoundary => !follows_word,
        Assertion::RightWordBoundary => follows_word && !precedes_word,
        Assertion::RightWordHalfBoundary => !precedes_word,
        Assertion::WordBoundary => follows_word != precedes_word,
        Assertion::NotWordBoundary => follows_word == precedes_word,
    }
}
