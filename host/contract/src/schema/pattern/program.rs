//! Compiles a pattern to instructions over characters, so that a repeated Unicode class stays small.

use std::collections::HashMap;
use std::sync::Arc;

use fancy_regex::{Assertion, Expr, LookAround};
use regex_syntax::hir::{Class, HirKind};

use crate::schema::budget::Quota;

pub(super) struct Program {
    pub instructions: Box<[Instruction]>,
    /// Whether the result can depend on the order of the search, as with backreferences. Otherwise
    /// a branch that failed at one position always fails there.
    pub is_order_dependent: bool,
    pub split_count: usize,
    pub slot_count: usize,
}

/// Branch targets are instruction indexes. `is_backward` is set inside a lookbehind.
pub(super) enum Instruction {
    Character {
        class: Arc<CharacterClass>,
        is_backward: bool,
    },
    /// Continues at `first`, and at `second` if that fails.
    Split {
        first: u32,
        second: u32,
        split_index: u32,
    },
    Jump(u32),
    Assert(Assertion),
    /// Runs the following instructions up to their `Match`, never backtracks into them, and
    /// continues at `next`.
    Subsearch {
        kind: Subsearch,
        next: u32,
    },
    /// Stores the position in a slot. Group `n` has the slots `2n` and `2n + 1`.
    Save(u32),
    /// Fails if the position equals the one in a slot, which ends a loop over the empty string.
    RequireProgress(u32),
    JumpUnlessCaptured {
        group: u32,
        target: u32,
    },
    Backreference {
        group: u32,
        ignores_case: bool,
        is_backward: bool,
    },
    Match,
}

#[derive(Clone, Copy)]
pub(super) enum Subsearch {
    Positive,
    Negative,
    Atomic,
}

pub(super) struct CharacterClass {
    /// One bit for each ASCII character.
    ascii: u128,
    ranges: Box<[(char, char)]>,
}

impl CharacterClass {
    /// Parses one character or one class, in the syntax of the regex crate.
    fn parse(source: &str, ignores_case: bool) -> Result<Self, String> {
        let mut parser = regex_syntax::ParserBuilder::new();
        let parsed = parser.case_insensitive(ignores_case).build().parse(source);
        let hir = parsed.map_err(|error| match error {
            regex_syntax::Error::Parse(error) => error.kind().to_string(),
            regex_syntax::Error::Translate(error) => error.kind().to_string(),
            error => error.to_string(),
        })?;
        let ranges: Box<[(char, char)]> = match hir.kind() {
            HirKind::Class(Class::Unicode(class)) => {
                (class.iter().map(|range| (range.start(), range.end()))).collect()
            }
            HirKind::Class(class) if class.is_empty() => Box::default(),
            HirKind::Literal(literal) => {
                let text = String::from_utf8_lossy(&literal.0);
                text.chars().map(|only| (only, only)).collect()
            }
            _ => return Err(format!("{source:.100} is not a character class")),
        };
        let codes = (ranges.iter()).flat_map(|(start, end)| *start as u32..=(*end as u32).min(127));
        Ok(Self {
            ascii: codes.fold(0, |bits, code| bits | 1 << code),
            ranges,
        })
    }

    #[inline]
    pub fn contains(&self, character: char) -> bool {
        if character.is_ascii() {
            return self.ascii >> character as u32 & 1 == 1;
        }
        let index = self.ranges.partition_point(|(_, end)| *end < character);
        (self.ranges.get(index)).is_some_and(|(start, _)| *start <= character)
    }
}

/// The classes of all patterns of a schema, by source and case insensitivity.
pub(super) type ClassCache = HashMap<(String, bool), Arc<CharacterClass>>;

struct Compiler<'c> {
    instructions: Vec<Instruction>,
    is_order_dependent: bool,
    split_count: u32,
    slot_count: u32,
    group_numbers: HashMap<*const Expr, u32>,
    classes: &'c mut ClassCache,
    /// Saves hashing the source of a class again for each repetition.
    classes_by_address: HashMap<*const Expr, Arc<CharacterClass>>,
    memory: &'c mut Quota,
}

impl Program {
    /// `pattern` is in the syntax of fancy-regex, whose parser limits its nesting.
    pub fn compile(
        pattern: &str,
        classes: &mut ClassCache,
        memory: &mut Quota,
    ) -> Result<Self, String> {
        let tree = Expr::parse_tree(pattern).map_err(|error| error.to_string())?;
        let mut compiler = Compiler {
            instructions: Vec::new(),
            is_order_dependent: false,
            split_count: 0,
            slot_count: 0,
            group_numbers: HashMap::new(),
            classes,
            classes_by_address: HashMap::new(),
            memory,
        };
        compiler.number_groups(&tree.expr);
        compiler.slot_count = 2 * (compiler.group_numbers.len() as u32 + 1);
        compiler.compile(&tree.expr, false)?;
        compiler.emit(Instruction::Match)?;
        Ok(Self {
            instructions: compiler.instructions.into(),
            is_order_dependent: compiler.is_order_dependent,
            split_count: compiler.split_count as usize,
            slot_count: compiler.slot_count as usize,
        })
    }
}

impl Compiler<'_> {
    fn number_groups(&mut self, expr: &Expr) {
        match expr {
            Expr::Group(_) => {
                let number = self.group_numbers.len() as u32 + 1;
                self.group_numbers.insert(expr, number);
            }
            Expr::Backref { .. } | Expr::Conditional { .. } | Expr::AtomicGroup(_) => {
                self.is_order_dependent = true;
            }
            _ => {}
        }
        for child in expr.children_iter() {
            self.number_groups(child);
        }
    }

    /// Appends `instruction`, and returns its index.
    fn emit(&mut self, instruction: Instruction) -> Result<u32, String> {
        self.memory.spend(size_of::<Instruction>())?;
        self.instructions.push(instruction);
        Ok(self.get_next_index() - 1)
    }

    /// Appends an instruction that is replaced once its target is known.
    fn emit_placeholder(&mut self) -> Result<u32, String> {
        self.emit(Instruction::Match)
    }

    fn get_next_index(&self) -> u32 {
        self.instructions.len() as u32
    }

    /// Replaces the placeholder at `index` with a split between the instruction after it and the
    /// next one to be emitted.
    fn patch_split(&mut self, index: u32, prefers_body: bool) {
        let (body, exit) = (index + 1, self.get_next_index());
        let (first, second) = if prefers_body {
            (body, exit)
        } else {
            (exit, body)
        };
        self.instructions[index as usize] = Instruction::Split {
            first,
            second,
            split_index: self.split_count,
        };
        self.split_count += 1;
    }

    fn compile(&mut self, expr: &Expr, is_backward: bool) -> Result<(), String> {
        match expr {
            // Charged, because a repetition may compile it billions of times.
            Expr::Empty => self.memory.spend(size_of::<Instruction>()),
            Expr::Any { newline: true, .. } => {
                self.compile_class(expr, "(?s:.)", false, is_backward)
            }
            Expr::Any { .. } => self.compile_class(expr, ".", false, is_backward),
            Expr::Delegate { inner, casei } => self.compile_class(expr, inner, *casei, is_backward),
            Expr::Literal { val, casei } => self.compile_literal(val, *casei, is_backward),
            Expr::LiteralBytes { bytes } => {
                let text = String::from_iter(bytes.iter().copied().map(char::from));
                self.compile_literal(&text, false, is_backward)
            }
            Expr::Assertion(assertion) => self.emit(Instruction::Assert(*assertion)).map(drop),
            Expr::Concat(parts) if is_backward => {
                (parts.iter().rev()).try_for_each(|part| self.compile(part, true))
            }
            Expr::Concat(parts) => parts.iter().try_for_each(|part| self.compile(part, false)),
            Expr::Alt(branches) => self.compile_alternation(branches, is_backward),
            Expr::Group(body) if self.is_order_dependent => {
                let start_slot = 2 * self.group_numbers[&std::ptr::from_ref(expr)];
                self.emit(Instruction::Save(start_slot + u32::from(is_backward)))?;
                self.compile(body, is_backward)?;
                (self.emit(Instruction::Save(start_slot + u32::from(!is_backward)))).map(drop)
            }
            Expr::Group(body) => self.compile(body, is_backward),
            Expr::Repeat {
                child,
                lo,
                hi,
                greedy,
            } => self.compile_repetition(child, *lo, *hi, *greedy, is_backward),
            Expr::LookAround(body, kind) => match kind {
                LookAround::LookAhead => self.compile_subsearch(body, Subsearch::Positive, false),
                LookAround::LookAheadNeg => {
                    self.compile_subsearch(body, Subsearch::Negative, false)
                }
                LookAround::LookBehind => self.compile_subsearch(body, Subsearch::Positive, true),
                LookAround::LookBehindNeg => {
                    self.compile_subsearch(body, Subsearch::Negative, true)
                }
            },
            Expr::AtomicGroup(body) => self.compile_subsearch(body, Subsearch::Atomic, is_backward),
            Expr::Backref { group, casei } => {
                let instruction = Instruction::Backreference {
                    group: self.check_group(*group)?,
                    ignores_case: *casei,
                    is_backward,
                };
                self.emit(instruction).map(drop)
            }
            // The translation from ECMA-262 wraps each backreference in such a conditional.
            Expr::Conditional {
                condition,
                true_branch,
                false_branch,
            } if let Expr::BackrefExistsCondition { group, .. } = **condition => {
                let (group, test) = (self.check_group(group)?, self.emit_placeholder()?);
                self.compile(true_branch, is_backward)?;
                let jump = self.emit_placeholder()?;
                let target = self.get_next_index();
                self.instructions[test as usize] =
                    Instruction::JumpUnlessCaptured { group, target };
                self.compile(false_branch, is_backward)?;
                self.instructions[jump as usize] = Instruction::Jump(self.get_next_index());
                Ok(())
            }
            _ => Err("it uses syntax that ECMA-262 does not have".into()),
        }
    }

    fn check_group(&self, group: usize) -> Result<u32, String> {
        match (1..=self.group_numbers.len()).contains(&group) {
            true => Ok(group as u32),
            false => Err(format!("it has no group {group}")),
        }
    }

    fn intern_class(
        &mut self,
        source: &str,
        ignores_case: bool,
    ) -> Result<Arc<CharacterClass>, String> {
        let key = (source.to_owned(), ignores_case);
        if let Some(class) = self.classes.get(&key) {
            return Ok(class.clone());
        }
        let class = CharacterClass::parse(source, ignores_case)?;
        (self.memory).spend(size_of::<CharacterClass>() + size_of_val(&*class.ranges))?;
        Ok(self.classes.entry(key).or_insert(class.into()).clone())
    }

    fn compile_class(
        &mut self,
        expr: &Expr,
        source: &str,
        ignores_case: bool,
        is_backward: bool,
    ) -> Result<(), String> {
        let class = match self.classes_by_address.get(&std::ptr::from_ref(expr)) {
            Some(class) => class.clone(),
            None => self.intern_class(source, ignores_case)?,
        };
        self.classes_by_address.insert(expr, class.clone());
        (self.emit(Instruction::Character { class, is_backward })).map(drop)
    }

    fn compile_literal(
        &mut self,
        text: &str,
        ignores_case: bool,
        is_backward: bool,
    ) -> Result<(), String> {
        let mut characters = Vec::from_iter(text.chars());
        if is_backward {
            characters.reverse();
        }
        for character in characters {
            let source = format!(r"\x{{{:x}}}", character as u32);
            let class = self.intern_class(&source, ignores_case)?;
            self.emit(Instruction::Character { class, is_backward })?;
        }
        Ok(())
    }

    fn compile_alternation(&mut self, branches: &[Expr], is_backward: bool) -> Result<(), String> {
        let Some((last, others)) = branches.split_last() else {
            return Ok(());
        };
        let mut jumps = Vec::new();
        for branch in others {
            let split = self.emit_placeholder()?;
            self.compile(branch, is_backward)?;
            jumps.push(self.emit_placeholder()?);
            self.patch_split(split, true);
        }
        self.compile(last, is_backward)?;
        for jump in jumps {
            self.instructions[jump as usize] = Instruction::Jump(self.get_next_index());
        }
        Ok(())
    }

    fn compile_repetition(
        &mut self,
        body: &Expr,
        min: usize,
        max: usize,
        is_greedy: bool,
        is_backward: bool,
    ) -> Result<(), String> {
        if min > max {
            return Err(format!("the repetition {{{min},{max}}} is out of order"));
        }
        // Charged, because `x{0}` emits nothing and may itself be repeated.
        self.memory.spend(size_of::<Instruction>())?;
        // Where only the existence of a match counts, a lazy loop keeps the backtracking stack small.
        let prefers_body = is_greedy && self.is_order_dependent;
        for _ in 0..min {
            self.compile(body, is_backward)?;
        }
        let mut splits = Vec::new();
        if max == usize::MAX {
            splits.push(self.emit_placeholder()?);
            if self.is_order_dependent {
                let slot = self.slot_count;
                self.slot_count += 1;
                self.emit(Instruction::Save(slot))?;
                self.compile(body, is_backward)?;
                self.emit(Instruction::RequireProgress(slot))?;
            } else {
                self.compile(body, is_backward)?;
            }
            self.emit(Instruction::Jump(splits[0]))?;
        } else {
            for _ in min..max {
                splits.push(self.emit_placeholder()?);
                self.compile(body, is_backward)?;
            }
        }
        for split in splits {
            self.patch_split(split, prefers_body);
        }
        Ok(())
    }

    fn compile_subsearch(
        &mut self,
        body: &Expr,
        kind: Subsearch,
        is_backward: bool,
    ) -> Result<(), String> {
        let start = self.emit_placeholder()?;
        self.compile(body, is_backward)?;
        let next = self.emit(Instruction::Match)? + 1;
        self.instructions[start as usize] = Instruction::Subsearch { kind, next };
        Ok(())
    }
}
