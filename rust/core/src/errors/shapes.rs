//! Knows a time, a source file and an exception by how it is written.

/// Whether a word is a date, a time of day or both.
pub(super) fn is_time(word: &str) -> bool {
    let word = word.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(word);
    let count = |separator| word.bytes().filter(|&byte| byte == separator).count();
    word.starts_with(|c: char| c.is_ascii_digit())
        && word
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'-' | b':' | b'.' | b'/' | b',' | b'T' | b'Z' | b'+'))
        && (count(b':') >= 2 || count(b'-') == 2 || count(b'/') == 2)
}

/// Whether files with this extension belong to the project, so that their names say nothing.
pub(super) fn is_source_extension(extension: &str) -> bool {
    matches!(
        extension,
        "py" | "js"
            | "mjs"
            | "cjs"
            | "jsx"
            | "ts"
            | "tsx"
            | "vue"
            | "rs"
            | "go"
            | "java"
            | "kt"
            | "scala"
            | "groovy"
            | "c"
            | "cc"
            | "cpp"
            | "cxx"
            | "o"
            | "cs"
            | "rb"
            | "php"
            | "sh"
            | "sql"
            | "log"
            | "tmp"
    )
}

/// Splits `pkg.SomeError: message` into the class's bare name and the message.
///
/// With `any_class`, the name need not end like an exception's, as in Python it often does not.
pub(super) fn split_exception(body: &str, any_class: bool) -> Option<(&str, &str)> {
    let length =
        body.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"_.$".contains(byte)).count();
    let (path, rest) = body.split_at(length);
    let class = path.rsplit('.').next().filter(|class| class.starts_with(char::is_uppercase))?;
    let is_qualified = class.len() < path.len();
    let message = match rest.strip_prefix(':') {
        Some(message) if message.is_empty() || message.starts_with(' ') => message.trim_start(),
        None if rest.starts_with(" [") && rest.contains("]: ") => rest.trim_start(),
        None if rest.is_empty() && (is_qualified || any_class) => "",
        _ => return None,
    };
    let is_exception =
        ["Error", "Exception", "Failure", "Fault"].iter().any(|ending| class.ends_with(ending))
            || is_qualified && (path.contains(".errors.") || path.contains(".exceptions."));
    (is_exception || any_class).then_some((class, message))
}
