//! What limits the size of a store, and what still works when its disk is full.

mod audit;
#[cfg(target_os = "linux")]
mod full_disk;
