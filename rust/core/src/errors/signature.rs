//! What identifies an error, and when two errors have one cause.

use super::cues::Cues;
use super::known::{WITH_GENERAL_REMEDY, is_ambiguous, recognize};
use super::message::Message;
use super::normalize::{Role, Token, respell, tokens};
use super::vocabulary::{find, is_filler, is_stock, listed, meaning};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

/// Without a name, fewer words than this could describe many errors.
const MIN_WORDS: usize = 3;
/// An error of more clauses than this is found only whole, and not inside a wrapper.
const MAX_WRAPPED_CLAUSES: usize = 8;
/// Classes that wrap anything, and so tell nothing.
const GENERIC_TYPES: &str = "RuntimeException RuntimeError ExecutionException CompletionException MojoExecutionException \
    MojoFailureException LifecycleExecutionException InvocationTargetException ExceptionInInitializerError OSError";
/// Messages that fit many causes, however many words they have.
const VAGUE_MESSAGES: [&str; 14] = [
    "cannot find symbol",
    "failed to load applicationcontext",
    "invalid syntax",
    "mismatched types",
    "segmentation fault",
    "index out of",
    "nil pointer dereference",
    "on a none value",
    "assertion",
    "but was",
    " want ",
    "nonetype object",
    "read properties of",
    "assert ",
];

/// How much an error says about its cause.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
pub enum Specificity {
    /// It says only that something failed, as `exit status 1` does.
    Summary,
    /// A real error whose cause lies in one project's code, such as a failed assertion.
    Vague,
    /// It can be matched with another project's error.
    Specific,
}

/// An error reduced to what identifies it. Small enough to store with each trail.
#[derive(Clone, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub struct Signature {
    /// The text that the fingerprint is a hash of.
    pub normalized: String,
    /// Whether the error may be matched at all.
    pub specificity: Specificity,
    /// Whether it is one of the errors that are recognised under all their wordings.
    pub is_well_known: bool,
    /// The exception class or compiler code in lowercase, unless it tells nothing.
    class: Option<String>,
    /// The parts between colons, outermost wrapper first.
    clauses: Vec<Clause>,
}

#[derive(Clone, PartialEq, Eq, Debug, Default, Serialize, Deserialize)]
struct Clause {
    names: Vec<String>,
    /// Without filler, and with one word for all its synonyms.
    words: Vec<String>,
}

impl Signature {
    pub(super) fn of(message: &Message) -> Self {
        let class = message.error_type.as_deref().filter(|name| !listed(GENERIC_TYPES, name));
        let text = respell([class.unwrap_or_default(), " ", &message.body].concat());
        let mut all = tokens(&text);
        let class = class.map(str::to_lowercase);
        if let (Some(class), Some(first)) = (&class, all.first_mut()) {
            first.text = class.into();
        }
        let is_assertion =
            class.as_ref().is_some_and(|class| class.contains("assertion") || class == "comparisonfailure");
        if let Some((kind, names)) = recognize(&all).filter(|_| !is_assertion) {
            return Self::well_known(kind, names);
        }

        let mut normalized = all.iter().map(|token| &*token.text).collect::<Vec<_>>().join(" ");
        if normalized.is_empty() {
            normalized = message.error_type.as_deref().unwrap_or_default().to_lowercase();
        }
        let clauses = clauses(all.get(usize::from(class.is_some())..).unwrap_or_default());
        let names = || clauses.iter().flat_map(|clause| &clause.names);
        // Words are counted only where no name tells the error apart.
        let bare_words = names().next().is_none().then(|| content(&clauses).1.len());
        let names_file = names().any(|name| name.contains(['.', '/']));
        let says = |phrase| find(&normalized, phrase).is_some();
        let lost_file = !names_file
            && (says("no such file") && (says("<path>") || says("os error")) || says("denied os error"));
        let is_vague = is_assertion || lost_file || VAGUE_MESSAGES.into_iter().any(says);
        let says_nothing = message.error_type.is_none() && bare_words.is_some_and(|words| words < 2);
        let specificity = if says_nothing || Cues::of(&message.body).is_summary() {
            Specificity::Summary
        } else if is_vague || bare_words.is_some_and(|words| words + usize::from(class.is_some()) < MIN_WORDS)
        {
            Specificity::Vague
        } else {
            Specificity::Specific
        };
        Self { normalized, specificity, is_well_known: false, class, clauses }
    }

    fn well_known(kind: &str, mut names: Vec<String>) -> Self {
        let mut normalized = [kind, ": ", &names.join(" ")].concat();
        normalized.truncate(normalized.trim_end_matches([':', ' ']).len());
        let specificity = if is_ambiguous(kind, &names) { Specificity::Vague } else { Specificity::Specific };
        names.insert(0, kind.to_owned());
        let clauses = vec![Clause { names, words: Vec::new() }];
        Self { normalized, specificity, is_well_known: true, class: None, clauses }
    }

    /// This error about any package, if one remedy can serve them all. No message has this signature.
    pub fn for_any_subject(&self) -> Option<Self> {
        let kind =
            self.names().next().filter(|kind| self.is_well_known && WITH_GENERAL_REMEDY.contains(kind))?;
        Some(Self::well_known(kind, vec!["(any subject)".into()]))
    }

    /// A key such as `e1_5c0f…` that is equal for equal errors. The digit changes with the rules.
    pub fn fingerprint(&self) -> String {
        format!("e1_{:032x}", xxh3_128(self.normalized.as_bytes()))
    }

    /// Whether a stored fix may be offered for this error. If not, its fingerprint must not be looked up.
    pub fn is_specific(&self) -> bool {
        self.specificity == Specificity::Specific
    }

    /// The modules, classes, codes and ports that the error names, led by its kind if it is well known.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.clauses.iter().flat_map(|clause| &clause.names).map(String::as_str)
    }

    /// A key for what it says, and one for each error that it may wrap.
    ///
    /// Two errors with the [`same_cause`] share their fingerprint, or the first key of one is a key of the other.
    pub fn cause_keys(&self) -> (u64, Vec<u64>) {
        let key = |content: &(Vec<&String>, Vec<&String>)| xxh3_64(&crate::store::encode(content));
        let starts = (1..self.clauses.len()).rev().take(MAX_WRAPPED_CLAUSES);
        let wrapped = starts.map(|start| content(&self.clauses[start..]));
        (
            key(&content(&self.clauses)),
            wrapped.filter(|(names, words)| stands_alone(names, words)).map(|inner| key(&inner)).collect(),
        )
    }
}

/// Whether a fix for `candidate` is a fix for `query`.
///
/// Both must be specific, of one class if both state it, and say the same thing about the same
/// names; either may have more wrappers in front. No share of equal words is enough, since the one
/// word that differs is usually the missing module.
pub fn same_cause(query: &Signature, candidate: &Signature) -> bool {
    if !query.is_specific() || !candidate.is_specific() {
        return false;
    }
    let classes_agree = query.class.is_none() || candidate.class.is_none() || query.class == candidate.class;
    query.normalized == candidate.normalized
        || classes_agree && content(&query.clauses) == content(&candidate.clauses)
        || wraps(query, candidate)
        || wraps(candidate, query)
}

/// Whether `outer` ends with all of `inner`, and `inner` names its own subject.
///
/// An inner `permission denied` names none: the file that it is about stands in the wrapper.
fn wraps(outer: &Signature, inner: &Signature) -> bool {
    let (names, words) = content(&inner.clauses);
    let Some(start) = outer.clauses.len().checked_sub(inner.clauses.len()).filter(|&start| start > 0) else {
        return false;
    };
    let adds_name = outer.clauses[..start]
        .iter()
        .flat_map(|clause| &clause.names)
        .any(|name| Some(name) != inner.class.as_ref());
    let is_telling =
        if adds_name { !names.is_empty() && words.len() >= 2 } else { stands_alone(&names, &words) };
    is_telling && content(&outer.clauses[start..]) == (names, words)
}

fn stands_alone(names: &[&String], words: &[&String]) -> bool {
    !words.is_empty() && (!names.is_empty() || words.len() > MIN_WORDS)
}

fn clauses(tokens: &[Token]) -> Vec<Clause> {
    let all = tokens.split_inclusive(|token| token.ends_clause).map(clause);
    all.filter(|clause| !clause.names.is_empty() || !clause.words.is_empty()).collect()
}

fn clause(tokens: &[Token]) -> Clause {
    let mut clause = Clause::default();
    for Token { text, role, .. } in tokens {
        match role {
            Role::Name => clause.names.push(text.as_ref().to_owned()),
            Role::Word if !is_filler(text) => clause.words.push(meaning(text).to_owned()),
            _ => {}
        }
    }
    // `not found`, `does not exist` and `no such` all come to `missing`.
    const ABSENCE: [&str; 2] = ["not", "found"];
    if ABSENCE.iter().all(|part| clause.words.iter().any(|word| word == part)) {
        let parts = clause.words.iter_mut().filter(|word| ABSENCE.contains(&word.as_str()));
        parts.for_each(|word| *word = "missing".into());
    }
    clause
}

/// Names and unfamiliar words keep their order, since A to B is not B to A. Stock words may move.
fn content(clauses: &[Clause]) -> (Vec<&String>, Vec<&String>) {
    let mut words: Vec<&String> = clauses.iter().flat_map(|clause| &clause.words).collect();
    words.sort_by_key(|&word| is_stock(word).then_some(word));
    words.dedup();
    (clauses.iter().flat_map(|clause| &clause.names).collect(), words)
}
