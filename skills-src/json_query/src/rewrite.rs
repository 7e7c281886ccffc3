//! Transforms a syntax tree so that jaq evaluates it as jq would.
//!
//! | Construct | jq, unlike jaq |
//! |---|---|
//! | `a = b`, `a \|= f`, `a += b` | Finds all paths first, creates missing parents, deletes last |
//! | `a + b`, `"\(a)\(b)"`, `a[b]` | Iterates over `b` in the outer loop |
//! | `reduce`, `foreach` | Continues with the last output of the update, or with `null` |
//! | `path(a // b)` | Omits the paths of `a` whose value is `false` or `null` |
//! | `def f($a)` | Also defines the filter `a` |
//!
//! A query cannot refer to or shadow a name that contains `!`.

use std::mem;

use jaq_core::{
    load::{
        lex::StrPart,
        parse::{self, BinaryOp, Pattern},
    },
    ops::Math,
    path::{Opt, Part, Path},
};

type Term<'s> = parse::Term<&'s str>;
type Def<'s> = parse::Def<&'s str>;

const OPERAND: &str = "$!operand";
const SLICE_END: &str = "$!end";

#[derive(Default)]
pub struct Rewriter<'s> {
    /// Every filter that the terms so far have called without arguments.
    called_filters: Vec<&'s str>,
    /// The labels in scope, outermost first.
    labels: Vec<&'s str>,
    /// How many of `labels` are declared outside the innermost `try`.
    outer_label_count: usize,
}

impl<'s> Rewriter<'s> {
    pub fn rewrite_definition(&mut self, definition: Def<'s>) -> Def<'s> {
        let Def {
            name,
            mut args,
            body,
        } = definition;
        let first_call = self.called_filters.len();
        let mut body = self.rewrite_term(body);
        let called = &self.called_filters[first_call..];
        // Passing a value is faster than passing a closure, so this is done only where it matters.
        if (args.iter().filter_map(|arg| arg.strip_prefix('$'))).any(|arg| called.contains(&arg)) {
            for arg in args.iter_mut().rev() {
                if let Some(filter) = arg.strip_prefix('$') {
                    body = build_binding(build_call(filter, []), arg, body);
                    *arg = filter;
                }
            }
        }
        Def { name, args, body }
    }

    fn rewrite_term(&mut self, term: Term<'s>) -> Term<'s> {
        match term {
            Term::Id | Term::Recurse | Term::Num(_) | Term::Var(_) => term,
            Term::Break(label) => match self.labels.iter().rposition(|name| *name == label) {
                // jq's `try` catches such a `break`, and jaq's cannot.
                Some(index) if index < self.outer_label_count => build_pipe(
                    Term::Str(None, vec![StrPart::Str("`break` out of `try` or `?`")]),
                    build_call("_unsupported_error", []),
                ),
                _ => term,
            },
            Term::Str(format, parts) => self.rewrite_string(format, parts),
            Term::Arr(items) => Term::Arr(items.map(|items| self.rewrite_boxed(*items))),
            Term::Obj(entries) => Term::Obj(
                (entries.into_iter())
                    .map(|(key, value)| {
                        (self.rewrite_term(key), value.map(|v| self.rewrite_term(v)))
                    })
                    .collect(),
            ),
            Term::Neg(operand) => Term::Neg(self.rewrite_boxed(*operand)),
            Term::BinOp(left, operator, right) => self.rewrite_operation(*left, operator, *right),
            Term::Label(name, body) => {
                self.labels.push(name);
                let body = self.rewrite_boxed(*body);
                self.labels.pop();
                Term::Label(name, body)
            }
            Term::Fold(keyword, source, pattern, args) => Term::Fold(
                keyword,
                self.rewrite_boxed(*source),
                self.rewrite_pattern(pattern),
                build_fold_arguments(keyword, self.rewrite_terms(args)),
            ),
            Term::TryCatch(body, handler) => {
                let handler = handler.map_or(build_call("!empty", []), |h| self.rewrite_term(*h));
                let handler = build_pipe(build_call("!rethrow_unsupported", []), handler);
                let previous_count = mem::replace(&mut self.outer_label_count, self.labels.len());
                let body = self.rewrite_boxed(*body);
                self.outer_label_count = previous_count;
                Term::TryCatch(body, Some(Box::new(handler)))
            }
            Term::IfThenElse(branches, otherwise) => Term::IfThenElse(
                (branches.into_iter())
                    .map(|(test, body)| (self.rewrite_term(test), self.rewrite_term(body)))
                    .collect(),
                otherwise.map(|body| self.rewrite_boxed(*body)),
            ),
            Term::Def(definitions, body) => Term::Def(
                (definitions.into_iter())
                    .map(|definition| self.rewrite_definition(definition))
                    .collect(),
                self.rewrite_boxed(*body),
            ),
            Term::Call(name, args) => {
                self.called_filters.extend(args.is_empty().then_some(name));
                Term::Call(name, self.rewrite_terms(args))
            }
            Term::Path(base, path) => {
                let base = self.rewrite_term(*base);
                (path.0.into_iter()).fold(base, |base, (part, optional)| {
                    self.rewrite_path_part(base, part, optional)
                })
            }
        }
    }

    fn rewrite_boxed(&mut self, term: Term<'s>) -> Box<Term<'s>> {
        Box::new(self.rewrite_term(term))
    }

    fn rewrite_terms(&mut self, terms: Vec<Term<'s>>) -> Vec<Term<'s>> {
        terms.into_iter().map(|t| self.rewrite_term(t)).collect()
    }

    fn rewrite_pattern(&mut self, pattern: Pattern<&'s str>) -> Pattern<&'s str> {
        match pattern {
            Pattern::Var(_) => pattern,
            Pattern::Arr(items) => {
                Pattern::Arr(items.into_iter().map(|p| self.rewrite_pattern(p)).collect())
            }
            Pattern::Obj(entries) => Pattern::Obj(
                (entries.into_iter())
                    .map(|(key, value)| (self.rewrite_term(key), self.rewrite_pattern(value)))
                    .collect(),
            ),
        }
    }

    fn rewrite_string(
        &mut self,
        format: Option<&'s str>,
        parts: Vec<StrPart<&'s str, Term<'s>>>,
    ) -> Term<'s> {
        let parts = parts.into_iter().map(|part| match part {
            StrPart::Term(term) => Term::Str(format, vec![StrPart::Term(self.rewrite_term(term))]),
            literal => Term::Str(None, vec![literal]),
        });
        parts
            .reduce(|left, right| build_ordered_operation(left, BinaryOp::Math(Math::Add), right))
            .unwrap_or(Term::Str(None, Vec::new()))
    }

    fn rewrite_operation(
        &mut self,
        left: Term<'s>,
        operator: BinaryOp<&'s str>,
        right: Term<'s>,
    ) -> Term<'s> {
        let (left, right) = (self.rewrite_term(left), self.rewrite_term(right));
        let build_update = |target, update| build_call("!update", [target, update]);
        let build_compound = |target, operator, operand| {
            let update = build_operation(Term::Id, operator, Term::Var(OPERAND));
            build_binding(operand, OPERAND, build_update(target, update))
        };
        match operator {
            BinaryOp::Update => build_update(left, right),
            BinaryOp::UpdateMath(math) => build_compound(left, BinaryOp::Math(math), right),
            BinaryOp::UpdateAlt => build_compound(left, BinaryOp::Alt, right),
            BinaryOp::Assign => {
                build_binding(right, OPERAND, build_update(left, Term::Var(OPERAND)))
            }
            BinaryOp::Math(_) | BinaryOp::Cmp(_) => build_ordered_operation(left, operator, right),
            BinaryOp::Alt if !is_single_valued(&left) => {
                // `!empty` alone is not a path expression.
                let no_paths = build_binding(build_call("!empty", []), OPERAND, Term::Id);
                let otherwise = Some(Box::new(no_paths));
                let select = Term::IfThenElse(vec![(Term::Id, Term::Id)], otherwise);
                build_operation(build_pipe(left, select), operator, right)
            }
            BinaryOp::Pipe(pattern) => {
                let pattern = pattern.map(|pattern| self.rewrite_pattern(pattern));
                build_operation(left, BinaryOp::Pipe(pattern), right)
            }
            BinaryOp::Alt | BinaryOp::Comma | BinaryOp::And | BinaryOp::Or => {
                build_operation(left, operator, right)
            }
        }
    }

    fn rewrite_path_part(
        &mut self,
        base: Term<'s>,
        part: Part<Term<'s>>,
        optional: Opt,
    ) -> Term<'s> {
        let mut bindings = Vec::new();
        let mut bind_index = |index, variable| match self.rewrite_term(index) {
            index if is_single_valued(&index) => index,
            index => {
                bindings.push((index, variable));
                Term::Var(variable)
            }
        };
        let part = match part {
            Part::Index(index) => Part::Index(bind_index(index, OPERAND)),
            Part::Range(start, end) => Part::Range(
                start.map(|start| bind_index(start, OPERAND)),
                end.map(|end| bind_index(end, SLICE_END)),
            ),
        };
        let access = Term::Path(Box::new(base), Path(vec![(part, optional)]));
        (bindings.into_iter()).rfold(access, |body, (index, variable)| {
            build_binding(index, variable, body)
        })
    }
}

/// Whether `term` certainly has exactly one output, so that the order of iteration is irrelevant.
fn is_single_valued(term: &Term<'_>) -> bool {
    match term {
        Term::Id | Term::Num(_) | Term::Var(_) => true,
        Term::Str(_, parts) => !parts.iter().any(|part| matches!(part, StrPart::Term(_))),
        Term::Path(base, path) => {
            is_single_valued(base)
                && path.0.iter().all(|part| {
                    matches!(part, (Part::Index(index), Opt::Essential) if is_single_valued(index))
                })
        }
        _ => false,
    }
}

fn build_fold_arguments<'s>(keyword: &str, args: Vec<Term<'s>>) -> Vec<Term<'s>> {
    let mut args = args.into_iter();
    let (Some(initial), Some(update)) = (args.next(), args.next()) else {
        return Vec::new();
    };
    let mut rewritten = if keyword == "reduce" {
        vec![initial, build_call("!last_or_null", [update])]
    } else {
        // The state of `foreach` becomes the array of the update's outputs.
        let build_array = |items| Term::Arr(Some(Box::new(items)));
        let build_access =
            |part| Term::Path(Box::new(Term::Id), Path(vec![(part, Opt::Essential)]));
        let last_output = build_access(Part::Index(Term::Num("-1")));
        let all_outputs = build_access(Part::Range(None, None));
        vec![
            build_pipe(initial, build_array(Term::Id)),
            build_array(build_pipe(last_output, update)),
            build_pipe(all_outputs, args.next().unwrap_or(Term::Id)),
        ]
    };
    rewritten.extend(args);
    rewritten
}

/// Builds `left operator right`, with `right` in the outer loop.
fn build_ordered_operation<'s>(
    left: Term<'s>,
    operator: BinaryOp<&'s str>,
    right: Term<'s>,
) -> Term<'s> {
    if is_single_valued(&left) || is_single_valued(&right) {
        return build_operation(left, operator, right);
    }
    // The pipe moves the input into `left`, which can then modify it without a copy.
    let operation = build_pipe(
        left,
        build_operation(Term::Id, operator, Term::Var(OPERAND)),
    );
    build_binding(right, OPERAND, operation)
}

fn build_operation<'s>(left: Term<'s>, operator: BinaryOp<&'s str>, right: Term<'s>) -> Term<'s> {
    Term::BinOp(Box::new(left), operator, Box::new(right))
}

fn build_pipe<'s>(left: Term<'s>, right: Term<'s>) -> Term<'s> {
    build_operation(left, BinaryOp::Pipe(None), right)
}

/// Builds `source as variable | body`.
pub fn build_binding<'s>(source: Term<'s>, variable: &'s str, body: Term<'s>) -> Term<'s> {
    build_operation(source, BinaryOp::Pipe(Some(Pattern::Var(variable))), body)
}

fn build_call<'s, const N: usize>(name: &'s str, args: [Term<'s>; N]) -> Term<'s> {
    Term::Call(name, args.into())
}
