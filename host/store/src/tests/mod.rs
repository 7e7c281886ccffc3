mod edge;
mod postgres;
#[path = "../../../../tests/e2e/harness/postgres.rs"]
#[expect(dead_code, reason = "only the end-to-end tests use some methods")]
pub(crate) mod server;
mod sqlite;
mod suite;

use skillhost_contract::Name;
use skillhost_contract::state::Change;
use skillhost_contract::stored::Ticket;

use crate::Namespace;

fn namespace() -> Namespace {
    Namespace::new(&Name::fixed("skill"), &Name::fixed("group"))
}

fn set(key: &str, bytes: usize) -> (String, Change) {
    (key.into(), Change::Set(vec![1; bytes]))
}

/// Tickets sort by `nth`.
fn ticket(nth: u8) -> Ticket {
    let ticket = serde_json::from_str(&format!(
        r#"{{"id": "00000000-0000-0000-0000-0000000000{nth:02x}", "caller": "ada", "group": "dev", "depth": 1,
            "request": {{"task_type": "t", "payload": [0.1000000000000000055, "\u0000"]}},
            "created_at": "2027-01-01T00:00:{nth:02}Z", "deadline": "2027-01-02T00:00:00Z"}}"#
    ));
    Ticket {
        caller_id: "ada".parse().unwrap(),
        ..ticket.unwrap()
    }
}
