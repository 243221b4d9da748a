//! What a request is about, for callers that weigh evidence and accept some error.

use super::tokens::Kind;
use super::{rewrite, split};

const ACTIONS: &str = "not no never without except off create delete remove drop erase change add copy move \
    rename replace send request start stop enable disable open close buy purchase sell rent book reserve \
    cancel run install save restore play pay update";

/// A request's words, without their order.
pub struct Gist {
    /// Its wording, as plain text.
    pub words: String,
    /// Its first word, its negations, and the verbs that change something.
    pub actions: Vec<String>,
}

impl Gist {
    /// The gist of `text`, unless it is too long or has a layout.
    pub fn of(text: &str) -> Option<Self> {
        let tokens = rewrite::canonical(split(text)?);
        let plain = tokens.iter().filter(|token| token.kind != Kind::Quoted);
        let words: Vec<String> = plain.map(|token| token.text.to_lowercase()).collect();
        let is_action = |word: &str| word.ends_with("n't") || ACTIONS.split(' ').any(|action| action == word);
        let actions = words.iter().enumerate().filter(|(at, word)| *at == 0 || is_action(word));
        Some(Self { actions: actions.map(|(_, word)| word.clone()).collect(), words: words.join(" ") })
    }
}
