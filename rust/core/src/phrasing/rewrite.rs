//! Rewrites tokens to one wording. No rule reorders words, or drops one that narrows a request.

use super::tokens::{Kind, Token};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// These go only before a verb of [`REQUESTS`]: "Can you swim" is not "Swim".
const LEAD_INS: &str = "can you|could you|would you|will you|help me to|help me|i need you to|i want you to|\
    i would like you to|i would like to|i want to|i need to|please|kindly";
pub(super) const REQUESTS: &str = "add book buy calculate cancel change check compare compute convert copy count create \
    define delete deploy describe display email explain fetch find fix generate get give help install list locate look move name \
    print provide recommend remove rename reserve restart retrieve run schedule search send set show suggest summarize \
    tell turn update write";
const GREETINGS: &str = "hi hello hey";
const CLOSINGS: &str = "please|thanks|thank you";
/// Opening verbs and their classes. Before a plural, "find" and "show" both ask for a list.
const OPENINGS: [(&str, &str); 4] = [
    ("give me a list of|show me a list of|provide a list of|get a list of|list", "list"),
    ("find me|find|finds|locate|search for|searches for|look for|i am looking for", "find"),
    ("show me|show|display|displays", "show"),
    ("tell me what is the|what is the|what are the|tell me the", "what is the"),
];

type Phrase = Vec<&'static str>;
/// From a phrase's first word to the phrases that start with it, longest first, and what they become.
static EQUIVALENTS: LazyLock<FxHashMap<&str, Vec<(Phrase, &str)>>> = LazyLock::new(|| {
    let mut table: FxHashMap<&str, Vec<(Phrase, &str)>> = FxHashMap::default();
    for (usual, others) in include_str!("equivalents.txt").lines().filter_map(|line| line.split_once(" = ")) {
        for phrase in others.split(" | ").map(|phrase| phrase.split(' ').collect::<Phrase>()) {
            table.entry(phrase[0]).or_default().push((phrase, usual));
        }
    }
    table.values_mut().for_each(|phrases| phrases.sort_by_key(|(phrase, _)| usize::MAX - phrase.len()));
    table
});

pub(super) fn canonical(mut tokens: Vec<Token>) -> Vec<Token> {
    replace_equivalents(&mut tokens);
    drop_courtesy(&mut tokens);
    unify_opening(&mut tokens);
    drop_articles(&mut tokens);
    // One pass can complete a phrase for the next, as "current folder" does in "under current folder tree".
    replace_equivalents(&mut tokens);
    replace_equivalents(&mut tokens);
    for at in 1..tokens.len() {
        if tokens[at - 1].is_any("under inside within") && tokens[at].text.starts_with('/') {
            tokens[at - 1].text = "in".into();
        }
    }
    tokens
}

fn replace_equivalents(tokens: &mut Vec<Token>) {
    let mut at = 0;
    while at < tokens.len() {
        let mut phrases = EQUIVALENTS.get(tokens[at].text.as_str()).into_iter().flatten();
        if let Some((phrase, usual)) =
            phrases.find(|(phrase, _)| starts(&tokens[at..], phrase.iter().copied()))
        {
            tokens.splice(at..at + phrase.len(), words(usual));
        }
        at += 1;
    }
}

fn drop_courtesy(tokens: &mut Vec<Token>) {
    let is_stop = |token: &Token| token.kind == Kind::Stop;
    tokens.pop_if(|last| is_stop(last));
    // Without the comma it may be the subject, as in "How do I give thanks".
    if let Some(stop) = tokens.iter().rposition(is_stop)
        && opening(&tokens[stop + 1..], CLOSINGS) == Some(tokens.len() - stop - 1)
    {
        tokens.truncate(stop);
    }
    if tokens.len() > 2 && tokens[0].is_any(GREETINGS) && is_stop(&tokens[1]) {
        tokens.drain(..2);
    }
    let mut lead = 0;
    while let Some(length) = opening(&tokens[lead..], LEAD_INS) {
        lead += length;
    }
    if tokens.get(lead).is_some_and(|verb| verb.is_any(REQUESTS) || lead == 1) {
        tokens.drain(..lead);
    }
}

fn unify_opening(tokens: &mut Vec<Token>) {
    let found = OPENINGS.iter().find_map(|&(verbs, class)| Some((opening(tokens, verbs)?, class)));
    let Some((length, class)) = found else { return };
    let all = opening(&tokens[length..], "all of the|all the|all").filter(|_| class != "what is the");
    let is_listing = all.is_some()
        || tokens[length..]
            .iter()
            .find(|token| !token.is("the"))
            .is_some_and(|noun| noun.is_any("files directories"));
    let class = if is_listing && class != "what is the" { "list" } else { class };
    tokens.splice(..length + all.unwrap_or(0), words(class));
}

/// "What is the matter" is not "What is matter", nor "the most" "most", so those keep theirs.
fn drop_articles(tokens: &mut Vec<Token>) {
    for at in (1..tokens.len().saturating_sub(1)).rev() {
        let matters =
            tokens[at - 1].is_any("is are was were") || tokens[at + 1].is_any("most least next last");
        let is_period = tokens[at - 1].is_any("in within") && tokens[at + 1].is("last");
        if tokens[at].is("the") && tokens[at + 1].kind != Kind::Stop && (!matters || is_period) {
            tokens.remove(at);
        }
    }
}

/// The length of the first of these `|`-separated phrases that `tokens` start with.
fn opening(tokens: &[Token], phrases: &str) -> Option<usize> {
    phrases
        .split('|')
        .find(|phrase| starts(tokens, phrase.split(' ')))
        .map(|phrase| phrase.split(' ').count())
}

fn starts<'a>(tokens: &[Token], phrase: impl Iterator<Item = &'a str>) -> bool {
    phrase.enumerate().all(|(at, word)| tokens.get(at).is_some_and(|token| token.is(word)))
}

fn words(phrase: &str) -> impl Iterator<Item = Token> {
    phrase.split(' ').map(|word| Token::new(Kind::Word, word))
}
