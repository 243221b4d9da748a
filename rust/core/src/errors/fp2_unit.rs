//! Character classes as Python's `re` defines them, which is what the `fp2` key depends on.

use regex::Regex;
use std::sync::LazyLock;
use unicode_normalization::char::is_combining_mark;

/// The standard library cannot tell decimal digits from other numerals.
static DECIMAL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\d").expect("a valid pattern"));

const ASCII_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

/// One code point: a `u8` in ASCII text, which nearly every log line is, and else a `char`.
pub(super) trait Unit: Copy + From<u8> {
    /// The ASCII value, or a byte outside ASCII.
    fn byte(self) -> u8;
    fn is_word(self) -> bool;
    fn is_digit(self) -> bool;
    fn is_space(self) -> bool;
}

impl Unit for u8 {
    #[inline]
    fn byte(self) -> u8 {
        self
    }

    #[inline]
    fn is_word(self) -> bool {
        ASCII_WORD[usize::from(self)]
    }

    #[inline]
    fn is_digit(self) -> bool {
        self.is_ascii_digit()
    }

    #[inline]
    fn is_space(self) -> bool {
        matches!(self, b'\t'..=b'\r' | 0x1c..=b' ')
    }
}

impl Unit for char {
    fn byte(self) -> u8 {
        if self.is_ascii() { self as u8 } else { u8::MAX }
    }

    fn is_word(self) -> bool {
        if self.is_ascii() {
            return self.byte().is_word();
        }
        // Rust counts vowel signs and enclosed letters as alphabetic; Python does not.
        let enclosed = matches!(self, '\u{24b6}'..='\u{24e9}' | '\u{1f130}'..='\u{1f189}');
        self.is_alphanumeric() && !enclosed && !is_combining_mark(self)
    }

    fn is_digit(self) -> bool {
        self.is_ascii_digit() || self.is_numeric() && DECIMAL.is_match(self.encode_utf8(&mut [0; 4]))
    }

    fn is_space(self) -> bool {
        self.byte().is_space() || self.is_whitespace()
    }
}
