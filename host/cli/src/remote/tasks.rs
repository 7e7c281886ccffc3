//! `tasks`.

use std::time::Duration;

use anyhow::Result;
use clap::{Args, Subcommand};
use skillhost_client::Client;
use skillhost_contract::callback::CallbackSecretView;
use skillhost_contract::stored::{TaskQuery, TaskView};
use skillhost_contract::{Name, Priority, TaskId, TaskRequest, TaskStatus};
use url::Url;

use super::Remote;
use super::invoke::Request;
use crate::input;
use crate::output::{Format, note, note_if_canned, table};

#[derive(Args)]
pub struct Tasks {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    remote: Remote,
}

#[derive(Args)]
struct Filter {
    /// pending, running, succeeded, failed, escalated, degraded or cancelled
    #[arg(long)]
    status: Option<TaskStatus>,
    /// List only tasks of this type
    #[arg(long)]
    task_type: Option<Name>,
    /// How many to list
    #[arg(long)]
    limit: Option<usize>,
    /// List the tasks that are older than this one
    #[arg(long, value_name = "ID")]
    before: Option<TaskId>,
}

#[derive(Subcommand)]
enum Action {
    /// List tasks, the newest first (the default)
    #[command(after_help = "Example:\n  skillhost tasks list --status failed")]
    List(Filter),
    /// Store a task, and print its id
    #[command(
        after_help = "Example:\n  skillhost tasks publish hello_world --input '{\"name\": \"Ada\"}' --wait"
    )]
    Publish {
        #[command(flatten)]
        request: Request,
        /// high, normal or low
        #[arg(long)]
        priority: Option<Priority>,
        /// Publishing again under the same key gives the same task
        #[arg(long)]
        idempotency_key: Option<String>,
        /// Publishing again under the same id gives the same task [default: a new id]
        #[arg(long, value_name = "ID")]
        task_id: Option<TaskId>,
        /// Where the host posts the task when it ends
        #[arg(long)]
        callback_url: Option<Url>,
        /// Wait for it to end, and print its result
        #[arg(long)]
        wait: bool,
    },
    /// Show a task
    #[command(after_help = "Example:\n  skillhost tasks get ID")]
    Get { id: TaskId },
    /// Wait for a task to end, and print its result
    #[command(after_help = "Example:\n  skillhost tasks wait ID")]
    Wait { id: TaskId },
    /// Answer an escalated task
    #[command(
        after_help = "Example:\n  skillhost tasks resolve ID --result '{\"tax_amount\": 200, \"currency\": \"CNY\", \"cache_hit\": false}'"
    )]
    Resolve {
        id: TaskId,
        /// JSON, @FILE, or - for standard input
        #[arg(long, allow_hyphen_values = true)]
        result: String,
    },
    /// Stop a task
    #[command(after_help = "Example:\n  skillhost tasks cancel ID")]
    Cancel { id: TaskId },
    /// Print the secret that signs the callbacks of this key's tasks
    #[command(after_help = "Example:\n  skillhost tasks callback-secret")]
    CallbackSecret,
}

impl Tasks {
    pub async fn run(self) -> Result<()> {
        let (client, format) = (self.remote.client()?, self.remote.format);
        let standing = |task: &TaskView| format!("{}: {}", task.task_id, task.status);
        match self.action.unwrap_or(Action::List(self.filter)) {
            Action::List(Filter {
                status,
                task_type,
                limit,
                before,
            }) => format.show(
                client
                    .tasks(&TaskQuery {
                        status,
                        task_type,
                        limit,
                        cursor: before,
                    })
                    .await,
                |page| {
                    page.next
                        .inspect(|next| note(format!("There are more: add --before {next}")));
                    table(
                        ["ID", "TASK TYPE", "STATUS", "CALLER", "CREATED", "ERROR"],
                        page.tasks.iter().map(row),
                    )
                },
            ),
            Action::Publish {
                request,
                priority,
                idempotency_key,
                task_id,
                callback_url,
                wait,
            } => {
                let request = TaskRequest {
                    priority,
                    task_id,
                    callback_url,
                    ..request.build()?
                };
                match client.publish(&request, idempotency_key.as_deref()).await {
                    Ok(task) if wait => {
                        note(format!("Waiting for {}", task.task_id));
                        wait_for(&client, format, task.task_id).await
                    }
                    published => format.show(published, |task| task.task_id),
                }
            }
            Action::Get { id } => format.show(client.task(id, Duration::ZERO).await, |task| {
                serde_json::to_string_pretty(task).unwrap_or_default()
            }),
            Action::Wait { id } => wait_for(&client, format, id).await,
            Action::Resolve { id, result } => {
                format.show(client.resolve(id, input::json(&result)?).await, standing)
            }
            Action::Cancel { id } => format.show(client.cancel(id).await, standing),
            Action::CallbackSecret => {
                let secret = client.get_callback_secret().await;
                let view = secret.map(|secret| CallbackSecretView { secret });
                format.show(view, |view| view.secret.to_string())
            }
        }
    }
}

async fn wait_for(client: &Client, format: Format, id: TaskId) -> Result<()> {
    let ended = client
        .wait(id)
        .await
        .and_then(|task| Ok(task.clone().into_result().map(|_| task)?));
    format.show(ended, |task| {
        task.route.iter().for_each(note_if_canned);
        task.result
            .as_ref()
            .map(ToString::to_string)
            .unwrap_or_default()
    })
}

fn row(task: &TaskView) -> [String; 6] {
    [
        task.task_id.to_string(),
        task.task_type.to_string(),
        task.status.to_string(),
        task.caller.to_string(),
        format!("{:.0}", task.created_at),
        task.error
            .as_ref()
            .map(|error| error.code.to_string())
            .unwrap_or_default(),
    ]
}
