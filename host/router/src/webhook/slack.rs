//! Messages for people, in the form that Slack takes.

use serde_json::json;
use skillhost_contract::stored::TaskView;

/// Slack takes at most 3,000 characters in one block.
const BLOCK_CHARACTERS: usize = 2900;

/// A Slack message in which nothing that a user wrote is read as a mention, a link or markup.
pub(super) fn message(sections: &[String], link: Option<String>) -> String {
    let escaped = |text: &String| {
        format!("{text:.BLOCK_CHARACTERS$}")
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
    };
    let block = |text: &String| {
        let text: String = escaped(text).chars().take(BLOCK_CHARACTERS).collect();
        json!({"type": "section", "text": {"type": "plain_text", "emoji": false, "text": text}})
    };
    let link_block = link.iter().map(|url| {
        let link = json!({"type": "link", "url": url, "text": "Answer it in the console"});
        json!({"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": [link]}]})
    });
    json!({
        "text": sections.iter().chain(&link).map(escaped).collect::<Vec<_>>().join("\n"),
        "blocks": sections.iter().map(block).chain(link_block).collect::<Vec<_>>(),
        "mrkdwn": false,
        "unfurl_links": false,
        "unfurl_media": false,
    })
    .to_string()
}

pub(crate) fn escalation(task: &TaskView, console: Option<String>) -> String {
    let TaskView {
        task_id,
        task_type,
        caller,
        ..
    } = task;
    let attempts = task
        .attempts
        .iter()
        .filter_map(|attempt| attempt.error.as_ref());
    let mut errors: Vec<String> = attempts
        .chain(&task.error)
        .map(|error| format!("{}: {:.500}", error.code, error.message))
        .collect();
    // The task's own error is usually that of its last attempt.
    if matches!(&errors[..], [.., attempt, own] if attempt == own) {
        errors.pop();
    }
    message(
        &[
            format!("The task {task_id} ({task_type}, from {caller}) needs a person."),
            format!("Errors:\n{}", errors.join("\n")),
            format!(
                "Payload:\n{:.BLOCK_CHARACTERS$}",
                task.payload.as_ref().map_or("", |payload| payload.get())
            ),
            format!("Answer it with: skillhost tasks resolve {task_id} --result JSON"),
        ],
        console.map(|url| format!("{url}#/escalations/{task_id}")),
    )
}
