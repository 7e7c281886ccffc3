//! How the types that travel as text appear in the OpenAPI document.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use crate::callback::CallbackSecret;
use crate::manifest::CannedUrl;
use crate::{Digest, HostRule, Name, Version, VersionRange};

macro_rules! text {
    ($name:ident, $($rules:tt)+) => {
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": "string", $($rules)+})
            }
        }
    };
}

text!(Name, "pattern": "^[A-Za-z0-9][A-Za-z0-9_.:-]*$", "maxLength": crate::name::LONGEST);
text!(Version, "pattern": r"^v?(0|[1-9][0-9]*)(\.(0|[1-9][0-9]*)){0,2}$", "examples": ["2.1.0"]);
text!(VersionRange, "examples": ["2.1", "^2", ">=2.1, <3"]);
text!(Digest, "pattern": "^sha256:[0-9a-f]{64}$");
text!(CallbackSecret, "pattern": "^whsec_[A-Za-z0-9+/]{32,86}={0,2}$");
text!(HostRule, "examples": ["https://rates.example"]);
text!(CannedUrl, "examples": ["https://rates.example/latest?base=*"]);
