//! `keys`.

use anyhow::Result;
use clap::{Args, Subcommand};
use skillhost_contract::{IssuedKey, Key, KeyRotation, Name, Role};

use super::Remote;
use crate::output::{joined, note, table};

#[derive(Args)]
pub struct Keys {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Subcommand)]
enum Action {
    /// List the keys (the default)
    #[command(after_help = "Example:\n  skillhost keys list")]
    List,
    /// Make a key, and print its token
    #[command(
        after_help = "Example:\n  skillhost keys create analyst --group prod --may-provide 'finance.*'"
    )]
    Create {
        name: Name,
        /// admin, operator, author or agent
        #[arg(long, default_value = "agent")]
        role: Role,
        /// Its tasks go only to agents of this group
        #[arg(long, default_value = "default")]
        group: Name,
        /// Task types, with * patterns [default: all]
        #[arg(long, value_delimiter = ',')]
        may_call: Option<Vec<String>>,
        /// Task types, with * patterns [default: none; all for an admin]
        #[arg(long, value_delimiter = ',')]
        may_provide: Option<Vec<String>>,
    },
    /// Replace a key's token, and print the new one; its tasks, nodes and skills stay
    #[command(after_help = "Example:\n  skillhost keys rotate analyst --grace-ms 600000")]
    Rotate {
        name: Name,
        /// How long the previous token stays valid
        #[arg(long, default_value_t = 0)]
        grace_ms: u64,
    },
    /// Revoke a key at once
    #[command(after_help = "Example:\n  skillhost keys revoke analyst")]
    Revoke { name: Name },
}

fn show_token(issued: &IssuedKey) -> String {
    note("This token is shown only once.");
    issued.token.clone()
}

impl Keys {
    pub async fn run(self) -> Result<()> {
        let (client, format) = (self.remote.client()?, self.remote.format);
        match self.action.unwrap_or(Action::List) {
            Action::List => format.show(client.keys().await, |list| {
                let patterns = |list: &Option<Vec<String>>, all: bool| {
                    list.as_ref()
                        .map_or(if all { "*" } else { "" }.into(), joined)
                };
                let rows = list.keys.iter().map(|key| {
                    [
                        key.name.to_string(),
                        key.role.to_string(),
                        key.group.to_string(),
                        patterns(&key.may_call, true),
                        patterns(&key.may_provide, key.is_admin()),
                    ]
                });
                table(["NAME", "ROLE", "GROUP", "MAY CALL", "MAY PROVIDE"], rows)
            }),
            Action::Create {
                name,
                role,
                group,
                may_call,
                may_provide,
            } => format.show(
                client
                    .issue_key(&Key {
                        group,
                        may_call,
                        may_provide,
                        ..Key::new(name, role)
                    })
                    .await,
                show_token,
            ),
            Action::Rotate { name, grace_ms } => format.show(
                client.rotate_key(&name, &KeyRotation { grace_ms }).await,
                show_token,
            ),
            Action::Revoke { name } => format.show(client.revoke_key(&name).await, |()| {
                format!("Revoked {name}")
            }),
        }
    }
}
