//! `agents`.

use anyhow::Result;
use clap::{Args, Subcommand};
use skillhost_contract::Name;
use skillhost_contract::agent::{AgentView, Capability};

use super::Remote;
use crate::output::{joined, table};

#[derive(Args)]
pub struct Agents {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Subcommand)]
enum Action {
    /// List the nodes (the default)
    #[command(after_help = "Example:\n  skillhost agents list")]
    List,
    /// Unregister a node at once
    #[command(after_help = "Example:\n  skillhost agents remove finance-1")]
    Remove { node_id: Name },
}

impl Agents {
    pub async fn run(self) -> Result<()> {
        let (client, format) = (self.remote.client()?, self.remote.format);
        match self.action.unwrap_or(Action::List) {
            Action::List => format.show(client.agents().await, |list| {
                table(
                    [
                        "NODE",
                        "NAME",
                        "GROUP",
                        "STATUS",
                        "BREAKER",
                        "HEARTBEAT",
                        "RUNNING",
                        "CAPABILITIES",
                    ],
                    list.agents.iter().map(row),
                )
            }),
            Action::Remove { node_id } => format
                .show(client.unregister_agent(&node_id).await, |()| {
                    format!("Removed {node_id}")
                }),
        }
    }
}

fn row(agent: &AgentView) -> [String; 8] {
    let capability = |Capability {
                          task_type, version, ..
                      }: &Capability| {
        version.map_or(task_type.to_string(), |version| {
            format!("{task_type}@{version}")
        })
    };
    [
        agent.node_id.to_string(),
        agent.name.clone(),
        agent.group.to_string(),
        agent.status.to_string(),
        agent.breaker.clone(),
        format!("{} s ago", agent.heartbeat_age_ms / 1000),
        agent.in_flight.to_string(),
        joined(agent.capabilities.iter().map(capability)),
    ]
}
