//! A regular expression that is compiled only when a text could match it.

use regex::bytes::{Regex, RegexBuilder};
use std::sync::OnceLock;

/// Most fields of a trail are this short, and their bytes alone rule most needles out.
const SHORT_BYTES: usize = 48;

/// Compiling every rule takes far longer than a hook may, and most texts need only a few.
pub(super) struct Pattern {
    /// Lowercase literals separated by `|`, one of which is in every match.
    needles: &'static str,
    split_needles: OnceLock<Vec<(u64, &'static str)>>,
    source: &'static str,
    compiled: OnceLock<Regex>,
}

impl Pattern {
    pub const fn new(needles: &'static str, source: &'static str) -> Self {
        Self { needles, split_needles: OnceLock::new(), source, compiled: OnceLock::new() }
    }

    /// The expression, unless the text, given in lowercase, cannot match it.
    pub fn for_text(&self, lowercase: &str) -> Option<&Regex> {
        let needles = self
            .split_needles
            .get_or_init(|| self.needles.split('|').map(|needle| (byte_set(needle), needle)).collect());
        let present = if lowercase.len() <= SHORT_BYTES { byte_set(lowercase) } else { u64::MAX };
        needles
            .iter()
            .any(|(bytes, needle)| bytes & !present == 0 && lowercase.contains(needle))
            .then(|| self.regex())
    }

    /// Whether a lowercase text matches.
    pub fn is_match(&self, lowercase: &str) -> bool {
        self.for_text(lowercase).is_some_and(|regex| regex.is_match(lowercase.as_bytes()))
    }

    /// Classes are ASCII, which compiles many times faster.
    pub fn regex(&self) -> &Regex {
        self.compiled
            .get_or_init(|| RegexBuilder::new(self.source).unicode(false).build().expect("a valid pattern"))
    }
}

fn byte_set(text: &str) -> u64 {
    text.bytes().fold(0, |set, byte| set | 1 << (byte % 64))
}
