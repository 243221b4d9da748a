//! The trail protocol's `fp2` key, which other clients use to ask for an error.
//!
//! The key must equal theirs bit for bit, so its weaknesses stay. The passes are written by hand:
//! two need look-behind, and none has to be compiled before the first call.

use super::fp2_label::strip_labels;
use super::fp2_unit::Unit;
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

pub use super::fp2_ambiguity::has_lost_identity;

const MAX_INPUT_CHARS: usize = 1000;
pub(super) const MAX_TEXT_CHARS: usize = 300;
const LONG_WORD: usize = 12;

/// The key of one error line, such as `fp2_101fa6b91aa4f019`.
pub fn key(message: &str) -> String {
    key_of_normalized(&normalize(message))
}

/// The key of a text that came from [`normalize`].
pub fn key_of_normalized(text: &str) -> String {
    let digest = Sha256::digest(text.as_bytes());
    format!("fp2_{:016x}", digest[..8].iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
}

/// The text that the key is a hash of.
pub fn normalize(message: &str) -> String {
    if message.is_ascii() {
        let label_free = strip_labels(&message[..message.len().min(MAX_INPUT_CHARS)]);
        let masked = mask(label_free.as_bytes().to_ascii_lowercase());
        return String::from_utf8(masked).expect("masks are ASCII");
    }
    let composed: String = message.chars().take(MAX_INPUT_CHARS).nfkc().collect();
    mask(strip_labels(&composed).to_lowercase().chars().collect()).into_iter().collect()
}

/// Where a match that starts at the given place ends, or else the next place worth trying.
type Attempt = Result<usize, usize>;

fn mask<U: Unit>(mut text: Vec<U>) -> Vec<U> {
    // No mask adds any of these, so one look decides which passes can match at all.
    let has = |byte| text.iter().fold(false, |found, unit| found | (unit.byte() == byte));
    let (slash, backslash, colon, dash) = (has(b'/'), has(b'\\'), has(b':'), has(b'-'));
    let digit = text.iter().any(|unit| unit.is_digit());
    let letter = |unit: U| unit.byte().is_ascii_lowercase();
    let hex = |unit: U| unit.byte().is_ascii_hexdigit();

    if slash && colon && text.windows(3).any(|three| starts_with(three, 0, "://")) {
        replace(&mut text, "<url>", letter, url);
    }
    if dash && text.iter().filter(|unit| unit.byte() == b'-').count() >= 4 {
        replace(&mut text, "<uuid>", hex, uuid);
    }
    replace(&mut text, "<hex>", hex, |text, at| word(text, at, is_hex_word));
    if digit {
        replace(&mut text, "<ip>", U::is_digit, address);
    }
    if backslash && colon {
        replace(&mut text, "<path>", letter, drive_path);
    }
    if slash {
        replace(&mut text, "<path>", |unit| matches!(unit.byte(), b'/' | b'~' | b'.'), rooted_path);
        if text.iter().any(|unit| unit.byte() == b'/') {
            replace(&mut text, "<path>", is_segment, relative_path);
        }
    }
    if digit && text.iter().any(|unit| unit.is_digit()) {
        replace(&mut text, "<id>", |_| true, |text, at| word(text, at, is_id));
        replace(&mut text, "line <n>", |unit| unit.byte() == b'l', line_number);
        replace(&mut text, ":<n>", |unit| unit.byte() == b':', position);
        replace(&mut text, "<n>", U::is_digit, |text, at| word(text, at, is_long_number));
    }

    let mut joined = Vec::with_capacity(text.len());
    for piece in text.split(|unit| unit.is_space()).filter(|piece| !piece.is_empty()) {
        joined.extend_from_slice(piece);
        joined.push(U::from(b' '));
    }
    joined.pop();
    joined.truncate(MAX_TEXT_CHARS);
    joined
}

fn replace<U: Unit>(
    text: &mut Vec<U>,
    with: &str,
    may_start: impl Fn(U) -> bool,
    attempt: impl Fn(&[U], usize) -> Attempt,
) {
    let (mut output, mut copied, mut at) = (Vec::new(), 0, 0);
    while let Some(skipped) = text[at..].iter().position(|&unit| may_start(unit)) {
        at += skipped;
        match attempt(text, at) {
            Ok(end) => {
                output.reserve(text.len() - copied + with.len());
                output.extend_from_slice(&text[copied..at]);
                output.extend(with.bytes().map(U::from));
                (copied, at) = (end, end);
            }
            Err(next) => at = next.max(at + 1),
        }
    }
    if copied > 0 {
        output.extend_from_slice(&text[copied..]);
        *text = output;
    }
}

fn run_end<U: Unit>(text: &[U], from: usize, belongs: impl Fn(U) -> bool) -> usize {
    from + text[from..].iter().take_while(|&&unit| belongs(unit)).count()
}

#[inline]
fn starts_with<U: Unit>(text: &[U], at: usize, literal: &str) -> bool {
    let literal = literal.as_bytes();
    let Some(units) = text.get(at..at + literal.len()) else { return false };
    (0..literal.len()).all(|index| units[index].byte() == literal[index])
}

fn follows_word<U: Unit>(text: &[U], at: usize) -> bool {
    at > 0 && text[at - 1].is_word()
}

fn follows_word_or<U: Unit>(text: &[U], at: usize, others: [u8; 3]) -> bool {
    at > 0 && (text[at - 1].is_word() || others.contains(&text[at - 1].byte()))
}

fn is_word_end<U: Unit>(text: &[U], at: usize) -> bool {
    text.get(at).is_none_or(|unit| !unit.is_word())
}

fn is_unquoted<U: Unit>(unit: U) -> bool {
    !unit.is_space() && !matches!(unit.byte(), b'\'' | b'"')
}

fn is_segment<U: Unit>(unit: U) -> bool {
    unit.is_word() || matches!(unit.byte(), b'.' | b'-')
}

fn word<U: Unit>(text: &[U], at: usize, fits: impl Fn(&[U]) -> bool) -> Attempt {
    let end = run_end(text, at, U::is_word);
    if !follows_word(text, at) && fits(&text[at..end]) { Ok(end) } else { Err(text.len().min(end + 1)) }
}

fn is_hex_word<U: Unit>(word: &[U]) -> bool {
    let all_hex = |units: &[U]| units.iter().all(|unit| unit.byte().is_ascii_hexdigit());
    word.len() >= LONG_WORD && all_hex(word)
        || word.len() > 2 && starts_with(word, 0, "0x") && all_hex(&word[2..])
}

fn is_id<U: Unit>(word: &[U]) -> bool {
    let past =
        |skipped: fn(&u8) -> bool| word.iter().find(|unit| unit.byte() != b'_' && !skipped(&unit.byte()));
    word.len() >= LONG_WORD
        && past(u8::is_ascii_lowercase).is_some_and(|unit| unit.is_digit())
        && past(u8::is_ascii_digit).is_some_and(|unit| unit.byte().is_ascii_lowercase())
}

fn is_long_number<U: Unit>(word: &[U]) -> bool {
    word.len() >= 4 && word.iter().all(|unit| unit.is_digit())
}

fn url<U: Unit>(text: &[U], at: usize) -> Attempt {
    if follows_word(text, at) {
        return Err(at);
    }
    let scheme_end =
        run_end(text, at, |unit| matches!(unit.byte(), b'a'..=b'z' | b'0'..=b'9' | b'+' | b'.' | b'-'));
    if !starts_with(text, scheme_end, "://") {
        return Err(scheme_end);
    }
    let end = run_end(text, scheme_end + 3, |unit| is_unquoted(unit) && !matches!(unit.byte(), b'<' | b'>'));
    if end > scheme_end + 3 { Ok(end) } else { Err(end) }
}

fn uuid<U: Unit>(text: &[U], at: usize) -> Attempt {
    let fits = |(index, unit): (usize, &U)| match index {
        8 | 13 | 18 | 23 => unit.byte() == b'-',
        _ => unit.byte().is_ascii_hexdigit(),
    };
    let end = at + 36;
    let found =
        !follows_word(text, at) && text.get(at..end).is_some_and(|units| units.iter().enumerate().all(fits));
    if found && is_word_end(text, end) { Ok(end) } else { Err(at) }
}

/// The end of `separator` and the digits after it, if those finish a word.
fn number_after<U: Unit>(text: &[U], at: usize, separator: &str) -> Option<usize> {
    let end = starts_with(text, at, separator).then(|| run_end(text, at + separator.len(), U::is_digit))?;
    (end > at + separator.len() && is_word_end(text, end)).then_some(end)
}

fn address<U: Unit>(text: &[U], at: usize) -> Attempt {
    if follows_word(text, at) {
        return Err(at);
    }
    let group =
        |from: usize, dot: &&str| number_after(text, from, dot).filter(|end| end - from - dot.len() <= 3);
    let end = ["", ".", ".", "."].iter().try_fold(at, group).ok_or(at)?;
    Ok(number_after(text, end, ":").unwrap_or(end))
}

fn drive_path<U: Unit>(text: &[U], at: usize) -> Attempt {
    if follows_word(text, at) || !starts_with(text, at + 1, ":\\") {
        return Err(at);
    }
    Some(run_end(text, at + 3, is_unquoted)).filter(|&end| end > at + 3).ok_or(at)
}

fn rooted_path<U: Unit>(text: &[U], at: usize) -> Attempt {
    if follows_word_or(text, at, *b".<>") {
        return Err(at);
    }
    let from = at + ["/", "~/", "./", "../"].iter().find(|root| starts_with(text, at, root)).ok_or(at)?.len();
    let continues =
        |pair: &&[U]| is_unquoted(pair[1]) && pair[1].byte() != b':' && !starts_with(pair, 0, "//");
    Ok(from + text[from - 1..].windows(2).take_while(continues).count())
}

fn relative_path<U: Unit>(text: &[U], at: usize) -> Attempt {
    if follows_word_or(text, at, *b"<>/") {
        return Err(at);
    }
    let first_end = run_end(text, at, is_segment);
    let mut end = first_end;
    while starts_with(text, end, "/") && text.get(end + 1).is_some_and(|&unit| is_segment(unit)) {
        end = run_end(text, end + 1, is_segment);
    }
    if end > first_end { Ok(end) } else { Err(end) }
}

fn line_number<U: Unit>(text: &[U], at: usize) -> Attempt {
    if follows_word(text, at) || !starts_with(text, at, "line ") {
        return Err(at);
    }
    Some(run_end(text, at + 5, U::is_digit)).filter(|&end| end > at + 5).ok_or(at)
}

fn position<U: Unit>(text: &[U], at: usize) -> Attempt {
    let end = number_after(text, at, ":").ok_or(at)?;
    Ok(number_after(text, end, ":").unwrap_or(end))
}
