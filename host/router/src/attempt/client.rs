//! A skill's way back to the MCP client that called it.

use std::fmt::Debug;

use async_trait::async_trait;
use skillhost_contract::tool::client::{Answers, ClientCall, Notice, Questions};
use skillhost_contract::{Code, Grant, Result};

/// They count as one nested call, and the host holds every answer until the last has come.
const MOST_QUESTIONS: usize = 8;

#[async_trait]
pub trait McpClient: Debug + Send + Sync {
    /// Never waits: a client that is behind misses it.
    fn notify(&self, notice: Notice);

    /// Waits until every question is answered. Dropping the future withdraws them.
    /// The call keeps `memory_mb` of the pool meanwhile.
    async fn ask(&self, questions: Questions, memory_mb: u64) -> Result<Answers>;
}

pub(super) async fn ask(
    client: Option<&dyn McpClient>,
    grant: &Grant,
    call: ClientCall,
    payload: &str,
) -> Result<String> {
    if grant.sandboxed_by.is_some() {
        return Err(Code::NoProvider.because("a sandboxed call cannot ask its MCP client"));
    }
    let questions = call.questions(payload)?;
    if questions.len() > MOST_QUESTIONS {
        let most = format!("one call asks at most {MOST_QUESTIONS} questions");
        return Err(Code::TooLarge.because(most));
    }
    for question in questions.values() {
        let task_type = question.method.task_type();
        if let Some(denial) = grant.refuses_call(task_type) {
            return Err(Code::NoProvider.because(denial));
        }
    }
    let client = client.ok_or_else(|| {
        Code::NoProvider.because(format!(
            "there is no MCP client for {} to ask: only a tool that one called directly has it",
            call.name()
        ))
    })?;
    Ok(call.result(client.ask(questions, grant.memory_mb.value).await?))
}
