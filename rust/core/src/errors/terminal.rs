//! Takes a terminal's colours, titles and overwritten text off a line.

use std::borrow::Cow;

/// Longer lines are data, and their start says all that there is to say.
const MAX_LINE_BYTES: usize = 2000;

/// What a terminal would show of a line.
pub(super) fn visible(raw: &str) -> Cow<'_, str> {
    let mut line = raw.trim_ascii_end();
    if let Some(overwritten) = memchr::memrchr(b'\r', line.as_bytes()) {
        line = &line[overwritten + 1..];
    }
    line = &line[..line.floor_char_boundary(MAX_LINE_BYTES)];
    if memchr::memchr(0x1b, line.as_bytes()).is_none() {
        return Cow::Borrowed(line);
    }
    let mut shown = String::with_capacity(line.len());
    while let Some(escape) = line.bytes().position(|byte| byte == 0x1b) {
        shown.push_str(&line[..escape]);
        line = &line[escape + 1..];
        let length = match line.as_bytes() {
            [b'[', rest @ ..] => {
                rest.iter().position(|byte| (b'@'..=b'~').contains(byte)).map_or(line.len(), |at| at + 2)
            }
            [b']', rest @ ..] => {
                rest.iter().position(|byte| matches!(byte, 0x07 | b'\\')).map_or(line.len(), |at| at + 2)
            }
            [b'(', b'B', ..] => 2,
            _ => 0,
        };
        line = &line[length..];
    }
    shown.push_str(line);
    shown.truncate(shown.trim_ascii_end().len());
    Cow::Owned(shown)
}
