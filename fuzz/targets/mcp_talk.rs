//! What a skill and its MCP client say to each other: sessions, capabilities, questions and notices.
#![no_main]

// The real one only moves the work to another thread, and its crate would bring in the whole host.
extern crate self as skillhost_registry;

fn off_the_runtime<T>(_bytes: usize, work: impl FnOnce() -> T) -> T {
    work()
}

#[path = "../../host/server/src/mcp"]
mod mcp {
    #[allow(dead_code, reason = "it also reads and writes other messages")]
    mod message;

    pub mod talk {
        mod capability;
        mod session;

        use http::{HeaderMap, HeaderValue};
        use serde_json::value::RawValue;
        use serde_json::{Value, json};
        use skillhost_contract::tool::client::{ClientCall, Notice, Question};

        use super::message::{SESSION_HEADER, outgoing};
        use session::Session;

        fn session(header: HeaderValue) -> Option<Session> {
            let mut headers = HeaderMap::new();
            headers.insert(SESSION_HEADER, header);
            Session::of(&headers)
        }

        /// A session's id gives back what was declared, and any other id only what it spells.
        pub fn sessions(text: &str) {
            if let Some(found) = text.try_into().ok().and_then(session) {
                assert!(found.capabilities.iter().all(|it| text.contains(it)));
                assert!(text.len() >= found.id.simple().to_string().len());
            }
            let Ok(stated) = serde_json::from_str::<&RawValue>(text) else {
                return;
            };
            let opening = outgoing(
                Some("1"),
                "initialize",
                Declaring {
                    capabilities: stated,
                },
            );
            let opened = session(Session::opened_by(opening.as_bytes()).unwrap()).unwrap();
            assert_eq!(opened.capabilities, capability::declared(Some(stated)));
        }

        #[derive(serde::Serialize)]
        struct Declaring<'a> {
            capabilities: &'a RawValue,
        }

        /// Whatever a skill sends reaches the client as one line, with nothing added to the message.
        pub fn from_a_skill(text: &str) {
            use ClientCall::{Elicitation, Log, Progress, Questions, Roots, Sampling};
            for call in [Progress, Log, Sampling, Elicitation, Roots, Questions] {
                match call.notice(|| text.into()) {
                    Some(Ok(Notice::Progress(progress))) => is_sent_whole(progress),
                    Some(Ok(Notice::Log(log))) => is_sent_whole(log),
                    Some(Err(_)) => {}
                    None => call
                        .questions(text)
                        .iter()
                        .flatten()
                        .for_each(|it| ask(it.1)),
                }
            }
        }

        fn ask(question: &Question) {
            capability::check_answer(question.method, &question.params).ok();
            if let Ok(needed) = capability::needed_by(question) {
                let declaration = RawValue::from_string(capability::spelt(needed).to_string());
                assert!(capability::declared(Some(&declaration.unwrap())).contains(needed));
                is_sent_whole(&question.params);
            }
        }

        fn is_sent_whole(params: impl serde::Serialize) {
            let line = outgoing(None, "m", &params);
            assert!(!line.contains(['\n', '\r']));
            if let (Ok(sent), Ok(params)) = (line.parse::<Value>(), serde_json::to_value(params)) {
                assert_eq!(
                    sent,
                    json!({"jsonrpc": "2.0", "method": "m", "params": params})
                );
            }
        }
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    mcp::talk::sessions(text);
    mcp::talk::from_a_skill(text);
});
