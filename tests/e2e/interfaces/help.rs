//! `--help` and shell completions.

use std::path::Path;

use tokio::process::Command;

use crate::harness::{repository, run, skillhost};

async fn printed(args: &[&str]) -> String {
    run(skillhost(Path::new(env!("CARGO_TARGET_TMPDIR"))).args(args))
        .await
        .ok()
        .stdout
}

fn subcommands(help: &str) -> Vec<&str> {
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    listed
        .take_while(|line| !line.is_empty())
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|name| !["", "help"].contains(name))
        .collect()
}

/// Each command, as it is typed, with its help.
async fn every_help() -> Vec<(String, String)> {
    let (mut waiting, mut found) = (vec!["skillhost".to_owned()], Vec::new());
    while let Some(command) = waiting.pop() {
        let args: Vec<&str> = command.split(' ').skip(1).chain(["--help"]).collect();
        let help = printed(&args).await;
        waiting.extend(
            subcommands(&help)
                .iter()
                .map(|name| format!("{command} {name}")),
        );
        found.push((command, help));
    }
    assert!(found.len() > 20);
    found
}

#[tokio::test]
async fn every_command_has_an_example_of_itself_in_its_help() {
    for (command, help) in every_help().await {
        let examples = help.split_once("\nExample").unwrap_or_default().1;
        assert!(examples.contains(&command), "{command} has none");
    }
}

#[tokio::test]
async fn the_reference_lists_every_command_with_its_options() {
    let manual = std::fs::read_to_string(repository().join("docs/cli.md")).unwrap();
    for (command, help) in every_help().await {
        let Some(name) = command.strip_prefix("skillhost ") else {
            continue;
        };
        let row = manual.lines().find(|line| {
            let spellings = line.split('|').nth(1).unwrap_or_default().split('`');
            spellings
                .map(|spelling| spelling.trim_end_matches(|c: char| !c.is_ascii_lowercase()))
                .any(|spelling| spelling == name)
        });
        let row = row.unwrap_or_else(|| panic!("docs/cli.md lacks {command}"));
        let options = help
            .lines()
            .filter(|line| line.starts_with("  -") || line.starts_with("      --"))
            .filter_map(|line| line.split(' ').find(|word| word.starts_with("--")))
            .filter(|option| !["--help", "--json", "--token", "--url"].contains(option));
        for option in options {
            assert!(row.contains(&format!("`{option}`")), "{command} {option}");
        }
    }
}

#[tokio::test]
async fn every_shell_is_told_of_every_command() {
    let help = printed(&["--help"]).await;
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = printed(&["completions", shell]).await;
        for command in subcommands(&help) {
            assert!(script.contains(command), "{shell} lacks {command}");
        }
    }
}

#[tokio::test]
async fn bash_completes_an_option() {
    let script = printed(&["completions", "bash"]).await;
    let ask = "COMP_WORDS=(skillhost mcp --se); COMP_CWORD=2; _skillhost skillhost --se mcp; echo ${COMPREPLY[@]}";
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{script}\n{ask}")).unwrap();
    assert_eq!(
        run(Command::new("bash").arg(file.path())).await.ok().stdout,
        "--search\n"
    );
}
