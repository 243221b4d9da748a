//! A request with its values taken out.

use super::tokens::{Kind, Token};
use super::{quotes_itself, rewrite, split};

const MONTHS: &str = "January February March April May June July August September October November December";
const WEEKDAYS: &str = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday";
/// Whatever their capitals or quotes, these say what to do, so they are never values.
const DIRECTIVES: &str = "not no never none all any every only without except and or on off up down in out yes \
    true false enable enabled disable disabled start stop open close create delete remove drop add allow deny \
    today tomorrow yesterday";

/// A capitalised word is a name after one of these. Elsewhere it may be the subject, as in "a Hair Salon".
const BEFORE_NAMES: &str = "in at to from for of on by with near into about between and named called user \
    customer project team";

/// A request's wording, with a typed slot for each value.
#[derive(Debug, PartialEq, Eq)]
pub struct Shape {
    /// Equal for requests that differ only in their values.
    pub pattern: String,
    /// The values, in order and as they were written.
    pub values: Vec<String>,
}

impl Shape {
    /// The shape of `text`, if it has plain words to hold one.
    pub fn of(text: &str) -> Option<Self> {
        let tokens = split(text)?;
        let tokens = if quotes_itself(text) { tokens } else { rewrite::canonical(tokens) };
        let (mut pieces, mut values) = (Vec::<String>::new(), Vec::<String>::new());
        for (at, token) in tokens.iter().enumerate() {
            let follows_place = at > 1 && tokens[at - 1].text == "," && pieces[pieces.len() - 2] == "name";
            let is_object = at == 1
                && tokens[0].is_any(rewrite::REQUESTS)
                && tokens.get(2).is_none_or(|next| next.kind != Kind::Value);
            let may_be_name = || {
                is_object
                    || follows_place
                    || tokens[at - 1].is_any(BEFORE_NAMES)
                    || pieces[pieces.len() - 1] == "name"
            };
            // The first word is the verb, however it is written.
            let slot = slot(token, follows_place).filter(|slot| at > 0 && (slot != "name" || may_be_name()));
            match (slot, values.last_mut()) {
                (Some(slot), Some(name)) if slot == "name" && pieces.last() == Some(&slot) => {
                    *name = format!("{name} {}", token.text);
                }
                (Some(slot), _) => {
                    pieces.push(slot);
                    values.push(token.text.clone());
                }
                (None, _) => pieces.push(token.marked()),
            }
        }
        let has_words = tokens.iter().any(|token| token.kind == Kind::Word);
        has_words.then(|| Self { pattern: pieces.join("\n"), values })
    }

    /// Each value that `new` has replaced, with its replacement.
    ///
    /// `None` if values that were equal now differ, or the reverse, since a plan may rest on that.
    pub fn changes(&self, new: &Self) -> Option<Vec<(String, String)>> {
        let mut pairs: Vec<(&String, &String)> = Vec::new();
        for pair in self.values.iter().zip(&new.values) {
            if pairs.iter().any(|seen| (seen.0 == pair.0) != (seen.1 == pair.1)) {
                return None;
            }
            if !pairs.contains(&pair) {
                pairs.push(pair);
            }
        }
        Some(
            pairs
                .into_iter()
                .filter(|(old, new)| old != new)
                .map(|(old, new)| (old.clone(), new.clone()))
                .collect(),
        )
    }
}

/// The type of slot that a token can fill.
fn slot(token: &Token, follows_place: bool) -> Option<String> {
    let text = token.text.as_str();
    let is_among = |words: &str| words.split(' ').any(|word| word.eq_ignore_ascii_case(text));
    // Values end up in commands and queries, so none may bring syntax, an option or a parent folder.
    let is_inert = text.chars().all(|letter| letter.is_alphanumeric() || " _-./:@".contains(letter))
        && text.contains(char::is_alphanumeric)
        && !text.split(' ').any(|word| word.starts_with('-'))
        && !text.contains("..");
    if matches!(token.kind, Kind::Word | Kind::Stop) || !is_inert || is_among(DIRECTIVES) {
        return None;
    }
    let is_letters = text.chars().all(char::is_alphabetic);
    let unit = text.trim_start_matches(|letter: char| letter.is_ascii_digit());
    Some(match token.kind {
        Kind::Quoted => if text.contains(' ') { "quoted words" } else { "quoted" }.into(),
        _ if is_among(MONTHS) => "month".into(),
        _ if is_among(WEEKDAYS) => "weekday".into(),
        _ if unit.is_empty() => if text.len() == 4 { "four digits" } else { "integer" }.into(),
        _ if unit != text && matches!(unit, "st" | "nd" | "rd" | "th") => "ordinal".into(),
        // Decimals, dates, times and sizes keep their separators and units.
        _ if unit != text => format!("number {}", outline(text)),
        _ if is_letters && follows_place && text.len() == 2 => "region".into(),
        // Capitals throughout are a keyword, a format or a unit: GET, PDF, MB.
        _ if is_letters && text.starts_with(char::is_uppercase) && text.contains(char::is_lowercase) => {
            "name".into()
        }
        _ if text.contains("://") => format!("url {}", text.split(':').next()?),
        _ if text.contains('@') => "address".into(),
        _ if text.contains(['/', '.']) && !text.contains(':') => path_slot(text)?,
        _ if text.contains(|letter: char| letter.is_ascii_digit()) => format!("id {}", outline(text)),
        _ => return None,
    })
}

/// Files match by extension. Without a dot, a slash may only join two words, as in `and/or`.
fn path_slot(text: &str) -> Option<String> {
    let root = if text.starts_with('/') { "/" } else { "" };
    match text.rsplit('/').next()?.rsplit_once('.') {
        Some((_, extension)) => Some(format!("file {root}.{extension}")),
        None => (text.starts_with(['/', '.']) || text.ends_with('/')).then(|| format!("folder {root}")),
    }
}

/// The text with each run of digits reduced to its kind: a year, or any other number.
fn outline(text: &str) -> String {
    let letters: Vec<char> = text.chars().collect();
    let is_date = text.matches(['-', '/', '.']).count() == 2 && !text.contains(char::is_alphabetic);
    let runs = letters.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit());
    runs.map(|run| match run[0] {
        '0'..='9' if is_date && run.len() == 4 => '#',
        '0'..='9' => '9',
        other => other,
    })
    .collect()
}
