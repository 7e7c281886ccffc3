//! The SDK as a skill's author sees it under `cargo test`.

mod capabilities;
mod http;
mod init;
mod skill;
