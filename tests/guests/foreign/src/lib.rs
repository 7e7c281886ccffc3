//! A component that knows nothing of skillhost, as those written for other hosts do.

wit_bindgen::generate!({
    inline: "
        package example:tools@0.3.0;

        package wasi:config@0.2.0-draft {
            interface store {
                variant error { upstream(string), io(string) }
                get: func(key: string) -> result<option<string>, error>;
            }
        }

        interface text {
            record counts { words: u32, longest-word: option<string> }
            count: func(text: string, min-length: option<u8>) -> counts;
            size: func(text: string) -> u64;
        }

        interface blobs {
            resource file;
            open: func(name: string) -> file;
            size: func(data: list<u8>) -> u64;
            zeros: func(length: u32) -> list<u8>;
            total: func(parts: list<list<u8>>) -> u64;
            reverse: func(data: list<u8>) -> list<u8>;
            encode: func(text: string) -> list<u8>;
            decode: func(data: list<u8>, charset: string) -> result<string, string>;
            prefix: func(text: string, data: list<u8>) -> result<list<u8>, string>;
        }

        world tools {
            import wasi:config/store@0.2.0-draft;
            export text;
            export blobs;
            variant fault { overflow(u64), zero }
            export checked-add: func(a: u64, b: u64) -> result<u64, fault>;
            export divide: func(a: f64, b: f64) -> f64;
            export setting: func(key: string) -> result<string, string>;
            export variables: func() -> list<tuple<string, string>>;
            export spin: func();
            export nothing: func();
        }
    ",
    generate_all,
});

use exports::example::tools::{blobs, text};

struct Tools;

impl Guest for Tools {
    fn checked_add(a: u64, b: u64) -> Result<u64, Fault> {
        a.checked_add(b).ok_or(Fault::Overflow(a))
    }

    fn divide(a: f64, b: f64) -> f64 {
        a / b
    }

    fn setting(key: String) -> Result<String, String> {
        let value = wasi::config::store::get(&key).ok().flatten();
        value.ok_or(format!("{key} is not set"))
    }

    fn variables() -> Vec<(String, String)> {
        std::env::vars().collect()
    }

    fn spin() {
        loop {
            std::hint::black_box(());
        }
    }

    fn nothing() {}
}

impl text::Guest for Tools {
    fn count(text: String, min_length: Option<u8>) -> text::Counts {
        let long_enough = |word: &&str| word.len() >= min_length.unwrap_or(0).into();
        let words = text.split_whitespace().filter(long_enough);
        text::Counts {
            words: words.clone().count() as u32,
            longest_word: words.max_by_key(|word| word.len()).map(Into::into),
        }
    }

    fn size(text: String) -> u64 {
        text.len() as u64
    }
}

impl blobs::GuestFile for Tools {}

impl blobs::Guest for Tools {
    type File = Tools;

    fn open(_name: String) -> blobs::File {
        blobs::File::new(Tools)
    }

    fn size(data: Vec<u8>) -> u64 {
        data.len() as u64
    }

    fn total(parts: Vec<Vec<u8>>) -> u64 {
        parts.concat().len() as u64
    }

    fn reverse(mut data: Vec<u8>) -> Vec<u8> {
        data.reverse();
        data
    }

    fn encode(text: String) -> Vec<u8> {
        text.into()
    }

    fn decode(data: Vec<u8>, charset: String) -> Result<String, String> {
        String::from_utf8(data).map_err(|_| format!("it is not {charset}"))
    }

    fn prefix(text: String, data: Vec<u8>) -> Result<Vec<u8>, String> {
        Ok([text.into(), data].concat())
    }

    fn zeros(length: u32) -> Vec<u8> {
        vec![0; length as usize]
    }
}

export!(Tools);
