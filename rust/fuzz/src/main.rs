//! Feeds libFuzzer's inputs to the check that `FUZZ_TARGET` names. `make fuzz` runs them all.
//!
//! A check panics when a parser does, or when it breaks a promise. They share one program, because
//! linking one for each would take longer than running them.
#![cfg_attr(feature = "engine", no_main)]

mod events;
mod files;
mod json;
mod mutate;
mod request;
mod text;

use std::sync::LazyLock;

type Check = fn(&[u8]);

/// Each has its first inputs in the folder of its name under `seeds`.
const TARGETS: [(&str, Check); 12] = [
    ("audit", files::audit),
    ("code", files::code),
    ("errors", text::errors),
    ("events", events::split_anywhere),
    ("fp2", text::fp2),
    ("json", json::agrees_with_serde),
    ("phrasing", text::phrasing),
    ("prompt_cache", request::prompt_cache),
    ("redact", text::redaction),
    ("request", request::scan_and_edit),
    ("settings", files::settings),
    ("trail", text::trail),
];

static CHECK: LazyLock<Check> = LazyLock::new(|| {
    let wanted = std::env::var("FUZZ_TARGET").unwrap_or_default();
    let found = TARGETS.iter().find(|(name, _)| *name == wanted);
    found.unwrap_or_else(|| panic!("FUZZ_TARGET must be one of {:?}", TARGETS.map(|(name, _)| name))).1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| CHECK(input));

libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let changed = seed.is_multiple_of(2).then(|| mutate::json_value(&buffer[..size], seed)).flatten();
    match changed.filter(|changed| changed.len() <= max_size) {
        Some(changed) => {
            buffer[..changed.len()].copy_from_slice(&changed);
            changed.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(buffer, size, max_size),
    }
});

#[cfg(not(feature = "engine"))]
fn main() {
    eprintln!("This build has no fuzzer in it. Run `make fuzz`.");
}
