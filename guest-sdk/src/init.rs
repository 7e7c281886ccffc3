//! What `#[init]` expands to. Not for direct use.

use std::{fmt::Display, hash::RandomState, hint::black_box};

#[expect(clippy::panic, reason = "the function's callers expect its value")]
pub fn succeeded<T, E: Display>(name: &str, result: Result<T, E>) -> T {
    result.unwrap_or_else(|error| panic!("the init function `{name}` failed: {error}"))
}

pub fn draw_hash_keys() {
    black_box(RandomState::new());
}

/// Apart from the skill's own bindings, so that only a crate with `#[init]` has the export.
#[cfg(target_arch = "wasm32")]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        inline: "
            package skillhost:sdk-init;

            world initialized {
                export skillhost:skill/init@1.0.0;
            }
        ",
        world: "skillhost:sdk-init/initialized",
        generate_all,
        pub_export_macro: true,
    });
}

#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
#[macro_export]
macro_rules! export_init {
    ($init:ident) => {
        // A second `#[init]` clashes with this name, which makes the error explain itself.
        struct OnlyOneInitPerCrate;

        impl $crate::init::bindings::exports::skillhost::skill::init::Guest for OnlyOneInitPerCrate {
            fn run() {
                $init();
            }

            fn hash_keys(skillhost_draw: bool) {
                if skillhost_draw {
                    $crate::init::draw_hash_keys();
                }
            }
        }

        $crate::init::bindings::export!(OnlyOneInitPerCrate with_types_in $crate::init::bindings);
    };
}

#[cfg(not(target_arch = "wasm32"))]
#[doc(hidden)]
#[macro_export]
macro_rules! export_init {
    ($init:ident) => {
        // A second `#[init]` clashes with this name, which makes the error explain itself.
        struct OnlyOneInitPerCrate;

        const _: () = {
            let _ = (OnlyOneInitPerCrate, $init);
        };
    };
}
