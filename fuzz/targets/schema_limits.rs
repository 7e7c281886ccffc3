//! Any pair of a schema and a payload is decided within a cap on time, heap and stack.
//!
//! The input is either a schema and a payload as two lines of JSON, or bytes from which a chain of
//! recursive definitions and a deep payload are generated.
#![no_main]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use libfuzzer_sys::arbitrary::{Result, Unstructured};
use libfuzzer_sys::fuzz_target;
use serde_json::{Value, json};
use skillhost_contract::schema::Options;
use skillhost_contract::{Schema, limits};
use skillhost_fuzz::schemas;

/// Generous, as coverage instrumentation slows validation several times.
const MAX_DURATION: Duration = Duration::from_secs(8);
const MAX_HEAP_BYTES: usize = 256 * limits::MB;

/// The stack of an HTTP thread.
const STACK_BYTES: usize = 2 * limits::MB;

/// Fails every allocation beyond [`MAX_HEAP_BYTES`], which aborts the process.
struct LimitedAllocator(AtomicUsize);

// SAFETY: every block comes from `System`, and returns to it with the same layout.
unsafe impl GlobalAlloc for LimitedAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if self.0.fetch_add(layout.size(), Ordering::Relaxed) + layout.size() > MAX_HEAP_BYTES {
            self.0.fetch_sub(layout.size(), Ordering::Relaxed);
            return std::ptr::null_mut();
        }
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        self.0.fetch_sub(layout.size(), Ordering::Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: LimitedAllocator = LimitedAllocator(AtomicUsize::new(0));

fn parse_pair(bytes: &[u8]) -> Option<(Value, String)> {
    let (schema, payload) = str::from_utf8(bytes).ok()?.split_once('\n')?;
    Some((schema.parse().ok()?, payload.into()))
}

fn generate_pair(bytes: &mut Unstructured) -> Result<(Value, String)> {
    let (length, depth) = (bytes.arbitrary::<u8>()?, bytes.int_in_range(0..=120)?);
    let mut document = schemas::document(bytes)?;
    // Each link of the chain is one schema whose references to the definition lead to the next link.
    let link = schemas::document(bytes)?.to_string();
    document["$defs"][length.to_string()] = document["$defs"]["node"].take();
    document["$defs"]["node"] = json!({"$ref": "#/$defs/0"});
    for index in 0..length {
        let link = link.replace("#/$defs/node", &format!("#/$defs/{}", index + 1));
        document["$defs"][index.to_string()] = link.parse().unwrap();
    }
    let mut payload = schemas::value(bytes, 2)?;
    for _ in 0..depth {
        payload = match bytes.arbitrary()? {
            true => json!({"a": payload, "b": schemas::value(bytes, 1)?}),
            false => json!([payload, schemas::value(bytes, 1)?]),
        };
    }
    Ok((document, payload.to_string()))
}

fn check_pair(document: &Value, payload: &str) {
    let options = Options {
        assert_formats: true,
        ..Options::default()
    };
    if let Ok(schema) = Schema::compile_with(document, options)
        && let Err(error) = schema.check_input(payload)
    {
        assert!(error.detail.len() < 32 * 1024 && error.errors.len() <= 50);
    }
}

fuzz_target!(|bytes: &[u8]| {
    let pair = parse_pair(bytes).or_else(|| generate_pair(&mut Unstructured::new(bytes)).ok());
    if let Some((document, payload)) = pair {
        let start = Instant::now();
        let builder = std::thread::Builder::new().stack_size(STACK_BYTES);
        let thread = builder.spawn(move || check_pair(&document, &payload));
        thread.unwrap().join().unwrap();
        assert!(start.elapsed() < MAX_DURATION);
    }
});
