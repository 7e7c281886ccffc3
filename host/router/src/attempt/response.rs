//! Turns an agent's HTTP response, or a worker's report, into a result or a classified failure.

use std::fmt::Display;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::{Response, StatusCode};
use skillhost_contract::agent::ReportedFailure;
use skillhost_contract::{Code, Error, Json, without_bom};
use skillhost_sandbox::HttpError;

use crate::egress::{DecodeError, Redirected, parse_retry_after};
use crate::health::Blame;
use crate::retry::FailureKind;

pub(super) struct Failure(pub Error, pub FailureKind, pub Blame);

impl Failure {
    /// For a request that was never sent.
    pub fn unreachable(cause: impl Display) -> Self {
        let kind = FailureKind::Unavailable { retry_after: None };
        Self(Code::SkillFailed.because(cause), kind, Blame::Provider)
    }

    /// For a provider that has the task and does not respond. The payload may be the cause, so the
    /// failure counts only for this caller.
    pub fn interrupted(error: Error) -> Self {
        Self(error, FailureKind::OutcomeUnknown, Blame::ProviderAndCaller)
    }

    /// For a provider that claims to have done the work, so that its effects must be assumed.
    pub fn bad_result(error: Error) -> Self {
        Self(
            error,
            FailureKind::PossibleSideEffects,
            Blame::ProviderAndCaller,
        )
    }

    pub fn from_http_error(error: HttpError) -> Self {
        match error.is_unsent() {
            true => Self::unreachable(error),
            false => Self::interrupted(Code::SkillFailed.because(error)),
        }
    }

    pub fn from_worker_report(report: ReportedFailure) -> Self {
        Self::from_report(report, None, None)
    }

    /// `status` is `None` for a worker, which reports over the API.
    fn from_report(
        report: ReportedFailure,
        status: Option<StatusCode>,
        retry_after: Option<Duration>,
    ) -> Self {
        let code = match (report.code.as_str(), status) {
            ("max_depth_exceeded", _) | (_, Some(StatusCode::LOOP_DETECTED)) => {
                Code::MaxDepthExceeded
            }
            ("invalid_input", _) if status.is_none_or(|status| status.is_client_error()) => {
                Code::InvalidInput
            }
            _ => Code::SkillFailed,
        };
        let kind = match status.map(|status| status.as_u16()) {
            _ if code == Code::InvalidInput => FailureKind::NoSideEffects,
            _ if report.retryable => FailureKind::Unavailable { retry_after },
            Some(408 | 429 | 503) => FailureKind::Unavailable { retry_after },
            Some(400..500) => FailureKind::NoSideEffects,
            // A gateway does not know what the server behind it did.
            Some(502 | 504) => FailureKind::OutcomeUnknown,
            _ => FailureKind::PossibleSideEffects,
        };
        let summary = status.map_or("it failed the task".into(), |status| {
            format!("it answered {status}")
        });
        let message = report.message.or(report.detail);
        let message = message.map(|message| format!(": {message:.2000}"));
        let error = code.because(summary + &message.unwrap_or_default());
        Self(error, kind, Blame::ProviderAndCaller)
    }
}

/// Returns the result in `response`, whose body is `None` if it was larger than `max_output_mb`.
pub(super) fn read_result(
    response: Response<Option<Bytes>>,
    max_output_mb: u32,
) -> Result<Json, Failure> {
    let (head, body) = response.into_parts();
    let body = body.as_deref().map(without_bom);
    let invalid = |reason: String| Failure::bad_result(Code::InvalidOutput.because(reason));
    match head.status {
        StatusCode::NO_CONTENT | StatusCode::RESET_CONTENT => Ok(Json::default()),
        StatusCode::ACCEPTED => Err(Failure::bad_result(Code::OutcomeUnknown.because(
            "it answered 202 Accepted, which is not a result: respond when the work is done, or poll as a worker",
        ))),
        status if status.is_success() => {
            let body = body.ok_or_else(|| {
                invalid(format!("the result is larger than {max_output_mb} MB (limits.resources.max_output_mb)"))
            })?;
            serde_json::from_slice(body).map_err(|error| match head.extensions.get() {
                Some(DecodeError(cause)) => invalid(format!("the result cannot be decoded: {cause}")),
                None => invalid(format!("the result is not JSON: {error}")),
            })
        }
        status => {
            let report = body.and_then(|body| serde_json::from_slice(body).ok());
            let retry_after = parse_retry_after(&head.headers, SystemTime::now());
            let mut failure = Failure::from_report(report.unwrap_or_default(), Some(status), retry_after);
            // An agent may redirect after doing the work, and then the target's status says nothing of it.
            if head.extensions.get::<Redirected>().is_some() && !failure.1.may_have_side_effects() {
                failure.1 = FailureKind::PossibleSideEffects;
            }
            Err(failure)
        }
    }
}
