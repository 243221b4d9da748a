//! Finds where JSON values start and end, without decoding them.
//!
//! Requests are mostly long strings that Messor only hashes or splices, and edits must leave every
//! other byte as it was. A decoding parser gives neither the positions nor the speed.

use crate::{Error, Result};
use std::fmt::Display;
use std::ops::Range;
use wide::u8x16;

/// The deepest nesting that is read.
pub const MAX_DEPTH: usize = 256;

/// A range of bytes in a document.
pub type Span = Range<usize>;

/// A position in a JSON document. It checks structure, and leaves scalars to whoever decodes them.
#[derive(Clone)]
pub struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
    depth: usize,
}

impl<'a> Cursor<'a> {
    /// Starts reading `bytes` at an offset.
    pub fn new(bytes: &'a [u8], at: usize) -> Self {
        Self { bytes, at, depth: 0 }
    }

    /// The next byte that is not white space, or 0 at the end.
    #[inline]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.bytes.get(self.at).copied().unwrap_or(0) {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return byte,
            }
        }
    }

    /// Fails unless only white space is left.
    pub fn end(&mut self) -> Result<()> {
        self.peek();
        if self.at == self.bytes.len() { Ok(()) } else { Err(self.unexpected("the end")) }
    }

    /// Passes over one value of any kind.
    #[inline]
    pub fn value(&mut self) -> Result<Span> {
        if self.peek() == b'"' { self.string() } else { self.unquoted_value() }
    }

    fn unquoted_value(&mut self) -> Result<Span> {
        match self.peek() {
            b'{' => self.object(|cursor, _| cursor.value().map(drop)),
            b'[' => self.array(|cursor| cursor.value().map(drop)),
            b'-' | b'0'..=b'9' | b't' | b'f' | b'n' => {
                let start = self.at;
                let is_scalar =
                    |byte: &&u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
                self.at += self.bytes[start..].iter().take_while(is_scalar).count();
                Ok(start..self.at)
            }
            _ => Err(self.unexpected("a value")),
        }
    }

    /// Passes over one value and returns its bytes, without the quotes if it is a string.
    pub fn raw(&mut self) -> Result<&'a [u8]> {
        let raw = &self.bytes[self.value()?];
        Ok(if raw[0] == b'"' { &raw[1..raw.len() - 1] } else { raw })
    }

    /// Reads an object. `field` gets each raw key and must pass over its value.
    pub fn object(&mut self, mut field: impl FnMut(&mut Self, &'a [u8]) -> Result<()>) -> Result<Span> {
        self.container(b'{', b'}', |cursor| {
            if cursor.peek() != b'"' {
                return Err(cursor.unexpected("a key"));
            }
            let key = cursor.string()?;
            cursor.expect(b':')?;
            field(cursor, &cursor.bytes[key.start + 1..key.end - 1])
        })
    }

    /// Reads an array. `item` must pass over one value.
    pub fn array(&mut self, item: impl FnMut(&mut Self) -> Result<()>) -> Result<Span> {
        self.container(b'[', b']', item)
    }

    fn container(
        &mut self,
        open: u8,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<Span> {
        self.expect(open)?;
        let start = self.at - 1;
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(Error::Input(format!("JSON is nested more than {MAX_DEPTH} levels deep")));
        }
        if self.peek() != close {
            item(self)?;
            while self.peek() == b',' {
                self.at += 1;
                item(self)?;
            }
        }
        self.expect(close)?;
        self.depth -= 1;
        Ok(start..self.at)
    }

    #[inline]
    fn string(&mut self) -> Result<Span> {
        let start = self.at;
        let mut quote = start;
        loop {
            quote = self.next_likely_end(quote + 1).ok_or_else(|| self.unexpected("a closing quote"))?;
            let is_backslash = |byte: &&u8| **byte == b'\\';
            let backslashes = || self.bytes[..quote].iter().rev().take_while(is_backslash).count();
            if self.bytes[quote - 1] != b'\\' || backslashes() % 2 == 0 {
                self.at = quote + 1;
                return Ok(start..self.at);
            }
        }
    }

    /// The next quote, passing over those behind exactly one backslash. Tool results are JSON
    /// inside JSON, with such a quote every few bytes, so stopping at each would be slow.
    #[inline]
    fn next_likely_end(&self, mut at: usize) -> Option<usize> {
        let (quote, backslash) = (u8x16::splat(b'"'), u8x16::splat(b'\\'));
        while let Some(window) = at.checked_sub(2).and_then(|from| self.bytes.get(from..at + 16)) {
            let lane = |offset: usize| bytemuck::pod_read_unaligned::<u8x16>(&window[offset..offset + 16]);
            let escaped = lane(1).simd_eq(backslash) & !lane(0).simd_eq(backslash);
            let found = (lane(2).simd_eq(quote) & !escaped).to_bitmask();
            if found != 0 {
                return Some(at + found.trailing_zeros() as usize);
            }
            at += 16;
        }
        memchr::memchr(b'"', self.bytes.get(at..)?).map(|offset| at + offset)
    }

    #[inline]
    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.peek() != byte {
            return Err(self.unexpected(format_args!("`{}`", byte as char)));
        }
        self.at += 1;
        Ok(())
    }

    #[cold]
    fn unexpected(&self, wanted: impl Display) -> Error {
        Error::Input(format!("JSON needs {wanted} at byte {}", self.at))
    }
}
