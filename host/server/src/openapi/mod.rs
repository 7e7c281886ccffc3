//! The OpenAPI document. It is derived from each handler's arguments and return type, so a handler
//! whose types cannot be described does not compile.

mod inputs;
mod outputs;

use aide::axum::ApiRouter;
use aide::generate::in_context;
use aide::openapi::{
    Content, Info, MediaType, OpenApi, Operation, Parameter, ReferenceOr, SchemaObject,
    SecurityScheme,
};
use aide::transform::TransformOperation;
use axum::body::Bytes;
use http::header::CONTENT_TYPE;
use schemars::Schema;
use schemars::generate::SchemaSettings;
use skillhost_contract::Code;
use skillhost_router::Router;

pub(crate) use inputs::{header, parts};

/// The name of the one security scheme.
const TOKEN: &str = "token";

/// What a route's types do not say: its operation id, its summary, and its errors beyond those of
/// its extractors.
pub(crate) fn doc(
    id: &'static str,
    summary: &'static str,
    errors: &'static [Code],
) -> impl FnOnce(TransformOperation<'_>) -> TransformOperation<'_> {
    move |mut operation| {
        in_context(|context| outputs::refusals(context, operation.inner_mut(), errors));
        operation.id(id).summary(summary)
    }
}

/// The routes, and `/openapi.json` to describe them.
pub(crate) fn documented(routes: impl FnOnce() -> ApiRouter<Router>) -> axum::Router<Router> {
    // aide's default is draft 7, and OpenAPI 3.1 has 2020-12.
    let mut settings = SchemaSettings::draft2020_12();
    settings.definitions_path = "#/components/schemas/".into();
    in_context(|context| context.schema = settings.into_generator());
    let mut api = OpenApi {
        info: Info {
            title: "skillhost".into(),
            version: env!("CARGO_PKG_VERSION").into(),
            description: Some(env!("CARGO_PKG_DESCRIPTION").into()),
            ..Info::default()
        },
        ..OpenApi::default()
    };
    let bearer = SecurityScheme::Http {
        scheme: "bearer".into(),
        bearer_format: None,
        description: Some("An API key's token.".into()),
        extensions: Default::default(),
    };
    let routes = routes().finish_api_with(&mut api, |api| api.security_scheme(TOKEN, bearer));
    for (path, item) in api.paths.iter_mut().flat_map(|paths| &mut paths.paths) {
        let ReferenceOr::Item(item) = item else {
            continue;
        };
        let operations = aide::util::iter_operations_mut(item);
        operations.for_each(|(_, operation)| finish(path, operation));
    }
    let document = Bytes::from(serde_json::to_vec(&api).unwrap_or_default());
    let serve = async move || ([(CONTENT_TYPE, "application/json")], document);
    routes.route("/openapi.json", axum::routing::get(serve))
}

/// Adds what only the path knows: its parameters' names, and the operation's tag.
fn finish(path: &str, operation: &mut Operation) {
    let mut names = path
        .split('/')
        .filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    for parameter in &mut operation.parameters {
        if let ReferenceOr::Item(Parameter::Path { parameter_data, .. }) = parameter {
            parameter_data.name = names.next().unwrap_or_default().into();
        }
    }
    let resource = path
        .strip_prefix("/api/v1/")
        .and_then(|rest| rest.split('/').next());
    operation.tags.push(resource.unwrap_or("host").into());
    if let Some(responses) = &mut operation.responses {
        responses
            .responses
            .sort_by_cached_key(|status, _| status.to_string());
    }
}

fn content(media_type: &str, schema: Option<Schema>) -> Content {
    let schema = schema.map(|json_schema| SchemaObject {
        json_schema,
        external_docs: None,
        example: None,
    });
    [(
        media_type.into(),
        MediaType {
            schema,
            ..MediaType::default()
        },
    )]
    .into()
}
