//! The `payload` case under `wasmtime serve`.

// A native linker refuses the names that wasi:http exports.
#![cfg(target_arch = "wasm32")]

use quote_logic::quote_all;
use wasip2::{
    exports::http::incoming_handler::Guest,
    http::types::{IncomingRequest, ResponseOutparam},
};

struct Peer;

impl Guest for Peer {
    fn handle(request: IncomingRequest, out: ResponseOutparam) {
        json_handler::serve(request, out, |batch| Some(quote_all(batch)));
    }
}

wasip2::http::proxy::export!(Peer);
