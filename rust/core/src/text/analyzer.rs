//! Turns text into terms.

use std::ops::Range;

use rust_stemmers::{Algorithm, Stemmer};
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Term, TermKind, identifiers, words};

const STOP_WORDS: &str = "a about above after again all also am an and any anything are as at be because \
    been before being below between both but by can could d did do does doing don down during each either \
    else etc few for from further had has have having he her here hers him his how i if in into is it its \
    itself just ll m may me might mine more most much must my myself no nor not of off on once only onto or \
    other our ours out over own re s same shall she should so some something such t than that the their \
    theirs them then there these they this those through to too under until up upon us ve very via was we \
    were what when where whether which while who whom whose why will with within without would you your yours";
const PARTICLES: [&str; 5] = ["on", "off", "up", "down", "out"];
const MAX_REMEMBERED_TERMS: usize = 1 << 19;
/// Anything longer is encoded data, on which the stemmer takes quadratic time.
const MAX_STEMMED_BYTES: usize = 64;

/// Which terms are made besides stems. Documents and their queries need the same options.
#[derive(Clone, Copy, Debug, Default)]
pub struct TermOptions<'a> {
    /// Adds this many leading letters of each stem as a [`TermKind::Prefix`].
    pub prefix_letters: Option<usize>,
    /// One class of synonyms on each line, separated by spaces. A word's last class wins.
    pub synonyms: &'a str,
    /// Adds each identifier that is more than a plain word, in lower case, as a [`TermKind::Exact`].
    pub whole_identifiers: bool,
}

/// What becomes of the stop words `on`, `off`, `up`, `down` and `out`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Particles {
    /// For names and queries, where they tell `turn_on` from `turn_off`.
    Keep,
    /// For prose.
    Drop,
}

/// Extracts terms. It remembers the identifiers it has seen, so reuse one for many texts.
pub struct Analyzer {
    prefix_letters: Option<usize>,
    whole_identifiers: bool,
    stemmer: Stemmer,
    stop_words: FxHashSet<&'static str>,
    synonym_of_stem: FxHashMap<Term, Term>,
    /// From an identifier's hash to its terms in `remembered`.
    seen: FxHashMap<u64, Range<u32>>,
    remembered: Vec<Term>,
    output: Vec<Term>,
}

impl Analyzer {
    /// An analyzer for English text and identifiers. Other languages match by whole words.
    pub fn new(options: TermOptions) -> Self {
        let stemmer = Stemmer::create(Algorithm::English);
        let mut synonym_of_stem = FxHashMap::default();
        for class in options.synonyms.lines() {
            let stems = class.split_whitespace().map(|word| Term::new(TermKind::Stem, &stemmer.stem(word)));
            synonym_of_stem.extend(stems.map(|stem| (stem, Term::new(TermKind::Synonym, class))));
        }
        Self {
            prefix_letters: options.prefix_letters,
            whole_identifiers: options.whole_identifiers,
            stemmer,
            stop_words: STOP_WORDS.split(' ').collect(),
            synonym_of_stem,
            seen: FxHashMap::default(),
            remembered: Vec::new(),
            output: Vec::new(),
        }
    }

    /// The terms of `text` in order, with repeats and without stop words.
    pub fn terms(&mut self, text: &str, particles: Particles) -> &[Term] {
        self.output.clear();
        if self.remembered.len().max(self.seen.len()) > MAX_REMEMBERED_TERMS {
            self.seen.clear();
            self.remembered.clear();
        }
        for identifier in identifiers(text) {
            let key = xxh3_64_with_seed(identifier.as_bytes(), particles as u64);
            let range = self.seen.get(&key).cloned().unwrap_or_else(|| {
                let range = self.remember(identifier, particles);
                self.seen.insert(key, range.clone());
                range
            });
            self.output.extend(&self.remembered[range.start as usize..range.end as usize]);
        }
        &self.output
    }

    fn remember(&mut self, identifier: &str, particles: Particles) -> Range<u32> {
        let start = self.remembered.len() as u32;
        let words = words(identifier);
        let is_plain = words.first().is_none_or(|word| word.len() == identifier.len());
        if self.whole_identifiers && !is_plain && identifier.is_ascii() {
            self.remembered.push(Term::new(TermKind::Exact, &identifier.to_ascii_lowercase()));
        }
        for word in words.iter().map(String::as_str) {
            if self.stop_words.contains(word) && !(particles == Particles::Keep && PARTICLES.contains(&word))
            {
                continue;
            }
            let stem = if word.len() > MAX_STEMMED_BYTES { word.into() } else { self.stemmer.stem(word) };
            let term = Term::new(TermKind::Stem, &stem);
            self.remembered.push(term);
            if let Some(letters) = self.prefix_letters {
                let end = stem.char_indices().nth(letters).map_or(stem.len(), |(at, _)| at);
                self.remembered.push(Term::new(TermKind::Prefix, &stem[..end]));
            }
            self.remembered.extend(self.synonym_of_stem.get(&term));
        }
        start..self.remembered.len() as u32
    }
}
