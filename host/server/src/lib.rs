//! The HTTP API: it translates requests for the router, and decides nothing itself.

mod api;
mod budget;
mod console;
mod edge;
mod extract;
mod listen;
pub mod mcp;
mod openapi;
mod origin;
mod reply;
mod scope;

pub use listen::serve;
