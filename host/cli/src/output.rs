//! Results go to stdout, and everything else to stderr.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use anyhow::Result;
use clap::Args;
use comfy_table::Table;
use comfy_table::presets::NOTHING;
use serde::Serialize;
use skillhost_contract::{Attempt, Error, Outcome, Route};

#[derive(Args, Clone, Copy)]
pub struct Format {
    /// Print the whole answer as JSON
    #[arg(long, global = true)]
    json: bool,
}

impl Format {
    /// Prints an answer as JSON, or as `plain` puts it. With `--json`, a refusal is printed too.
    pub fn show<T: Serialize, D: Display>(
        self,
        answer: Result<T, impl Into<anyhow::Error>>,
        plain: impl FnOnce(&T) -> D,
    ) -> Result<()> {
        match (answer.map_err(Into::into), self.json) {
            (Ok(answer), true) => print(serde_json::to_string(&answer)?),
            (Ok(answer), false) => print(plain(&answer)),
            (Err(error), json) => {
                if let Some(problem) = problem(&error).filter(|_| json) {
                    print(serde_json::to_string(problem)?)?;
                }
                Err(error)
            }
        }
    }

    pub fn outcome(self, outcome: Result<Outcome, impl Into<anyhow::Error>>) -> Result<()> {
        self.show(outcome, |outcome| {
            attempts(&outcome.attempts, true);
            note_if_canned(&outcome.route);
            outcome.result.to_string()
        })
    }
}

pub fn note_if_canned(route: &Route) {
    if route.canned {
        note("note: this result used a canned answer");
    }
}

/// A reader that has gone away, as `head` does, is no error.
pub fn print(text: impl Display) -> Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn note(text: impl Display) {
    writeln!(std::io::stderr(), "{}", harmless(text)).ok();
}

/// Other people's words must not be able to drive the terminal.
fn harmless(text: impl Display) -> String {
    text.to_string().replace("\r\n", "\n").replace(
        |c: char| c.is_control() && !matches!(c, '\n' | '\t'),
        "\u{fffd}",
    )
}

pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = Table::new();
    table
        .load_preset(NOTHING)
        .set_header(header)
        .add_rows(rows.into_iter().map(|row| row.map(harmless)));
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn joined(items: impl IntoIterator<Item: Display>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

fn problem(error: &anyhow::Error) -> Option<&Error> {
    match error.downcast_ref() {
        Some(skillhost_client::Error::Host(problem)) => Some(problem),
        _ => error.downcast_ref(),
    }
}

fn attempts(attempts: &[Attempt], with_errors: bool) {
    for attempt in attempts {
        let logs = attempt
            .logs
            .iter()
            .flat_map(|logs| [&logs.stdout, &logs.stderr]);
        logs.filter(|text| !text.is_empty())
            .for_each(|text| note(text.trim_end()));
        if attempt.logs.as_ref().is_some_and(|logs| logs.truncated) {
            note("note: the skill's output was cut short (limits.resources.max_log_kb)");
        }
        attempt
            .denials
            .iter()
            .for_each(|denial| note(format!("denied: {denial}")));
        if let Some(error) = attempt.error.as_ref().filter(|_| with_errors) {
            note(format!(
                "attempt failed ({}): {}",
                error.code, error.message
            ));
        }
    }
}

pub fn report(error: &anyhow::Error) {
    let Some(problem) = problem(error) else {
        return note(format!("error: {error:#}"));
    };
    attempts(&problem.attempts, problem.attempts.len() > 1);
    note(format!("error ({}): {error:#}", problem.code));
    if let Some(template) = &problem.degraded_response {
        note(format!("degraded response: {template}"));
    }
}
