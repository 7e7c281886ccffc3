//! What each kind of answer holds.

use aide::OperationOutput;
use aide::generate::GenContext;
use aide::openapi::{Content, Operation, ReferenceOr, Response, StatusCode};
use schemars::JsonSchema;
use skillhost_contract::Code;

use super::content;
use crate::reply::{Created, Database, Json, MetricsText, OkOr, OrNothing, Problem, Wasm};

type Answers = Vec<(Option<StatusCode>, Response)>;

fn answer(status: u16, content: Content) -> (Option<StatusCode>, Response) {
    let reason = http::StatusCode::from_u16(status)
        .ok()
        .and_then(|status| status.canonical_reason());
    let description = reason.unwrap_or_default().into();
    (
        Some(StatusCode::Code(status)),
        Response {
            description,
            content,
            ..Response::default()
        },
    )
}

fn json<T: JsonSchema>(context: &mut GenContext, status: u16) -> (Option<StatusCode>, Response) {
    answer(
        status,
        content(
            "application/json",
            Some(context.schema.subschema_for::<T>()),
        ),
    )
}

/// Adds each code to the description of its status.
pub(super) fn refusals(context: &mut GenContext, operation: &mut Operation, codes: &[Code]) {
    let schema = context
        .schema
        .subschema_for::<skillhost_contract::Problem>();
    let responses = &mut operation.responses.get_or_insert_default().responses;
    for code in codes {
        let (status, name) = (
            StatusCode::Code(code.status().as_u16()),
            format!("`{code}`"),
        );
        let new = || {
            let content = content("application/problem+json", Some(schema.clone()));
            ReferenceOr::Item(Response {
                description: name.clone(),
                content,
                ..Response::default()
            })
        };
        if let ReferenceOr::Item(response) = responses.entry(status).or_insert_with(new)
            && !response.description.contains(&name)
        {
            response.description += &format!(", {name}");
        }
    }
}

/// Which problems a route has is said by its extractors and its line in the table.
impl OperationOutput for Problem {
    type Inner = Self;
}

impl<T: JsonSchema> OperationOutput for Json<T> {
    type Inner = T;

    fn inferred_responses(context: &mut GenContext, _: &mut Operation) -> Answers {
        vec![json::<T>(context, 200)]
    }
}

impl<T: JsonSchema> OperationOutput for Created<T> {
    type Inner = T;

    fn inferred_responses(context: &mut GenContext, _: &mut Operation) -> Answers {
        vec![json::<T>(context, 201)]
    }
}

impl<const OTHER: u16, T: JsonSchema> OperationOutput for OkOr<OTHER, T> {
    type Inner = T;

    fn inferred_responses(context: &mut GenContext, _: &mut Operation) -> Answers {
        vec![json::<T>(context, 200), json::<T>(context, OTHER)]
    }
}

impl<T: JsonSchema> OperationOutput for OrNothing<T> {
    type Inner = T;

    fn inferred_responses(context: &mut GenContext, _: &mut Operation) -> Answers {
        vec![json::<T>(context, 200), answer(204, Content::default())]
    }
}

impl OperationOutput for MetricsText {
    type Inner = Self;

    fn inferred_responses(_: &mut GenContext, _: &mut Operation) -> Answers {
        vec![answer(200, content(Self::MEDIA_TYPE, None))]
    }
}

impl OperationOutput for Wasm {
    type Inner = Self;

    fn inferred_responses(_: &mut GenContext, _: &mut Operation) -> Answers {
        vec![answer(200, content(Self::MEDIA_TYPE, None))]
    }
}

impl OperationOutput for Database {
    type Inner = Self;

    fn inferred_responses(_: &mut GenContext, _: &mut Operation) -> Answers {
        vec![answer(200, content(Self::MEDIA_TYPE, None))]
    }
}
