//! Write a skillhost skill as one typed function.
//!
//! ```
//! use schemars::JsonSchema;
//! use serde::{Deserialize, Serialize};
//! use skillhost_sdk::{Failure, skill};
//!
//! #[derive(Deserialize, JsonSchema)]
//! struct Input {
//!     /// Who to greet.
//!     name: String,
//! }
//!
//! #[derive(Serialize, JsonSchema)]
//! struct Output {
//!     message: String,
//! }
//!
//! /// Greets someone by name.
//! #[skill]
//! fn greet(input: Input) -> Result<Output, Failure> {
//!     Ok(Output { message: format!("Hello, {}!", input.name) })
//! }
//!
//! assert_eq!(greet(Input { name: "Ada".into() })?.message, "Hello, Ada!");
//! # Ok::<(), Failure>(())
//! ```
//!
//! | To | Use | Ask in `skill.yaml` with |
//! |---|---|---|
//! | Know about the call | [`context()`] | |
//! | Run another task | [`call()`] | `calls` |
//! | Make a request | [`http`] | `network_access`, `allowed_hosts` |
//! | Read settings and secrets | [`config`] | `config`, `secrets` |
//! | Keep data between calls | [`state`] | `state: true` |
//! | Read and write files | [`std::fs`] | `directories` |
//! | Build tables or regexes once | [`#[init]`](macro@init) | |
//! | Log | [`log`] | |
//!
//! A component imports only what it uses. Outside Wasm, the `testing` module stands in for the host.

#![warn(missing_docs)]
#![cfg_attr(
    not(test),
    deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)
)]

mod call;
pub mod config;
mod context;
#[doc(hidden)]
pub mod export;
mod failure;
pub mod http;
#[doc(hidden)]
pub mod init;
pub mod log;
mod number;
pub mod state;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub mod wasi;

#[cfg(not(target_arch = "wasm32"))]
use testing::host;
#[cfg(target_arch = "wasm32")]
use wasi as host;

pub use call::{CallError, call};
pub use context::{Context, context};
pub use failure::Failure;
pub use number::{NotANumber, Number};
pub use skillhost_sdk_macros::{init, skill};
