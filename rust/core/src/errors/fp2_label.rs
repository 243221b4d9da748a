//! Removes the labels that the `fp2` key ignores, such as `TypeError:` and `npm ERR!`.

use super::fp2_unit::Unit;

const MAX_LABELS: usize = 4;
const CLASS_ENDINGS: [&str; 4] = ["Error", "Exception", "Warning", "Failure"];
const SEVERITIES: [&str; 18] = [
    "error",
    "Error",
    "ERROR",
    "fatal",
    "Fatal",
    "FATAL",
    "warning",
    "Warning",
    "WARNING",
    "panic",
    "Panic",
    "PANIC",
    "exception",
    "Exception",
    "EXCEPTION",
    "Err",
    "ERR",
    "Caused by",
];

/// Trims the text and drops its leading labels.
pub(super) fn strip_labels(text: &str) -> &str {
    let mut text = text.trim_matches(char::is_space);
    for _ in 0..MAX_LABELS {
        let headed = || after_head(text.strip_prefix("Uncaught").and_then(after_space).unwrap_or(text));
        let Some(rest) = after_npm(text).or_else(headed) else { break };
        text = rest;
    }
    text
}

fn after_space(text: &str) -> Option<&str> {
    text.strip_prefix(char::is_space).map(|rest| rest.trim_start_matches(char::is_space))
}

fn after_colon(text: &str) -> Option<&str> {
    after_space(text.trim_start_matches(char::is_space).strip_prefix(':')?)
}

fn after_run(text: &str, min: usize, max: usize, belongs: fn(&u8) -> bool) -> Option<&str> {
    let length = text.bytes().take_while(belongs).count();
    (min..=max).contains(&length).then(|| &text[length..])
}

fn after_npm(text: &str) -> Option<&str> {
    let rest = after_space(text.strip_prefix("npm")?)?;
    after_space(rest.strip_prefix("ERR!").or_else(|| rest.strip_prefix("error"))?)
}

fn after_head(text: &str) -> Option<&str> {
    after_class(text).or_else(|| after_severity(text)).or_else(|| after_tool_code(text))
}

fn after_class(text: &str) -> Option<&str> {
    let rest = after_run(text, 1, usize::MAX, |byte| byte.is_word() || matches!(byte, b'$' | b'.'))?;
    let message = after_colon(rest)?;
    let mut parts = text[..text.len() - rest.len()].rsplit('.');
    let class = parts.next()?.strip_prefix(|first: char| first.is_ascii_uppercase())?;
    let qualified =
        parts.all(|part| part.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_'));
    (qualified && CLASS_ENDINGS.iter().any(|ending| class.ends_with(ending))).then_some(message)
}

fn after_severity(text: &str) -> Option<&str> {
    SEVERITIES.iter().filter_map(|severity| text.strip_prefix(severity)).find_map(|rest| {
        match rest.strip_prefix('[') {
            Some(code) => {
                after_colon(after_run(code, 1, usize::MAX, |byte| byte.is_word())?.strip_prefix(']')?)
            }
            None => after_colon(rest),
        }
    })
}

fn after_tool_code(text: &str) -> Option<&str> {
    let code = after_space(text.strip_prefix("error").or_else(|| text.strip_prefix("warning"))?)?;
    after_colon(after_run(after_run(code, 1, 5, u8::is_ascii_uppercase)?, 2, 5, u8::is_ascii_digit)?)
}
