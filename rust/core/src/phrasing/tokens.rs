//! Splits a request into words, values and punctuation.

const QUOTES: [(char, char); 5] = [('"', '"'), ('\'', '\''), ('`', '`'), ('“', '”'), ('‘', '’')];
const STOPS: [char; 5] = ['.', '?', '!', ',', ';'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// A lower-case word, or one whose capital only starts a sentence. Only these are rewritten.
    Word,
    /// A name, number, path or symbol, kept as it was written.
    Value,
    /// What stood between quotes.
    Quoted,
    /// A comma, or the end of a sentence.
    Stop,
}

#[derive(Clone, Debug)]
pub(super) struct Token {
    pub kind: Kind,
    pub text: String,
}

impl Token {
    pub fn new(kind: Kind, text: &str) -> Self {
        Self { kind, text: text.into() }
    }

    pub fn is(&self, word: &str) -> bool {
        self.kind == Kind::Word && self.text == word
    }

    /// Whether it is one of these space-separated words.
    pub fn is_any(&self, words: &str) -> bool {
        words.split(' ').any(|word| self.is(word))
    }

    /// Its text behind its kind, so that a quoted word never passes for a plain one.
    pub fn marked(&self) -> String {
        format!("{}{}", self.kind as u8, self.text)
    }
}

pub(super) fn split(mut rest: &str) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::new();
    while !rest.is_empty() {
        let opens_sentence = tokens.last().is_none_or(|last| last.kind == Kind::Stop && last.text == ".");
        let (token, after) = quoted(rest).unwrap_or_else(|| bare(rest, opens_sentence));
        tokens.push(token);
        let (stop, after) = after.split_at(after.find(' ').unwrap_or(after.len()));
        if !stop.is_empty() {
            tokens.push(Token::new(Kind::Stop, if matches!(stop, "," | ";") { stop } else { "." }));
        }
        rest = after.trim_start_matches(' ');
    }
    tokens
}

fn quoted(text: &str) -> Option<(Token, &str)> {
    let (inside, close) = QUOTES.iter().find_map(|&(open, close)| Some((text.strip_prefix(open)?, close)))?;
    let (content, after) = inside.split_once(close)?;
    let unstopped = after.strip_prefix(STOPS).unwrap_or(after);
    // A path reads the same with quotes or without. A number or a pattern does not.
    let is_path = content.contains(['/', '.'])
        && content.contains(char::is_alphabetic)
        && content.chars().all(|letter| letter.is_alphanumeric() || "/._-".contains(letter));
    (unstopped.is_empty() || unstopped.starts_with(' '))
        .then(|| (Token::new(if is_path { Kind::Value } else { Kind::Quoted }, content), after))
}

fn bare(text: &str, opens_sentence: bool) -> (Token, &str) {
    let whole = text.split(' ').next().unwrap_or(text);
    // The last character of `5!`, `..` or `.*?` is part of the value.
    let is_stopped = |body: &&str| match body.chars().next_back() {
        Some(last) if whole.ends_with('!') => last.is_alphabetic() && body.len() > 1,
        Some(last) => last.is_alphanumeric() || matches!(last, ')' | '%'),
        None => false,
    };
    let body = whole.strip_suffix(STOPS).filter(is_stopped).unwrap_or(whole);
    let word = body.replace('’', "'");
    let may_be_capital = opens_sentence && word.len() > 1 || word == "I" || word.starts_with("I'");
    let is_word = word.char_indices().all(|(at, letter)| match at {
        0 => letter.is_lowercase() || may_be_capital && letter.is_uppercase(),
        _ => letter.is_lowercase() || letter == '\'',
    });
    let token = if is_word && (word != "I" || opens_sentence || whole.len() == 1 && text.len() > 1) {
        Token::new(Kind::Word, &word.to_lowercase())
    } else {
        Token::new(Kind::Value, body)
    };
    (token, &text[body.len()..])
}
