//! Generated from `wit/`. The linker drops every import that a skill does not call.

wit_bindgen::generate!({
    path: "wit",
    inline: "
        package skillhost:sdk;

        world guest {
            include skillhost:skill/skill@1.0.0;
            export skillhost:skill/describe@1.0.0;

            import wasi:config/store@0.2.0-rc.1;
            import wasi:http/outgoing-handler@0.2.12;
            import wasi:keyvalue/atomics@0.2.0-draft;
            import wasi:keyvalue/store@0.2.0-draft;
            import wasi:logging/logging@0.1.0-draft;
        }
    ",
    world: "skillhost:sdk/guest",
    generate_all,
    pub_export_macro: true,
});
