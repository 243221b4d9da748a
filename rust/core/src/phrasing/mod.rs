//! When two English requests say the same thing, for the similar-prompt cache and for plans.
//!
//! A text is split into tokens, and those are rewritten to one [`wording`]. A [`Shape`] is that
//! wording with a typed slot in place of each value. Both are compared for equality only: every
//! measure of overlap that was tried took "List hidden files" for "List files".

mod gist;
mod rewrite;
mod shape;
mod tokens;

pub use gist::Gist;
pub use shape::Shape;

use crate::text::identifiers;
use tokens::Token;

/// A longer text holds a document, whose words are data.
const MAX_BYTES: usize = 2000;
/// Words that begin like this make the wording itself the subject.
const ABOUT_WORDING: &str = "translat proofread gramma spell typo punctuat rewrit rewor rephras paraphras \
    verbatim sentence phrase word letter character syllable polite rude tone sentiment repeat echo say \
    uppercase lowercase capitali anagram palindrom rhym";
/// Instructions that begin like this treat the user's whole message as material.
const WORKS_ON_WORDING: &str = "translat proofread gramma spelling rewrit rephras paraphras sentiment";

/// What all rewordings of `text` have in common, or `None` if only the text itself will do.
pub fn wording(text: &str) -> Option<String> {
    let tokens = rewrite::canonical(split(text).filter(|_| !quotes_itself(text))?);
    let pieces: Vec<String> = tokens.iter().map(Token::marked).collect();
    (!pieces.is_empty()).then(|| pieces.join("\n"))
}

/// Whether these instructions have the model translate, correct or judge the words that it is sent.
pub fn works_on_wording(instructions: &str) -> bool {
    // The instructions may be raw JSON, where `\n` runs into the next word.
    let instructions = instructions.to_ascii_lowercase();
    WORKS_ON_WORDING.split(' ').any(|start| instructions.contains(start))
}

/// Layout matters in code and in lists, so text that has any is not taken apart.
fn split(text: &str) -> Option<Vec<Token>> {
    let text = text.trim();
    (text.len() <= MAX_BYTES && !text.contains(char::is_control)).then(|| tokens::split(text))
}

fn quotes_itself(text: &str) -> bool {
    let text = text.trim().to_ascii_lowercase();
    text.contains(": ")
        || identifiers(&text).any(|word| ABOUT_WORDING.split(' ').any(|start| word.starts_with(start)))
}
