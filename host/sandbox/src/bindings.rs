//! Rust types for the interfaces that wasmtime's own crates do not cover.

wasmtime::component::bindgen!({
    path: "wit",
    world: "skillhost:host/host",
    inline: "
        package skillhost:host;

        world host {
            import skillhost:skill/host@1.0.0;
            import wasi:config/store@0.2.0-rc.1;
            import wasi:logging/logging@0.1.0-draft;
            include wasi:keyvalue/imports@0.2.0-draft;
        }
    ",
    imports: {
        "skillhost:skill/host.call": async,
        "wasi:keyvalue/store.open": trappable,
        "wasi:keyvalue/store": async,
        "wasi:keyvalue/atomics": async,
        "wasi:keyvalue/batch": async,
    },
    with: { "wasi:keyvalue/store.bucket": crate::capability::state::Bucket },
});
