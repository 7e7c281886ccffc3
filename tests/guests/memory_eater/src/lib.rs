//! Runs out of memory on every call.

wit_bindgen::generate!({ path: "../../../wit", world: "skillhost:skill/skill", generate_all });

struct MemoryEater;

impl Guest for MemoryEater {
    fn invoke(_: String) -> Result<String, Failure> {
        loop {
            std::hint::black_box(Vec::<u8>::with_capacity(1 << 20).leak());
        }
    }
}

export!(MemoryEater);
