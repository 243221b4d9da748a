//! Words that carry no cause, and words that mean the same.

use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::LazyLock;

const FILLER: &str = "a an the is are was were be been being can could has have had do does did to of in on at by for from with \
    while when during as it its this that there and or but due because please you your we any some following above \
    below one more error errors err exception fatal occurred encountered failure failures problem problems \
    unexpected unknown internal something went wrong command process task job step build run running execute \
    execution exit exited returned code status non-zero nonzero null none true false named called s t";

/// Each entry's first word stands for the rest.
const SYNONYMS: [&str; 9] = [
    "not no cannot can't couldn't unable failed fail fails failing doesn't isn't didn't",
    "found find exist exists such locate located",
    "missing absent",
    "denied forbidden",
    "timeout timed-out timed",
    "connect connection connecting",
    "directory folder dir",
    "invalid illegal malformed bad",
    "open opening",
];

static FILLER_SET: LazyLock<FxHashSet<&str>> = LazyLock::new(|| FILLER.split_ascii_whitespace().collect());
static MEANINGS: LazyLock<FxHashMap<&str, &str>> = LazyLock::new(|| {
    let pairs = |group: &'static str| {
        group.split(' ').map(move |word| (word, group.split(' ').next().unwrap_or(word)))
    };
    SYNONYMS.into_iter().flat_map(pairs).collect()
});

/// Whether a list that is separated by spaces holds the word.
pub(super) fn listed(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == word)
}

/// Where a phrase first stands in a line.
pub(super) fn find(line: &str, phrase: &str) -> Option<usize> {
    places(line, phrase).next()
}

/// What follows the last place where a phrase stands in a line.
pub(super) fn after_last<'a>(line: &'a str, phrase: &str) -> Option<&'a str> {
    places(line, phrase).next_back().map(|at| &line[at + phrase.len()..])
}

/// On a text as short as a line, `str::find` takes longer to prepare than this takes to search.
fn places(line: &str, phrase: &str) -> impl DoubleEndedIterator<Item = usize> {
    let (line, phrase) = (line.as_bytes(), phrase.as_bytes());
    let last = phrase.len() - 1;
    memchr::memchr_iter(phrase[0], line)
        .filter(move |&at| line.get(at + last) == Some(&phrase[last]) && line[at..].starts_with(phrase))
}

/// Whether a lowercase word could be in any error message.
pub(super) fn is_filler(word: &str) -> bool {
    FILLER_SET.contains(word)
}

/// Whether a word is one of the stock words of error messages, which have synonyms.
pub(super) fn is_stock(word: &str) -> bool {
    MEANINGS.contains_key(word)
}

/// The word that stands for this one and its synonyms.
pub(super) fn meaning(word: &str) -> &str {
    MEANINGS.get(word).copied().unwrap_or(word)
}
