//! One module for each thing that a guest can ask of the host.
//!
//! Everything is linked for every guest, and the grant is consulted when a function is called, so
//! one compiled component serves all of its variants.

pub(crate) mod calls;
pub(crate) mod clock;
pub(crate) mod config;
pub(crate) mod files;
pub(crate) mod http;
mod logging;
pub(crate) mod state;
pub(crate) mod stdio;

use wasmtime::Engine;
use wasmtime::component::Linker;

use crate::guest::Guest;

pub(crate) fn linker(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    for link in [
        calls::link,
        config::link,
        files::link,
        http::link,
        logging::link,
        state::link,
    ] {
        link(&mut linker)?;
    }
    Ok(linker)
}
