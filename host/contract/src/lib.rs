//! What every part of skillhost agrees on: manifests, schemas, grants, wire types and error codes.
//!
//! Nothing here does I/O or reads a clock.

mod address;
pub mod agent;
pub mod audit;
mod by_name;
pub mod callback;
pub mod compat;
pub mod config;
mod constraints;
mod digest;
mod error;
pub mod gate;
pub mod grant;
mod json_equality;
pub mod kept;
mod key;
pub mod limits;
mod listing;
pub mod manifest;
mod name;
pub mod overview;
mod pasted;
pub mod release;
pub mod schema;
pub mod state;
pub mod stored;
mod tally;
mod task;
mod text_schemas;
pub mod timeline;
pub mod tool;
mod version;

pub use address::{HostRule, Origin, Scheme, is_public};
pub use by_name::ByName;
pub use config::Config;
pub use constraints::Constraints;
pub use digest::Digest;
pub use error::{Code, Error, Fault, Problem, Result};
pub use grant::Grant;
pub use key::{IssuedKey, Key, KeyId, KeyList, KeyRotation, OwnerChange, Role};
pub use listing::{
    DefaultMajor, Registration, SkillDetail, SkillPage, SkillQuery, SkillSummary, StatusChange,
};
pub use manifest::{Manifest, Status};
pub use name::Name;
pub use schema::Schema;
pub use tally::Tally;
pub use task::{
    Attempt, Contender, ErrorSummary, Explanation, GuestLogs, Json, LOCAL, Outcome, Priority,
    Route, Strategy, TaskId, TaskRequest, TaskStatus, Usage,
};
pub use version::{Version, VersionRange};

/// JSON as Windows tools save it starts with a byte order mark, which RFC 8259 lets a reader ignore.
pub fn without_bom(json: &[u8]) -> &[u8] {
    json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json)
}
