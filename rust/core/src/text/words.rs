//! Splits text into identifiers, and identifiers into words.

use unicode_normalization::UnicodeNormalization;

/// The runs of ASCII letters, digits, underscores and non-ASCII characters in `text`.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    let belongs = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    let (bytes, mut end) = (text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let start = end + bytes[end..].iter().position(belongs)?;
        end = bytes[start..].iter().position(|byte| !belongs(byte)).map_or(bytes.len(), |n| start + n);
        Some(&text[start..end])
    })
}

/// Lower-case words without accents or digits. camelCase is split, and unspaced scripts give bigrams.
pub fn words(text: &str) -> Vec<String> {
    let letters: Vec<char> = if text.is_ascii() {
        text.chars().collect()
    } else {
        text.nfkd().filter(|letter| !('\u{300}'..='\u{36f}').contains(letter)).nfc().collect()
    };
    let mut words = Vec::new();
    for run in letters.chunk_by(|a, b| script(*a) == script(*b)) {
        match script(run[0]) {
            Script::None => {}
            Script::Ascii => split_camel_case(run, &mut words),
            Script::Spaced => words.push(String::from_iter(run).to_lowercase()),
            Script::Unspaced => words.extend(run.windows(run.len().min(2)).map(String::from_iter)),
        }
    }
    words
}

#[derive(PartialEq)]
enum Script {
    None,
    Ascii,
    Spaced,
    Unspaced,
}

fn script(letter: char) -> Script {
    match letter {
        'a'..='z' | 'A'..='Z' => Script::Ascii,
        // Thai and Lao, kana, Han, Hangul.
        '\u{e00}'..='\u{eff}'
        | '\u{3040}'..='\u{30ff}'
        | '\u{3400}'..='\u{9fff}'
        | '\u{ac00}'..='\u{d7af}' => Script::Unspaced,
        _ if letter.is_alphabetic() => Script::Spaced,
        _ => Script::None,
    }
}

fn split_camel_case(run: &[char], words: &mut Vec<String>) {
    let is_lower = |at: usize| run.get(at).is_some_and(char::is_ascii_lowercase);
    let mut start = 0;
    for at in 1..=run.len() {
        // `HTTPServer` splits before its last capital, but the plural `URLs` stays whole.
        let ends_acronym = || is_lower(at + 1) && (run[at + 1] != 's' || is_lower(at + 2));
        if at == run.len() || !is_lower(at) && (is_lower(at - 1) || ends_acronym()) {
            words.push(run[start..at].iter().map(char::to_ascii_lowercase).collect());
            start = at;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::words;

    #[test]
    fn splits_by_case_and_script() {
        assert_eq!(words("HTTPServer getURLs utf8_Café"), ["http", "server", "get", "urls", "utf", "cafe"]);
        assert_eq!(words("天气预报 Привет 雨"), ["天气", "气预", "预报", "привет", "雨"]);
    }
}
