//! Undoes the cheap ways of hiding a word from a pattern.

use unicode_normalization::UnicodeNormalization;

/// Whether a character takes no room on the screen.
pub(super) fn is_invisible(c: char) -> bool {
    c.is_control() && !c.is_whitespace()
        || matches!(c, '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{180e}' | '\u{feff}')
        || matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
        || matches!(c, '\u{fe00}'..='\u{fe0f}' | '\u{e0000}'..='\u{e01ef}')
}

/// The text as a reader sees it, in lowercase.
pub(super) fn as_seen(text: &str) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.to_ascii_lowercase();
    }
    text.chars().filter(|&c| !is_invisible(c)).nfkc().flat_map(char::to_lowercase).collect()
}

/// A lowercase command as the shell reads it: without quotes, escapes and `$IFS`. None if it has none.
pub(super) fn as_run(command: &str) -> Option<String> {
    const QUOTING: [char; 3] = ['\'', '"', '\\'];
    (command.contains(QUOTING) || command.contains('$'))
        .then(|| command.replace("\\\n", "").replace("${ifs}", " ").replace("$ifs", " ").replace(QUOTING, ""))
}
