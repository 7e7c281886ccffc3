//! The `invoke` case with no sandbox, token or schema: the ceiling. The argument is the address.

use axum::{Json, Router, routing::post, serve::ListenerExt};
use quote_logic::quote;
use tokio::net::TcpListener;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> std::io::Result<()> {
    let listener = TcpListener::bind(std::env::args().nth(1).unwrap_or_default()).await?;
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    let price = post(|Json(order)| async { Json(quote(order, 1.0)) });
    axum::serve(listener, Router::new().route("/", price)).await
}
