//! Reads settings through the version of wasi:config that Spin's SDKs import.

wit_bindgen::generate!({
    inline: "
        package example:settings;

        package wasi:config@0.2.0-draft-2024-09-27 {
            interface store {
                variant error { upstream(string), io(string) }
                get: func(key: string) -> result<option<string>, error>;
                get-all: func() -> result<list<tuple<string, string>>, error>;
            }
        }

        world settings {
            import wasi:config/store@0.2.0-draft-2024-09-27;
            export read-settings: func(key: string) -> tuple<option<string>, list<tuple<string, string>>>;
        }
    ",
    generate_all,
});

use wasi::config::store;

struct Settings;

impl Guest for Settings {
    fn read_settings(key: String) -> (Option<String>, Vec<(String, String)>) {
        (store::get(&key).unwrap(), store::get_all().unwrap())
    }
}

export!(Settings);
