//! Indexes a JSON record in one pass, so that any field can be looked up without decoding the others.
//!
//! Log formats drift, so a field that is missing or has another type reads as empty.

use crate::Result;
use crate::json::Cursor;
use std::borrow::Cow;

/// Bulky restatements of what a log says elsewhere.
const UNREAD: [&[u8]; 3] = [b"toolUseResult", b"normalizedMessages", b"snapshot"];

/// A value, followed on the tape by everything inside it.
pub struct Entry<'a> {
    key: &'a [u8],
    json: &'a [u8],
    entries: usize,
}

/// A value on a tape, or none.
#[derive(Clone, Copy, Default)]
pub struct Node<'a>(&'a [Entry<'a>]);

pub fn index(record: &[u8]) -> Result<Vec<Entry<'_>>> {
    let (mut cursor, mut tape) = (Cursor::new(record, 0), Vec::with_capacity(64));
    push(&mut cursor, record, b"", &mut tape)?;
    cursor.end().map(|()| tape)
}

#[inline]
fn push<'a>(
    cursor: &mut Cursor<'a>,
    record: &'a [u8],
    key: &'a [u8],
    tape: &mut Vec<Entry<'a>>,
) -> Result<()> {
    if matches!(cursor.peek(), b'{' | b'[') && !UNREAD.contains(&key) {
        return push_container(cursor, record, key, tape);
    }
    tape.push(Entry { key, json: &record[cursor.value()?], entries: 1 });
    Ok(())
}

fn push_container<'a>(
    cursor: &mut Cursor<'a>,
    record: &'a [u8],
    key: &'a [u8],
    tape: &mut Vec<Entry<'a>>,
) -> Result<()> {
    let at = tape.len();
    tape.push(Entry { key, json: b"", entries: 1 });
    let span = match cursor.peek() {
        b'{' => cursor.object(|cursor, key| push(cursor, record, key, tape)),
        _ => cursor.array(|cursor| push(cursor, record, b"", tape)),
    }?;
    tape[at] = Entry { key, json: &record[span], entries: tape.len() - at };
    Ok(())
}

impl<'a> Node<'a> {
    pub fn root(tape: &'a [Entry<'a>]) -> Self {
        Self(tape)
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let mut rest = self.0.get(1..).unwrap_or_default();
        std::iter::from_fn(move || rest.split_off(..rest.first()?.entries).map(Self))
    }

    /// Inlined, a key is a constant and is compared as a few whole words.
    #[inline(always)]
    pub fn get(self, key: &str) -> Self {
        let mut at = 1;
        while let Some(child) = self.0.get(at) {
            if child.key == key.as_bytes() {
                return Self(&self.0[at..at + child.entries]);
            }
            at += child.entries;
        }
        Self::default()
    }

    pub fn or(self, other: Self) -> Self {
        if self.exists() { self } else { other }
    }

    pub fn key(self) -> &'a [u8] {
        self.0.first().map_or(b"", |entry| entry.key)
    }

    pub fn json(self) -> &'a [u8] {
        self.0.first().map_or(b"", |entry| entry.json)
    }

    pub fn exists(self) -> bool {
        !matches!(self.json(), b"" | b"null")
    }

    pub fn is_object(self) -> bool {
        self.json().starts_with(b"{")
    }

    pub fn is_string(self) -> bool {
        self.json().starts_with(b"\"")
    }

    pub fn is_true(self) -> bool {
        self.json() == b"true"
    }

    /// A string's bytes, with its escapes as they are.
    #[inline]
    pub fn raw(self) -> &'a [u8] {
        if self.is_string() { &self.json()[1..self.json().len() - 1] } else { b"" }
    }

    pub fn text(self) -> Cow<'a, str> {
        let decoded = self.raw().contains(&b'\\').then(|| serde_json::from_slice(self.json()).ok()).flatten();
        decoded.map_or_else(|| String::from_utf8_lossy(self.raw()), Cow::Owned)
    }

    /// A number of tokens, which another tool may have written as `1200.0` or `"1200"`.
    ///
    /// The limit keeps any sum of them from overflowing.
    pub fn count(self) -> i64 {
        let digits = if self.is_string() { self.raw() } else { self.json() };
        let count = str::from_utf8(digits).ok().and_then(|digits| digits.parse::<f64>().ok());
        count.map(|count| count as i64).filter(|count| (0..1 << 40).contains(count)).unwrap_or(0)
    }

    /// Seconds since the epoch.
    pub fn moment(self) -> Option<i64> {
        Some(str::from_utf8(self.raw()).ok()?.parse::<jiff::Timestamp>().ok()?.as_second())
    }

    /// The strings of a message's content, which is a string, a block or a list of blocks.
    pub fn strings(self) -> impl Iterator<Item = Self> {
        let blocks = self.children().filter(move |_| !self.is_object());
        blocks.chain([self]).map(|block| block.get("text").or(block)).filter(|text| text.is_string())
    }
}
