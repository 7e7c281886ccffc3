//! Ways to use too much.

use std::hint::black_box;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use wasip2::{clocks::monotonic_clock, random::random};

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Op {
    Spin,
    MissCaches,
    CallTheHost,
    Recurse,
    Allocate { mb: usize },
    Flood,
    OpenHandles,
}

pub fn run(op: Op) -> Value {
    match op {
        Op::Spin => loop {
            black_box(black_box(3_u64).wrapping_mul(7));
        },
        Op::MissCaches => {
            let (mut cells, mut at) = (vec![0_usize; 1 << 22], 1_usize);
            loop {
                at = (at.wrapping_mul(1_664_525) ^ cells[at]).wrapping_add(1) % cells.len();
                cells[at] = black_box(at);
            }
        }
        Op::CallTheHost => loop {
            black_box(random::get_random_bytes(4096));
        },
        Op::Recurse => json!(descend(0)),
        Op::Allocate { mb } => json!(black_box(vec![1_u8; mb << 20]).len() >> 20),
        Op::Flood => {
            let line = "x".repeat(4095);
            (0..1024).for_each(|_| println!("{line}"));
            json!("done")
        }
        Op::OpenHandles => loop {
            std::mem::forget(monotonic_clock::subscribe_duration(1));
        },
    }
}

fn descend(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX {
        return 0;
    }
    black_box(descend(depth + 1)) + 1
}
