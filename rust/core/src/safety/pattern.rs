//! Regular expressions that are compiled only when a text could match them.
//!
//! Compiling every rule takes far longer than a hook may, and most texts need only a few.

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::{Regex, RegexBuilder};
use std::sync::OnceLock;

pub(super) struct Pattern {
    /// Literals separated by `|`, one of which is in every match, in any letter case.
    needles: &'static str,
    source: &'static str,
    compiled: OnceLock<Regex>,
}

impl Pattern {
    pub const fn new(needles: &'static str, source: &'static str) -> Self {
        Self { needles, source, compiled: OnceLock::new() }
    }

    pub fn is_match(&self, text: &str) -> bool {
        self.regex().is_match(text.as_bytes())
    }

    /// Classes are ASCII, which compiles many times faster.
    pub fn regex(&self) -> &Regex {
        self.compiled
            .get_or_init(|| RegexBuilder::new(self.source).unicode(false).build().expect("a valid pattern"))
    }
}

/// Finds, in one pass over a text, which rules of a list could match it.
pub(super) struct Sieve<Rule: 'static> {
    rules: Vec<&'static Rule>,
    needles: AhoCorasick,
    /// For each needle, the place of its rule.
    owners: Vec<usize>,
}

impl<Rule> Sieve<Rule> {
    pub fn new(rules: impl IntoIterator<Item = &'static Rule>, pattern: fn(&Rule) -> &Pattern) -> Self {
        let rules = Vec::from_iter(rules);
        assert!(rules.len() <= u64::BITS as usize, "each rule needs a bit");
        let needles_of =
            |place: usize| pattern(rules[place]).needles.split('|').map(move |needle| (place, needle));
        let (owners, needles): (Vec<_>, Vec<_>) = (0..rules.len()).flat_map(needles_of).unzip();
        // A DFA would search twice as fast, but takes a millisecond of a hook's time to build.
        let needles = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .build(needles)
            .expect("a few hundred short needles");
        Self { rules, needles, owners }
    }

    /// The rules that could match any of the texts, in the list's order.
    pub fn candidates<'a>(
        &self,
        texts: impl IntoIterator<Item = &'a str>,
    ) -> impl Iterator<Item = &'static Rule> {
        let found = texts.into_iter().flat_map(|text| self.needles.find_overlapping_iter(text));
        let mut places = found.fold(0u64, |places, needle| places | 1 << self.owners[needle.pattern()]);
        std::iter::from_fn(move || {
            let rule = self.rules.get(places.trailing_zeros() as usize)?;
            places &= places - 1;
            Some(*rule)
        })
    }
}
