//! A bad neighbour for the `noisy` case.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use skillhost_sdk::{Failure, skill};

/// 32 MiB of `u32`.
const TABLE_LENGTH: usize = 8 << 20;
const RANDOM_BYTES: u64 = 64 << 10;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Noise {
    Arithmetic,
    CacheMisses,
    HostCalls,
}

#[derive(Deserialize, JsonSchema)]
struct Input {
    noise: Noise,
    duration_ms: u64,
}

#[derive(Serialize, JsonSchema)]
struct Output {
    steps: u64,
}

/// Keeps a core busy for a while.
#[skill]
fn make_noise(input: Input) -> Result<Output, Failure> {
    // It stops by itself because a skill that kept timing out could be taken out of service.
    let end = Instant::now() + Duration::from_millis(input.duration_ms);
    let steps = match input.noise {
        Noise::Arithmetic => repeat(end, 1 << 24, scramble),
        Noise::CacheMisses => {
            let table = black_box(vec![4_u32; TABLE_LENGTH]);
            // Each address depends on the last load, so the misses cannot overlap.
            repeat(end, 1 << 18, |at| {
                scramble(at).wrapping_add(table[at as usize % TABLE_LENGTH])
            })
        }
        Noise::HostCalls => repeat(end, 1 << 8, |_| {
            wasip2::random::random::get_random_bytes(RANDOM_BYTES).len() as u32
        }),
    };
    Ok(Output { steps })
}

/// Reads the clock only between batches of tens of milliseconds, so that the loop is all noise.
fn repeat(end: Instant, batch: u64, step: impl Fn(u32) -> u32) -> u64 {
    let (mut steps, mut value) = (0, 0);
    while Instant::now() < end {
        value = (0..batch).fold(value, |value, _| black_box(step(value)));
        steps += batch;
    }
    steps
}

/// A full-period generator, so it visits the whole table.
fn scramble(value: u32) -> u32 {
    value.wrapping_mul(1_664_525).wrapping_add(1_013_904_223)
}
