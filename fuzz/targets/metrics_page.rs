//! An agent's metrics: any page gives a finite number or none, and no label hides one.
#![no_main]

#[path = "../../host/router/src/agents/exposition.rs"]
mod exposition;

use libfuzzer_sys::fuzz_target;

fuzz_target!(|text: &str| {
    assert!(exposition::sample(text, "cpu_percent").is_none_or(f64::is_finite));
    let escaped = text
        .replace('\\', "\\\\")
        .replace('"', "\\\"")
        .replace('\n', "\\n");
    let page = format!(
        "# HELP a_cpu_percent {escaped}\nother{{a=\"{escaped}\"}} 1\na_cpu_percent{{a=\"{escaped}\"}} 2.5 7\n"
    );
    assert_eq!(exposition::sample(&page, "cpu_percent"), Some(2.5));
});
