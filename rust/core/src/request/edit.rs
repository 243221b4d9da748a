//! Changes a request by splicing, so that every other byte stays as the caller wrote it.

use super::Request;
use crate::json::Span;

/// Changes to make to one request, all at once.
pub struct Edits<'a> {
    request: &'a Request,
    splices: Vec<(Span, Vec<u8>)>,
    has_fields: bool,
}

impl<'a> Edits<'a> {
    /// Starts with no changes.
    pub fn new(request: &'a Request) -> Self {
        Self { request, splices: Vec::new(), has_fields: !request.fields.is_empty() }
    }

    /// Sets a top-level field to a raw JSON value. Nothing inside its old value may be edited too.
    pub fn set_field(&mut self, name: &str, value: &[u8]) {
        let Request { body, fields, .. } = self.request;
        if let Some(field) = fields.iter().find(|field| field.name == name) {
            return self.splices.push((field.value.clone(), value.to_vec()));
        }
        let end = fields.last().map_or(body.trim_ascii_end().len() - 1, |last| last.value.end);
        let opening: &[u8] = if std::mem::replace(&mut self.has_fields, true) { b",\"" } else { b"\"" };
        self.insert(end, &[opening, name.as_bytes(), b"\":", value]);
    }

    /// Adds a `"key":value` member to a block. A bare string becomes a block of `text_type`.
    pub fn mark(&mut self, block: usize, member: &[u8], text_type: &str) {
        let span = self.request.blocks[block].span.clone();
        if self.request.body[span.start] == b'"' {
            self.insert(span.start, &[b"[{\"type\":\"", text_type.as_bytes(), b"\",\"text\":"]);
            self.insert(span.end, &[b",", member, b"}]"]);
        } else {
            self.insert(span.end - 1, &[b",", member]);
        }
    }

    /// Adds text to the end of a JSON string.
    pub fn append_text(&mut self, string: &Span, text: &str) {
        let quoted = serde_json::Value::from(text).to_string();
        self.insert(string.end - 1, &[&quoted.as_bytes()[1..quoted.len() - 1]]);
    }

    /// The changed body in pieces, so that it is copied only once, to where it is needed.
    pub fn pieces(&mut self) -> Vec<&[u8]> {
        let body = &self.request.body;
        self.splices.sort_by_key(|(span, _)| span.start);
        let mut pieces = Vec::with_capacity(self.splices.len() * 2 + 1);
        let mut copied = 0;
        for (span, replacement) in &self.splices {
            pieces.extend([&body[copied..span.start.max(copied)], replacement]);
            copied = span.end.max(copied);
        }
        pieces.push(&body[copied..]);
        pieces
    }

    fn insert(&mut self, at: usize, pieces: &[&[u8]]) {
        self.splices.push((at..at, pieces.concat()));
    }
}

pub(super) fn object<'a>(members: impl Iterator<Item = (&'a str, &'a [u8])>) -> Vec<u8> {
    let mut object = vec![b'{'];
    for (name, value) in members {
        let separator: &[u8] = if object.len() > 1 { b",\"" } else { b"\"" };
        [separator, name.as_bytes(), b"\":", value].iter().for_each(|piece| object.extend_from_slice(piece));
    }
    object.push(b'}');
    object
}
