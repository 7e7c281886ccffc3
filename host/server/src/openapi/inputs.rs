//! What each extractor reads, and how it refuses.

use aide::OperationInput;
use aide::generate::GenContext;
use aide::openapi::{Operation, ReferenceOr, RequestBody};
use aide::operation::{ParamLocation, parameters_from_schema};
use aide::transform::TransformOperation;
use schemars::{JsonSchema, Schema, json_schema};
use serde_json::{Map, Value, json};
use skillhost_contract::Code;

use super::outputs::refusals;
use super::{TOKEN, content};
use crate::extract::{
    Body, Caller, DirectCall, LargeBody, LargeJson, Origin, Path, Query, ResponseCapacity,
};

impl OperationInput for Caller {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        operation.security.push([(TOKEN.into(), Vec::new())].into());
        refusals(context, operation, &[Code::Unauthorized, Code::Forbidden]);
        // Any request or response of a key can exceed the limits on buffered bodies.
        refusals(context, operation, &[Code::RateLimited, Code::Overloaded]);
        refusals(context, operation, &[Code::Internal]);
    }
}

impl OperationInput for Origin {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        let headers = json_schema!({"properties": {
            "Skillhost-Chain": {"type": "string", "pattern": "^[0-9]{1,9}$", "description": "As the host sent it with the task that the caller is serving."},
            "traceparent": {"type": "string", "description": "W3C Trace Context."},
        }});
        parameters(context, operation, headers, ParamLocation::Header);
        refusals(context, operation, &[Code::BadRequest]);
    }
}

impl OperationInput for DirectCall {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        Origin::operation_input(context, operation);
    }
}

impl OperationInput for ResponseCapacity {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        refusals(context, operation, &[Code::OutcomeUnknown]);
    }
}

impl<T: JsonSchema> OperationInput for Path<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        let schema = context.schema.subschema_for::<T>().to_value();
        let tuple = schema.get("prefixItems").and_then(Value::as_array).cloned();
        for schema in tuple.unwrap_or_else(|| vec![schema]) {
            let unnamed = json_schema!({"properties": {"": schema}, "required": [""]});
            parameters(context, operation, unnamed, ParamLocation::Path);
        }
        refusals(context, operation, &[Code::NotFound]);
    }
}

impl<T: JsonSchema> OperationInput for Query<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        let mut schema = T::json_schema(&mut context.schema);
        // A query has no null: the field is left out.
        let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
        for field in fields
            .into_iter()
            .flat_map(Map::values_mut)
            .filter_map(Value::as_object_mut)
        {
            field.retain(|keyword, value| keyword != "default" || !value.is_null());
        }
        parameters(context, operation, schema, ParamLocation::Query);
        refusals(context, operation, &[Code::BadRequest]);
    }
}

impl<T: JsonSchema> OperationInput for Body<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        let schema = context.schema.subschema_for::<T>();
        body(context, operation, "application/json", schema);
    }
}

impl<T: JsonSchema> OperationInput for LargeBody<T> {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        Body::<T>::operation_input(context, operation);
    }
}

impl OperationInput for LargeJson {
    fn operation_input(context: &mut GenContext, operation: &mut Operation) {
        Body::<skillhost_contract::Json>::operation_input(context, operation);
    }
}

/// Describes a header that a handler reads for itself.
pub(crate) fn header(
    name: &'static str,
    description: &'static str,
) -> impl FnOnce(TransformOperation<'_>) -> TransformOperation<'_> {
    move |mut operation| {
        let schema =
            json_schema!({"properties": {name: {"type": "string", "description": description}}});
        aide::generate::in_context(|context| {
            parameters(
                context,
                operation.inner_mut(),
                schema,
                ParamLocation::Header,
            )
        });
        operation
    }
}

/// Describes a multipart body that a handler reads for itself. The first part is required.
pub(crate) fn parts(
    parts: &'static [(&'static str, &'static str)],
) -> impl FnOnce(TransformOperation<'_>) -> TransformOperation<'_> {
    move |mut operation| {
        let part = |(name, description): &(&str, &str)| {
            (
                (*name).to_owned(),
                json!({"type": "string", "format": "binary", "description": description}),
            )
        };
        let properties: Map<_, _> = parts.iter().map(part).collect();
        let required = Vec::from_iter(parts.first().map(|(name, _)| name));
        let schema = json_schema!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
        aide::generate::in_context(|context| {
            body(
                context,
                operation.inner_mut(),
                "multipart/form-data",
                schema,
            )
        });
        operation
    }
}

fn parameters(
    context: &mut GenContext,
    operation: &mut Operation,
    fields: Schema,
    place: ParamLocation,
) {
    let parameters = parameters_from_schema(context, fields, place);
    operation
        .parameters
        .extend(parameters.into_iter().map(ReferenceOr::Item));
}

fn body(context: &mut GenContext, operation: &mut Operation, media_type: &str, schema: Schema) {
    operation.request_body = Some(ReferenceOr::Item(RequestBody {
        content: content(media_type, Some(schema)),
        required: true,
        ..RequestBody::default()
    }));
    refusals(context, operation, &[Code::BadRequest, Code::TooLarge]);
}
