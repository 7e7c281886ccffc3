//! `completions`.

use anyhow::Result;
use clap::{Args, Command, CommandFactory};
use clap_complete::Shell;

use crate::Cli;
use crate::output::print;

#[derive(Args)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        // The generators would offer hidden commands too.
        let cli = Cli::command();
        let shown = cli
            .get_subcommands()
            .filter(|command| !command.is_hide_set());
        let mut cli = Command::new("skillhost")
            .version(env!("CARGO_PKG_VERSION"))
            .subcommands(shown);
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli, "skillhost", &mut script);
        print(String::from_utf8(script)?)
    }
}
