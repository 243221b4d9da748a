//! Gathers an error's message from its lines, and unwraps it down to the root cause.

use super::line::Line;
use super::shapes::split_exception;
use super::terminal::visible;
use super::vocabulary::{after_last, find};

const MAX_CONTINUATION_LINES: usize = 3;
/// Java stack traces run long, but not longer than this between two causes.
const MAX_TRACE_LINES: usize = 2000;
/// Lines of an exception's own message that may stand between it and its frames.
const MAX_LOOSE_LINES: usize = 2;
const MAX_WRAPPERS: usize = 8;
/// Lines on which a compiler finishes a message that names nothing by itself.
const DETAILS: [&str; 5] =
    ["symbol:", "location:", "bad class file:", "class file has wrong", "class file for"];
/// What a tool puts around another's message: how it starts, and what the inner message follows.
const WRAPPERS: [(&str, &str); 6] = [
    ("Failed to execute goal ", ": "),
    ("Execution ", " failed: "),
    ("A required class was missing while executing ", ": "),
    ("Error response from daemon", ": "),
    ("docker", ": "),
    ("failed to solve", ": "),
];

/// An error's message with nothing around it.
pub(super) struct Message {
    /// The lines that it came from, without colours.
    pub text: String,
    /// The innermost exception class or compiler code.
    pub error_type: Option<String>,
    pub body: String,
}

impl Message {
    /// Reads the message that starts on the first line of `rest`.
    pub fn read(rest: &str, ends_traceback: bool) -> Self {
        let mut lines = rest.split('\n').map(visible);
        let mut text = lines.next().unwrap_or_default().trim().to_owned();
        let first = Line::parse(&text);
        let (mut error_type, mut body) = (first.code, first.body);
        for depth in 0..MAX_WRAPPERS {
            // A dotted name is a class even in a line that was copied out of its traceback.
            let is_dotted =
                body.split(' ').next().is_some_and(|word| word.contains('.') && word.ends_with(':'));
            if let Some((class, inner)) = split_exception(body, depth == 0 && (ends_traceback || is_dotted)) {
                (error_type, body) = (Some(class), inner);
            } else if let Some(inner) = unwrap(body) {
                body = Line::parse(inner).body;
            } else {
                break;
            }
        }
        let has_class = error_type.is_some();
        let error_type = error_type.filter(|&name| name != "Error" && name != "Exception").map(str::to_owned);
        let mut body = without_advice(body).to_owned();

        let awaits_message = body.is_empty() && has_class && text.ends_with(':');
        let is_wrapped = body.starts_with("By not providing") || is_validation_heading(&body);
        // javac quotes the source, and points at it, before it names the symbol.
        let quotes_source = body == "cannot find symbol"
            && lines.clone().nth(1).is_some_and(|pointer| Line::parse(&pointer).body == "^");
        let lines = lines.skip(if quotes_source { 2 } else { 0 });
        for (index, next) in lines.take(MAX_CONTINUATION_LINES).enumerate() {
            let line = Line::parse(&next);
            let completes = index == 0 && (awaits_message || is_wrapped) && !line.is_frame();
            if !completes && !DETAILS.iter().any(|start| line.body.starts_with(start)) {
                break;
            }
            body = format!("{body} {}", line.body);
            text = format!("{text}\n{next}");
        }
        Self { text, error_type, body }
    }
}

/// pydantic names the field on the next line.
fn is_validation_heading(body: &str) -> bool {
    let rest = body.trim_start_matches(|c: char| c.is_ascii_digit());
    rest.starts_with(" validation error for ") || rest.starts_with(" validation errors for ")
}

fn unwrap(body: &str) -> Option<&str> {
    let known = WRAPPERS.iter().find_map(|(start, separator)| {
        let rest = body.strip_prefix(start)?;
        rest.split_once(separator)
            .or_else(|| rest.strip_suffix(separator.trim_end()).map(|wrapper| (wrapper, "")))
    });
    known.map(|(_, inner)| inner).or_else(|| after_last(body, "nested exception is "))
}

/// Cuts off pointers and guesses, which come and go with a tool's version and settings.
fn without_advice(body: &str) -> &str {
    let advice = ["-> [Help", " @ ", "Did you mean", "; did you mean", "; to add", " (imported by ", " [-W"];
    &body[..advice.iter().filter_map(|start| find(body, start)).min().unwrap_or(body.len())]
}

/// The causes listed under the error that starts `rest`, outermost first, as (lines down, bytes down).
pub(super) fn causes(rest: &str) -> Vec<(usize, usize)> {
    let (mut found, mut offset, mut loose_lines, mut seen_frame) = (Vec::new(), 0, 0, false);
    if !rest.contains('\n') {
        return found;
    }
    let mut announces_cause = false;
    for (index, raw) in rest.split('\n').take(MAX_TRACE_LINES).enumerate() {
        let text = visible(raw);
        let line = Line::parse(&text);
        let prefix = text.trim_end().strip_suffix(line.body).unwrap_or_default();
        // Cargo gives the words a line of their own.
        let is_announced = std::mem::replace(&mut announces_cause, line.body == "Caused by:");
        if is_announced || index > 0 && (prefix.contains("Caused by: ") || prefix.contains("[cause]: ")) {
            found.push((index, offset));
            (loose_lines, seen_frame) = (0, false);
        } else if line.is_frame() {
            seen_frame = true;
        } else if index > 0 && !announces_cause {
            loose_lines += 1;
            if seen_frame || loose_lines > MAX_LOOSE_LINES || split_exception(line.body, false).is_some() {
                break;
            }
        }
        offset += raw.len() + 1;
    }
    found
}
