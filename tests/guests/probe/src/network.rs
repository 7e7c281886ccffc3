//! Requests and sockets.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use skillhost_sdk::{Failure, http};
use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, OutgoingRequest, Scheme};

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Op {
    /// A POST when it has a body.
    Fetch {
        url: String,
        body: Option<String>,
    },
    /// Straight through wasi:http, so that only the host can refuse it.
    FetchBare {
        authority: String,
    },
    Connect {
        address: String,
    },
}

pub fn run(op: Op) -> Result<Value, Failure> {
    Ok(match op {
        Op::Fetch { url, body } => {
            let request = body.map_or(http::get(&url), |body| http::post(&url).body(body));
            let response = request.send()?;
            json!({
                "status": response.status(),
                "headers": BTreeMap::from_iter(response.headers()),
                "body": String::from_utf8_lossy(response.body()),
            })
        }
        Op::FetchBare { authority } => {
            let request = OutgoingRequest::new(Fields::new());
            request
                .set_scheme(Some(&Scheme::Http))
                .and(request.set_authority(Some(&authority)))
                .and(request.set_path_with_query(Some("/")))
                .map_err(|()| "not a URL")?;
            let pending = outgoing_handler::handle(request, None)?;
            pending.subscribe().block();
            json!(
                pending
                    .get()
                    .and_then(Result::ok)
                    .ok_or("no answer")??
                    .status()
            )
        }
        Op::Connect { address } => json!(std::net::TcpStream::connect(address).map(drop)?),
    })
}
