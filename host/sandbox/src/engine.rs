//! How wasmtime is configured.

use std::num::NonZeroUsize;

use skillhost_contract::config::Pool;
use skillhost_contract::limits::MB;
use wasmtime::{
    Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig,
    WasmBacktraceDetails,
};

// What one component may be made of. A Rust skill has 3 core instances and a Python one 14.
const CORE_INSTANCES: u32 = 64;
const MEMORIES: u32 = 8;
const TABLES: u32 = 8;
const TABLE_ELEMENTS: usize = 100_000;

/// What an idle slot may keep. Wiping the pages that a call touched is far cheaper than faulting
/// them in again.
const KEPT_MB: u32 = 2;

/// Each takes 4 GiB of address space and a few of the 65,530 mappings that Linux allows.
const MOST_WARM_SLOTS: u32 = 8192;

/// Enough of a trap's backtrace to find the fault.
const BACKTRACE_FRAMES: usize = 24;

/// Everything that shapes native code, so the compiler and the host must share it.
fn config() -> Config {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        // Fuel is not time: only a clock bounds a loop of cache misses or of costly host calls.
        .epoch_interruption(true)
        .concurrency_support(false)
        // NaN bit patterns and relaxed SIMD results otherwise depend on the processor. Both settings
        // apply at compile time, and deterministic runs share their native code with all others.
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true)
        .wasm_backtrace_max_frames(NonZeroUsize::new(BACKTRACE_FRAMES))
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        .native_unwind_info(false);
    config
}

pub(crate) fn for_compiling() -> wasmtime::Result<Engine> {
    Engine::new(&config())
}

pub(crate) fn for_running(pool: Option<&Pool>) -> wasmtime::Result<Engine> {
    let Some(pool) = pool else {
        return for_compiling();
    };
    Engine::new(config().allocation_strategy(InstanceAllocationStrategy::Pooling(pooling(pool))))
        .or_else(|error| {
            tracing::warn!(
                "calls will be slower, as there is no address space for an instance pool: {error:#}"
            );
            for_compiling()
        })
}

/// Every total is sized from the gate, so a call that was admitted always finds its slots.
fn pooling(pool: &Pool) -> PoolingAllocationConfig {
    let calls = u32::from(pool.max_calls) + u32::from(pool.nested_calls);
    // A warm slot still maps its last component, which saves most of the cost of the next call.
    // Each thread has slots of its own, so a skill in steady use needs one for each.
    let warm = (pool.memory_mb / KEPT_MB).min(MOST_WARM_SLOTS);
    let mut pooling = PoolingAllocationConfig::new();
    pooling
        .total_component_instances(calls)
        .total_stacks(calls)
        .total_core_instances(calls * CORE_INSTANCES)
        .max_core_instances_per_component(CORE_INSTANCES)
        .total_memories(warm.max(calls * MEMORIES))
        .max_memories_per_component(MEMORIES)
        .max_memories_per_module(MEMORIES)
        .total_tables(calls * TABLES)
        .max_tables_per_component(TABLES)
        .max_tables_per_module(TABLES)
        .table_elements(TABLE_ELEMENTS)
        .max_core_instance_size(8 * MB)
        .max_component_instance_size(16 * MB)
        .max_unused_warm_slots(warm)
        .linear_memory_keep_resident(KEPT_MB as usize * MB)
        .table_keep_resident(MB)
        .pagemap_scan(Enabled::Auto);
    pooling
}
