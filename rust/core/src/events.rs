//! Splits a stream of server-sent events, in whatever chunks it comes.

use std::borrow::Cow;

/// A longer event is handed on in pieces.
const MAX_EVENT_BYTES: usize = 64 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Holds the start of an event until its end has come.
#[derive(Default)]
pub struct Splitter {
    partial: Vec<u8>,
}

impl Splitter {
    /// Hands over each event that `chunk` completes, as it was sent.
    pub fn feed(&mut self, chunk: &[u8], mut take: impl FnMut(&[u8])) {
        // An event's end may have begun in the last two bytes.
        let (mut start, mut from) = (0, self.partial.len().saturating_sub(2));
        self.partial.extend_from_slice(chunk);
        while let Some(end) = event_end(&self.partial, from) {
            take(&self.partial[start..end]);
            (start, from) = (end, end);
        }
        self.partial.drain(..start);
        if self.partial.len() > MAX_EVENT_BYTES {
            take(&self.take_rest());
        }
    }

    /// Gives up the bytes of the event that has not ended.
    pub fn take_rest(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.partial)
    }
}

/// An empty line ends an event. A line ends in CR, LF or CRLF.
fn event_end(bytes: &[u8], from: usize) -> Option<usize> {
    line_ends(&bytes[from..]).map(|offset| from + offset).find_map(|at| match bytes[at..] {
        [b'\n', b'\r', b'\n', ..] => Some(at + 3),
        // After LF and CR, the next byte tells whether an LF belongs to this event.
        [b'\n', b'\n', ..] | [b'\r', b'\r', ..] | [b'\n', b'\r', _, ..] => Some(at + 2),
        _ => None,
    })
}

fn line_ends(bytes: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memchr2_iter(b'\n', b'\r', bytes)
}

/// An event's `data` lines, joined and without white space around them.
pub fn data(event: &[u8]) -> Cow<'_, [u8]> {
    let (event, mut start) = (event.strip_prefix(BYTE_ORDER_MARK).unwrap_or(event), 0);
    let lines =
        line_ends(event).chain([event.len()]).map(|end| &event[std::mem::replace(&mut start, end + 1)..end]);
    let values = lines.filter_map(|line| line.strip_prefix(b"data:")).map(<[u8]>::trim_ascii);
    let mut values = values.filter(|value| !value.is_empty());
    let first = Cow::Borrowed(values.next().unwrap_or_default());
    values.fold(first, |mut joined, value| {
        joined.to_mut().extend([b'\n'].iter().chain(value));
        joined
    })
}
