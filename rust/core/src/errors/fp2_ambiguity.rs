//! Tells which `fp2` keys are shared by different errors, and so must not be answered.

use super::fp2::MAX_TEXT_CHARS;
use super::vocabulary::{is_filler, listed};

/// Words after which a mask stands for the very thing that is missing.
const NAMING_WORDS: &str = "module named package class import crate symbol find resolve load for to from";
const MISSING_WORDS: &str = "no missing find found resolve resolved unresolved undefined exist load";
const CONNECTION_WORDS: &str = "connect connection dial listen bind econnrefused eaddrinuse";
const MIN_TELLING_WORDS: usize = 2;

/// Whether a text from [`normalize`](super::fp2::normalize) no longer says which error it was.
///
/// That is so when it was cut short, when next to nothing is left, or when a mask took the place of
/// a missing module, a port or an error code. It errs towards `true`, which costs the client only
/// a text search.
pub fn has_lost_identity(normalized: &str) -> bool {
    let words: Vec<&str> = normalized
        .split(|c: char| c.is_whitespace() || "'\"`‘’()[],;".contains(c))
        .map(|word| word.trim_matches([':', '.']))
        .filter(|word| !word.is_empty())
        .collect();
    let says = |list| words.iter().any(|word| listed(list, word));
    let is_masked_name =
        |word: &str| word.contains("<id>") || word.contains("<path>") && !word.contains(":<n>");
    let any_pair = |fits: &dyn Fn(&str, &str) -> bool| words.windows(2).any(|pair| fits(pair[0], pair[1]));

    let telling = words
        .iter()
        .filter(|word| !word.contains('<') && word.contains(char::is_alphabetic) && !is_filler(word));
    let has_errno_name =
        words.len() == 2 && words[0] == "code" && words[1].starts_with('e') && !words[1].contains('<');
    let lost_name = says(MISSING_WORDS)
        && any_pair(&|left, right| {
            listed(NAMING_WORDS, left) && is_masked_name(right)
                || is_masked_name(left) && listed("no not does", right)
        });
    let lost_port =
        says(CONNECTION_WORDS) && words.iter().any(|word| word.contains("<ip>") || word.contains(":<n>"));
    let lost_code = words
        .iter()
        .any(|word| word.strip_suffix("-<n>").is_some_and(|vendor| vendor.len() <= 4))
        || any_pair(&|left, right| right == "<n>" && listed("port code error errno sqlstate status", left));

    normalized.chars().count() >= MAX_TEXT_CHARS
        || telling.count() < MIN_TELLING_WORDS && !has_errno_name
        || normalized.ends_with("cannot find symbol")
        || normalized.contains("error: <path>")
        || lost_name
        || lost_port
        || lost_code
}
