//! The `invoke` case under `wasmtime serve`.

// A native linker refuses the names that wasi:http exports.
#![cfg(target_arch = "wasm32")]

use quote_logic::quote;
use wasip2::{
    exports::http::incoming_handler::Guest,
    http::types::{IncomingRequest, ResponseOutparam},
};

struct Peer;

impl Guest for Peer {
    fn handle(request: IncomingRequest, out: ResponseOutparam) {
        json_handler::serve(request, out, |order| Some(quote(order, 1.0)));
    }
}

wasip2::http::proxy::export!(Peer);
