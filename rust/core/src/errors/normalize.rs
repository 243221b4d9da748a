//! Splits a message into tokens, masking what varies between runs and keeping what identifies.

use super::shapes::{is_source_extension, is_time};
use super::vocabulary::{find, listed};
use std::borrow::Cow;
use std::net::{Ipv4Addr, Ipv6Addr};

/// Words after which a number is a code, not a count.
const CODE_WORDS: &str =
    "code status errno error err port signal http sqlstate winerror method oserror release version";
const ARCHIVES: &str = "gz jar pom tgz war whl zip";
const UNITS: &str = "ms s sec seconds bytes kb mb gb items rows files tests tokens characters";
const SYSTEM_FOLDERS: [&str; 7] =
    ["/usr/bin/", "/usr/lib", "/usr/include/", "/bin/", "/etc/", "/dev/", "/var/run/"];
const PROJECT_FOLDERS: [&str; 11] =
    ["/", "./", "../", "~/", "src/", "target/", "build/", "dist/", "tests/", "node_modules/", "file:/"];
const PRIVATE_DOMAINS: [&str; 3] = [".internal", ".corp", ".lan"];
/// An arrow ends a word, paths have one separator, and redacted text gets the fingerprint that it had before.
const RESPELLINGS: [(&str, &str); 6] = [
    ("->", "-> "),
    ("\\", "/"),
    ("<redacted:ip>", "localhost"),
    ("<redacted:ipv6>", "localhost"),
    ("<redacted:hostname>", "localhost"),
    ("<user>", "user"),
];

/// What a token contributes to an error's identity.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Role {
    /// Part of the wording.
    Word,
    /// A module, class, code, port or anything quoted.
    Name,
    /// Stands for something that varies.
    Mask,
}

/// One word of a message.
pub(super) struct Token<'a> {
    /// Lowercase, or a mask such as `<path>`.
    pub text: Cow<'a, str>,
    /// As it was written.
    pub raw: &'a str,
    pub role: Role,
    /// Whether a colon follows, as it does between a wrapper and what it wraps.
    pub ends_clause: bool,
}

/// A token's text and role.
type Classified = (Cow<'static, str>, Role);

/// Makes a message ready for [`tokens`].
pub(super) fn respell(message: String) -> String {
    if memchr::memchr2(b'>', b'\\', message.as_bytes()).is_none() {
        return message;
    }
    RESPELLINGS.iter().fold(message, |message, (old, new)| message.replace(old, new))
}

/// The tokens of a message, in order.
pub(super) fn tokens(message: &str) -> Vec<Token<'_>> {
    let pieces = split(message);
    let mut tokens: Vec<Token> = Vec::with_capacity(pieces.len());
    for (index, &(piece, opener)) in pieces.iter().enumerate() {
        let raw = piece.trim_end_matches(['.', ':', '!', '?', '\'']).trim_start_matches('\'');
        if raw.contains(char::is_alphanumeric) {
            let previous = tokens.last().map_or("", |token| &token.text);
            let next = pieces.get(index + 1).map_or("", |next| next.0);
            let is_quoted = matches!(opener, '"' | '`' | '‘' | '“') || piece.starts_with('\'');
            let (text, role) =
                plain_word(raw, is_quoted).unwrap_or_else(|| classify(raw, previous, next, is_quoted));
            tokens.push(Token { text, raw, role, ends_clause: false });
        }
        if let Some(last) = tokens.last_mut() {
            last.ends_clause |= piece.ends_with(':');
        }
    }
    tokens
}

/// Each piece with the separator just before it.
fn split(body: &str) -> Vec<(&str, char)> {
    let (mut pieces, mut start, mut opener) = (Vec::with_capacity(body.len() / 4), 0, ' ');
    for (at, c) in body.char_indices().chain([(body.len(), ' ')]) {
        if is_separator(c) {
            if at > start {
                pieces.push((&body[start..at], opener));
            }
            (start, opener) = (at + c.len_utf8(), c);
        }
    }
    pieces
}

#[inline]
fn is_separator(c: char) -> bool {
    let is_quote = matches!(c, '"' | '`' | '‘' | '’' | '“' | '”');
    let is_bracket = matches!(c, '(' | ')' | '[' | ']' | '{' | '}' | '<' | '>');
    is_quote || is_bracket || matches!(c, ',' | ';' | '=' | '|') || c.is_whitespace()
}

fn mask(text: &'static str) -> Classified {
    (text.into(), Role::Mask)
}

fn name(text: String) -> Classified {
    (text.into(), Role::Name)
}

/// What [`classify`] makes of a word of letters alone, as most are, without trying its rules.
fn plain_word(raw: &str, is_quoted: bool) -> Option<(Cow<'_, str>, Role)> {
    let letters = raw.as_bytes();
    if !letters.iter().all(u8::is_ascii_alphabetic) || raw.eq_ignore_ascii_case("localhost") {
        return None;
    }
    let is_camel_case = letters[1..].iter().any(u8::is_ascii_uppercase);
    let has_capital = is_camel_case || letters[0].is_ascii_uppercase();
    let text = if has_capital { raw.to_ascii_lowercase().into() } else { raw.into() };
    Some((text, if is_quoted || is_camel_case { Role::Name } else { Role::Word }))
}

fn classify(raw: &str, previous: &str, next: &str, is_quoted: bool) -> Classified {
    let lower = raw.to_lowercase();
    if lower.bytes().all(|byte| byte.is_ascii_digit()) {
        let is_http_status =
            lower.len() == 3 && lower.starts_with(['4', '5']) && !listed("line column position", previous);
        let is_code = listed(CODE_WORDS, previous)
            || previous.starts_with('-')
            || is_http_status && !listed(UNITS, next);
        return if is_code { name(lower) } else { mask("<n>") };
    }
    if let Some((_, rest)) = split_url(&lower).filter(|(scheme, _)| *scheme != "file") {
        let authority = rest.split(['/', '?']).next().unwrap_or(rest);
        let host = authority.rsplit('@').next().unwrap_or(authority);
        return endpoint(host).unwrap_or_else(|| name(host.to_owned()));
    }
    if lower.starts_with("redacted:") {
        return mask("<id>");
    }
    if let Some(endpoint) = endpoint(&lower) {
        return endpoint;
    }
    if is_time(raw) {
        return mask("<time>");
    }
    if let Some(path) = path(&lower) {
        // A bare name in quotes is what the error is about, and not where it happened.
        let is_subject = is_quoted && !lower.contains(['/', ':']) && !is_generated(&lower);
        return if is_subject { name(lower) } else { path };
    }
    if is_id(raw) {
        return mask("<id>");
    }
    if is_quantity(&lower) {
        return mask("<n>");
    }
    let text = without_versions(&lower);
    if !text.contains(char::is_alphanumeric) {
        return if is_quoted { name(lower) } else { mask("<version>") };
    }
    let has_name_shape = raw
        .contains(|c: char| matches!(c, '0'..='9' | '.' | '_' | '/' | ':' | '@' | '$' | '#'))
        || raw.chars().skip(1).any(char::is_uppercase);
    (text.into(), if is_quoted || has_name_shape { Role::Name } else { Role::Word })
}

/// A URL's scheme, and what follows `://`.
pub(super) fn split_url(word: &str) -> Option<(&str, &str)> {
    find(word, "://").map(|at| (&word[..at], &word[at + 3..]))
}

/// A machine's address varies, but its port tells which service was meant.
fn endpoint(word: &str) -> Option<Classified> {
    let is_machine = |host: &str| {
        matches!(host, "" | "localhost" | "::")
            || host.parse::<Ipv4Addr>().is_ok()
            || host.contains(|c: char| c.is_ascii_digit()) && host.parse::<Ipv6Addr>().is_ok()
            || PRIVATE_DOMAINS.iter().any(|domain| host.ends_with(domain))
    };
    // The client's side of `a:54321->b:5432` has a new port each time.
    let (word, is_client) = word.strip_suffix('-').map_or((word, false), |word| (word, true));
    let word = word.strip_prefix("localhost/").or_else(|| word.strip_prefix('/')).unwrap_or(word);
    match word.rsplit_once(':') {
        Some((host, port)) if is_machine(host) && port.parse::<u16>().is_ok() && word != "::1" => {
            Some(if is_client { mask("<host>") } else { name(format!(":{port}")) })
        }
        _ => is_machine(word).then(|| mask("<host>")),
    }
}

/// Folders vary, and so do the project's own files. The name of a library or a settings file does not.
fn path(word: &str) -> Option<Classified> {
    let file = word.trim_end_matches(|c: char| c.is_ascii_digit() || c == ':');
    let has_position = word[file.len()..].starts_with(':');
    let name = file_name(word);
    let extension =
        file.rsplit('/').next().and_then(|name| name.rsplit_once('.')).map(|(_, extension)| extension);
    let is_rooted =
        PROJECT_FOLDERS.iter().any(|folder| word.starts_with(folder)) || word.get(1..3) == Some(":/");
    if extension.is_some_and(is_source_extension) && !word.starts_with('@') || has_position && is_rooted {
        return Some(mask("<path>"));
    }
    if !is_rooted {
        return None;
    }
    let is_system = SYSTEM_FOLDERS.iter().any(|folder| word.starts_with(folder));
    Some(if is_system || extension.is_some() && !is_generated(name) {
        (without_versions(name).into(), Role::Name)
    } else {
        mask("<path>")
    })
}

/// A path's last part, with its folder if every folder may have such a file or the path is a sibling's.
pub(super) fn file_name(path: &str) -> &str {
    let mut starts = path.rmatch_indices('/').map(|(at, _)| &path[at + 1..]).chain([path]);
    let name = starts.next().unwrap_or(path);
    let needs_folder =
        name == "cargo.toml" || name.split('.').next() == Some("index") || path.starts_with("../");
    starts.next().filter(|with_folder| needs_folder && !is_generated(with_folder)).unwrap_or(name)
}

fn is_generated(name: &str) -> bool {
    name.starts_with("tmp") || name.starts_with(".tmp") || name.split(['.', '-', '_', '/']).any(is_id)
}

fn is_id(word: &str) -> bool {
    let word = word.strip_prefix("sha256:").unwrap_or(word);
    let is_hex = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    let switches = word
        .as_bytes()
        .windows(2)
        .filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit())
        .count();
    let is_random = word.len() >= 12
        && switches >= 6
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    // Windows status codes look like addresses.
    let is_address = word
        .strip_prefix("0x")
        .is_some_and(|digits| is_hex(digits) && !(digits.len() == 8 && digits.starts_with(['8', 'c', 'C'])));
    is_random || is_address || word.len() >= 7 && is_hex(word) && word.contains(|c: char| c.is_ascii_digit())
}

fn is_quantity(word: &str) -> bool {
    let unit = word.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    unit.len() < word.len() && listed("ms s m h ns us µs b kb mb gb kib mib gib % th st nd rd", unit)
}

/// Whether a version is part of a name, as in `gtk-3.0` and `libfoo-1.2.so`, and not an archive's release.
fn is_series(version: &str) -> bool {
    let numbers = version.split('.').take_while(|part| part.starts_with(|c: char| c.is_ascii_digit()));
    numbers.count() == 2 && !version.rsplit('.').next().is_some_and(|ending| listed(ARCHIVES, ending))
}

/// Drops the version from `name@1.2`, `group:name:jar:1.2` or `name-1.2.jar`, and the hash from `Object@1f2e3d`.
fn without_versions(word: &str) -> String {
    let is_version = |rest: &str| {
        let number = rest.trim_start_matches(['v', '^', '~']);
        let after = number.trim_start_matches(|c: char| c.is_ascii_digit());
        after.len() < number.len() && after.starts_with('.')
    };
    let starts_version = |&(at, separator): &(usize, &str)| {
        let rest = &word[at + 1..];
        let numbered = rest.starts_with(|c: char| c.is_ascii_digit());
        is_version(rest) && !(separator == "-" && is_series(rest))
            || separator == "@" && at > 0 && (numbered || is_id(rest))
            || separator == "#" && at > 0 && numbered
    };
    if is_version(word) {
        return String::new();
    }
    let end = word.match_indices([':', '@', '-', '#']).find(starts_version).map_or(word.len(), |(at, _)| at);
    // A version of four numbers may have been redacted as an address.
    let name = &word[..find(&word[..end], ":jar:").unwrap_or(end)];
    name.strip_suffix(":jar").or_else(|| name.strip_suffix(":pom")).unwrap_or(name).to_owned()
}
