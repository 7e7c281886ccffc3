//! The `skillhost` command.

mod author;
mod bundle;
mod check;
mod completions;
mod host;
mod input;
mod output;
mod progress;
mod remote;
mod runtime;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use runtime::block_on;

/// A WebAssembly skill runtime: write a skill once, and let any agent call it in a sandbox.
#[derive(Parser)]
#[command(name = "skillhost", version, after_help = "Example:\n  skillhost demo")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Show the whole story with the bundled skills, and keep serving
    #[command(after_help = "Example:\n  skillhost demo")]
    Demo(host::Demo),
    /// Run the host
    #[command(
        after_help = "Example:\n  skillhost serve --data-dir /var/lib/skillhost --config skillhost.toml"
    )]
    Serve(host::Serve),
    /// Start a skill project
    #[command(
        after_help = "Examples:\n  skillhost new word_count\n  skillhost new word_count --lang python"
    )]
    New(author::New),
    /// Compile a skill project to a component
    #[command(after_help = "Example:\n  skillhost build word_count")]
    Build(author::Build),
    /// Run a manifest's examples in the sandbox
    #[command(after_help = "Example:\n  skillhost test word_count")]
    Test(author::Test),
    /// Build and test a skill project again each time that a file is saved
    #[command(after_help = "Example:\n  skillhost dev word_count")]
    Dev(author::Dev),
    /// Call a skill in the sandbox, with no server
    #[command(after_help = "Example:\n  skillhost run word_count --input '{\"name\": \"Ada\"}'")]
    Run(author::Run),
    /// Show a component's exports, imports and needs, and start a manifest for it
    #[command(
        after_help = "Examples:\n  skillhost inspect fetch.wasm\n  skillhost inspect fetch.wasm --export fetch --write skill.yaml"
    )]
    Inspect(author::Inspect),
    /// Write the WIT contract with its pinned dependencies
    #[command(after_help = "Example:\n  skillhost wit my_skill/wit")]
    Wit(author::Wit),
    /// Register a skill version with a host
    #[command(after_help = "Example:\n  skillhost register --file word_count/skill.yaml")]
    Register(remote::Register),
    /// Check that a version can follow another: exit 0 allowed, 1 refused, 2 could not check
    #[command(after_help = "Example:\n  skillhost check released/skill.yaml skill.yaml --json")]
    Check(check::Check),
    /// Apply a folder or a Git repository of manifests, all or nothing
    #[command(
        after_help = "Example:\n  skillhost sync https://github.com/example/skills.git --dry-run"
    )]
    Sync(remote::Sync),
    /// Give callers an earlier version again
    #[command(after_help = "Example:\n  skillhost rollback calculate_tax")]
    Rollback(remote::Rollback),
    /// Free the components of deprecated and disabled versions
    #[command(after_help = "Example:\n  skillhost prune --dry-run")]
    Prune(remote::Prune),
    /// Show who registered, promoted, granted or resolved what
    #[command(after_help = "Example:\n  skillhost audit calculate_tax --action status_changed")]
    Audit(remote::Audit),
    /// List and search skills, or show one version
    #[command(
        after_help = "Examples:\n  skillhost skills --tag tax\n  skillhost skills calculate_tax@2.1"
    )]
    Skills(remote::Skills),
    /// Show what a skill may use, and where each value comes from
    #[command(after_help = "Example:\n  skillhost grants calculate_tax@2.1 --variant sandbox")]
    Grants(remote::Grants),
    /// Change a version's status
    #[command(after_help = "Example:\n  skillhost status calculate_tax@2.2 staged --allow billing")]
    Status(remote::SetStatus),
    /// Make a major version the one that callers get when they name none
    #[command(after_help = "Example:\n  skillhost promote calculate_tax 3")]
    Promote(remote::Promote),
    /// Make another key the owner of a skill
    #[command(after_help = "Example:\n  skillhost transfer calculate_tax finance-ci")]
    Transfer(remote::Transfer),
    /// Save a skill as a bundle that `skillhost run` runs with no server
    #[command(after_help = "Example:\n  skillhost pull calculate_tax@2.1 --variant sandbox")]
    Pull(remote::Pull),
    /// Send a task to a host and print its result
    #[command(
        after_help = "Example:\n  skillhost invoke hello_world --input '{\"name\": \"Ada\"}'"
    )]
    Invoke(remote::Invoke),
    /// List, publish, wait for, resolve and cancel stored tasks
    #[command(
        after_help = "Examples:\n  skillhost tasks --status escalated\n  skillhost tasks publish hello_world --input @ada.json --wait"
    )]
    Tasks(remote::Tasks),
    /// List or remove agents and workers
    #[command(after_help = "Example:\n  skillhost agents")]
    Agents(remote::Agents),
    /// List, create and revoke API keys
    #[command(
        after_help = "Example:\n  skillhost keys create billing --role agent --may-call 'tax_*'"
    )]
    Keys(remote::Keys),
    /// Save one consistent state of a store, while its hosts run
    #[command(
        after_help = "Examples:\n  skillhost backup today.db --data-dir /var/lib/skillhost\n  skillhost backup today.db --url https://skills.example --token TOKEN"
    )]
    Backup(remote::Backup),
    /// Fill an empty store from a backup
    #[command(
        after_help = "Example:\n  skillhost restore today.db --storage postgres://skillhost@db/skillhost"
    )]
    Restore(remote::Restore),
    /// Serve a host's skills, or a folder of them, to an MCP client on stdio
    #[command(
        after_help = "Examples:\n  skillhost mcp --url https://skills.example --token \"$TOKEN\"\n  skillhost mcp ./skills"
    )]
    Mcp(remote::Mcp),
    /// Print task types as OpenAI or Anthropic tool definitions
    #[command(after_help = "Example:\n  skillhost tools calculate_tax --format anthropic")]
    Tools(remote::Tools),
    /// Print a shell's completion script
    #[command(
        after_help = "Example:\n  skillhost completions bash > ~/.local/share/bash-completion/completions/skillhost"
    )]
    Completions(completions::Completions),
    #[command(name = skillhost_sandbox::COMPILE_COMMAND, hide = true)]
    Compile {
        max_memory_mb: u64,
        max_time_ms: u64,
    },
}

fn main() -> ExitCode {
    run(Cli::parse().command).unwrap_or_else(|error| {
        output::report(&error);
        ExitCode::FAILURE
    })
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Compile {
            max_memory_mb,
            max_time_ms,
        } => {
            return Ok(skillhost_sandbox::compile_in_this_process(
                max_memory_mb,
                max_time_ms,
            )?);
        }
        Command::New(command) => command.run(),
        Command::Build(command) => command.run(),
        Command::Wit(command) => command.run(),
        Command::Completions(command) => command.run(),
        Command::Mcp(command) => block_on(command.run()),
        Command::Tools(command) => block_on(command.run()),
        Command::Demo(command) => block_on(command.run()),
        Command::Serve(command) => block_on(command.run()),
        Command::Test(command) => block_on(command.run()),
        Command::Dev(command) => block_on(command.run()),
        Command::Run(command) => block_on(command.run()),
        Command::Inspect(command) => block_on(command.run()),
        Command::Register(command) => block_on(command.run()),
        Command::Check(command) => return block_on(async { Ok(command.run().await) }),
        Command::Sync(command) => block_on(command.run()),
        Command::Rollback(command) => block_on(command.run()),
        Command::Prune(command) => block_on(command.run()),
        Command::Audit(command) => block_on(command.run()),
        Command::Skills(command) => block_on(command.run()),
        Command::Grants(command) => block_on(command.run()),
        Command::Status(command) => block_on(command.run()),
        Command::Promote(command) => block_on(command.run()),
        Command::Transfer(command) => block_on(command.run()),
        Command::Pull(command) => block_on(command.run()),
        Command::Invoke(command) => block_on(command.run()),
        Command::Tasks(command) => block_on(command.run()),
        Command::Agents(command) => block_on(command.run()),
        Command::Keys(command) => block_on(command.run()),
        Command::Backup(command) => block_on(command.run()),
        Command::Restore(command) => block_on(command.run()),
    }
    .map(|()| ExitCode::SUCCESS)
}
