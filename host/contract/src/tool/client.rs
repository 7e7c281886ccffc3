//! What a skill may send to the MCP client that called it, under reserved task types.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Code, Json, Result};

/// Notices wait in a queue, so each is kept small.
const NOTICE_BYTES: usize = 64 * 1024;

/// A task type that a nested call takes to the caller's MCP client, and not to a provider.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
pub enum ClientCall {
    #[strum(serialize = "mcp.progress")]
    Progress,
    #[strum(serialize = "mcp.log")]
    Log,
    #[strum(serialize = "mcp.sampling")]
    Sampling,
    #[strum(serialize = "mcp.elicitation")]
    Elicitation,
    #[strum(serialize = "mcp.roots")]
    Roots,
    /// Several of the three before it at once, by name.
    #[strum(serialize = "mcp.questions")]
    Questions,
}

impl ClientCall {
    pub fn of(task_type: &str) -> Option<Self> {
        task_type.parse().ok()
    }

    /// Whether a manifest has only to list this task type. A notice tells the caller no more than
    /// a result could, and each of several questions needs its own grant.
    pub fn needs_no_grant(task_type: &str) -> bool {
        matches!(
            Self::of(task_type),
            Some(Self::Progress | Self::Log | Self::Questions)
        )
    }

    /// `None` if this call waits for an answer, and then the payload is not made.
    pub fn notice(self, payload: impl FnOnce() -> String) -> Option<Result<Notice>> {
        let payload = matches!(self, Self::Progress | Self::Log).then(payload)?;
        Some(match self {
            _ if payload.len() > NOTICE_BYTES => {
                Err(Code::TooLarge.because(format!("a notice has at most {NOTICE_BYTES} bytes")))
            }
            Self::Progress => self.read(&payload).map(Notice::Progress),
            _ => self.read(&payload).map(Notice::Log),
        })
    }

    /// A lone question is named after its task type.
    pub fn questions(self, payload: &str) -> Result<Questions> {
        let method = match self {
            Self::Sampling => Method::Sampling,
            Self::Elicitation => Method::Elicitation,
            Self::Roots => Method::Roots,
            _ => return self.read(payload),
        };
        let params = self.read(payload)?;
        Ok([(self.name().into(), Question { method, params })].into())
    }

    /// The result of the nested call that [`Self::questions`] read.
    pub fn result(self, mut answers: Answers) -> String {
        match self {
            Self::Questions => serde_json::to_string(&answers).unwrap_or_default(),
            _ => answers.remove(self.name()).unwrap_or_default().to_string(),
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }

    fn read<'a, T: Deserialize<'a>>(self, payload: &'a str) -> Result<T> {
        serde_json::from_str(payload).map_err(|error| {
            Code::InvalidInput.because(format!(
                "the payload does not fit {}: {:.1000}",
                self.name(),
                error.to_string()
            ))
        })
    }
}

pub enum Notice {
    Progress(Progress),
    Log(Log),
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Progress {
    pub progress: f64,
    pub total: Option<f64>,
    pub message: Option<String>,
}

#[skip_serializing_none]
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Log {
    pub level: LogLevel,
    pub logger: Option<String>,
    pub data: Json,
}

/// From the least severe to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogLevel {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

pub type Questions = BTreeMap<String, Question>;

/// Each under its question's name.
pub type Answers = BTreeMap<String, Json>;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub method: Method,
    pub params: Json,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Method {
    #[serde(rename = "sampling/createMessage")]
    Sampling,
    #[serde(rename = "elicitation/create")]
    Elicitation,
    #[serde(rename = "roots/list")]
    Roots,
}

impl Method {
    /// The task type whose grant covers it.
    pub fn task_type(self) -> &'static str {
        match self {
            Self::Sampling => ClientCall::Sampling,
            Self::Elicitation => ClientCall::Elicitation,
            Self::Roots => ClientCall::Roots,
        }
        .name()
    }
}
