//! The `outbound` case under `wasmtime serve`.

// A native linker refuses the names that wasi:http exports.
#![cfg(target_arch = "wasm32")]

use quote_logic::{ForeignOrder, RATE_PATH, Rate, quote};
use wasip2::{
    exports::http::incoming_handler::Guest,
    http::{
        outgoing_handler,
        types::{Fields, IncomingRequest, OutgoingRequest, ResponseOutparam, Scheme},
    },
};

struct Peer;

impl Guest for Peer {
    fn handle(request: IncomingRequest, out: ResponseOutparam) {
        json_handler::serve(request, out, |input: ForeignOrder| {
            let Rate { rate } = look_up(&input.rates_server)?;
            Some(quote(input.order, rate))
        });
    }
}

fn look_up(server: &str) -> Option<Rate> {
    let request = OutgoingRequest::new(Fields::new());
    request.set_scheme(Some(&Scheme::Http)).ok()?;
    request.set_authority(Some(server)).ok()?;
    request.set_path_with_query(Some(RATE_PATH)).ok()?;
    let pending = outgoing_handler::handle(request, None).ok()?;
    pending.subscribe().block();
    let response = pending.get()?.ok()?.ok()?;
    if response.status() != 200 {
        return None;
    }
    json_handler::read(response.consume().ok()?)
}

wasip2::http::proxy::export!(Peer);
