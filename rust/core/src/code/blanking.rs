//! Blanks what a grammar would misread or be slow over. Every byte keeps its offset.

use std::borrow::Cow;

use super::language::Language;

/// At each comment after a block, the Python grammar looks ahead over all the rest of them.
const MAX_COMMENT_LINES: usize = 200;

/// The text to give the parser.
pub fn for_parser(source: &str, language: Language) -> Cow<'_, str> {
    match language {
        Language::Cpp => without_export_macros(source).into(),
        Language::Python => without_long_comments(source).into(),
        _ => source.into(),
    }
}

fn without_long_comments(source: &str) -> String {
    // A line that looks like a comment may be the end of a string.
    let is_comment = |line: &str| line.starts_with('#') && !line.contains("\"\"\"") && !line.contains("'''");
    let has_no_code = |line: &&str| line.trim_start().is_empty() || is_comment(line.trim_start());
    let lines = Vec::from_iter(source.split_inclusive('\n'));
    let mut result = String::with_capacity(source.len());
    for run in lines.chunk_by(|a, b| has_no_code(a) && has_no_code(b)) {
        if run.len() > MAX_COMMENT_LINES {
            result.push_str(&"\n".repeat(run.iter().map(|line| line.len()).sum()));
        } else {
            result.extend(run.iter().copied());
        }
    }
    result
}

/// Blanks the macro in `class EXPORT Shape {`, which the C++ grammar would take for the name.
fn without_export_macros(source: &str) -> String {
    let mut result = String::with_capacity(source.len());
    for line in source.split_inclusive('\n') {
        let mut words = line.split_whitespace();
        match (words.next(), words.next(), words.next()) {
            (Some("class" | "struct"), Some(word), Some(name))
                if word.len() > 2
                    && word.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_')
                    && name.starts_with(char::is_alphabetic)
                    && name != "final" =>
            {
                result.push_str(&line.replacen(word, &" ".repeat(word.len()), 1));
            }
            _ => result.push_str(line),
        }
    }
    result
}
