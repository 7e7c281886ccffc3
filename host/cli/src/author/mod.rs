//! The author's loop. None of these commands needs a server.

mod build;
mod dev;
mod inspect;
mod project;
mod run;
mod scaffold;
mod script;
mod snapshot;
mod sources;
mod toolchain;

pub use build::Build;
pub use dev::Dev;
pub use inspect::Inspect;
pub use project::Project;
pub use run::{Run, Test};
pub use scaffold::{New, Wit};
