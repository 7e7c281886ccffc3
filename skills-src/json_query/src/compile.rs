//! Compiles a query to a filter, or to a message that says what is wrong with it.

use jaq_core::{
    Compiler, Filter,
    compile::Undefined,
    data::JustLut,
    load::{
        Arena, File, Lexer, Loader, Parser,
        lex::Token,
        parse::{self, Def, Term},
    },
};

use crate::{
    builtins,
    rewrite::{Rewriter, build_binding},
    value::Value,
};

/// jaq's loader takes a main program only as text, so the rewritten query is a definition that the
/// main program calls.
const QUERY_NAME: &str = "_query";

pub fn compile_query(query: &str) -> Result<Filter<JustLut<Value>>, String> {
    let arena = Arena::default();
    let mut definitions = Vec::new();
    for source in builtins::DEFINITIONS {
        definitions.extend(parse_source(source, |parser| parser.defs())?);
    }
    definitions.push(Def {
        name: QUERY_NAME,
        args: Vec::new(),
        // A skill has no environment variables.
        body: build_binding(
            Term::Obj(Vec::new()),
            "$ENV",
            parse_source(query, |parser| parser.term())?,
        ),
    });
    let mut rewriter = Rewriter::default();
    let definitions = (definitions.into_iter()).map(|def| rewriter.rewrite_definition(def));
    let main = File {
        code: QUERY_NAME,
        path: (),
    };
    let modules = Loader::new(definitions)
        .load(&arena, main)
        .map_err(|errors| format!("the query cannot be loaded: {errors:?}"))?;
    Compiler::default()
        .with_funs(builtins::list_native_filters(&arena))
        .compile(modules)
        .map_err(|errors| {
            let undefined = errors.into_iter().flat_map(|(_, undefined)| undefined);
            join_problems(undefined.map(|(name, kind)| match kind {
                Undefined::Filter(arity) => format!("undefined filter `{name}/{arity}`"),
                other => format!("undefined {} `{name}`", other.as_str()),
            }))
        })
}

fn parse_source<'s, T: Default>(
    source: &'s str,
    parse: impl for<'t> FnOnce(&mut Parser<'s, 't>) -> parse::Result<'s, 't, T>,
) -> Result<T, String> {
    let tokens = Lexer::new(source).lex().map_err(|errors| {
        join_problems(
            (errors.iter()).map(|(expected, found)| format_expected(expected.as_str(), found)),
        )
    })?;
    Parser::new(&tokens).parse(parse).map_err(|errors| {
        join_problems(errors.iter().map(|(expected, found)| {
            format_expected(expected.as_str(), Token::opt_as_str(*found, source))
        }))
    })
}

fn format_expected(expected: &str, found: &str) -> String {
    match found {
        "" => format!("expected {expected} at the end"),
        _ => format!("expected {expected} at `{found:.20}`"),
    }
}

fn join_problems(problems: impl Iterator<Item = String>) -> String {
    format!(
        "the query is invalid or uses an unsupported feature: {}",
        problems.collect::<Vec<_>>().join("; ")
    )
}
