//! Writing, registering and calling a skill in the sandbox.

mod admission;
mod authoring;
mod buffered_bodies;
mod bundled_skills;
mod compiling;
mod connections;
mod contracts;
mod draining;
mod examples;
mod handmade;
mod kept;
mod keys;
mod limits;
mod manifests;
mod pool;
mod serving;
mod snapshots;
