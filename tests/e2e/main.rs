//! End-to-end tests: the real binary, real components and real HTTP.

#![allow(clippy::expect_used, clippy::panic, clippy::unwrap_used)]

mod backup;
mod capabilities;
mod cluster;
mod core;
mod edge;
mod governance;
mod harness;
mod interfaces;
mod routing;
mod storage;
mod upgrade;
