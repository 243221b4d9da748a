//! Peels a log line down to its message: times, tags, positions and labels come off.

use super::shapes::{is_source_extension, is_time, split_exception};
use super::vocabulary::listed;

const MAX_LAYERS: usize = 12;
const MAX_TAG_BYTES: usize = 48;
const ERROR_PREFIXES: [&str; 8] =
    ["(error) ", "npm ERR!", "npm error", "##[error]", "E  ", "E: ", "e: ", "gyp ERR!"];
const PLAIN_PREFIXES: [&str; 11] = [
    "stderr: ",
    "remote: ",
    "> ",
    "- ",
    "× ",
    "╰─▶ ",
    "│ ",
    "Uncaught ",
    "Unhandled ",
    "[cause]: ",
    "Caused by: ",
];

/// How serious a line's author said that it is.
#[derive(Clone, Copy, PartialEq, Default)]
pub(super) enum Level {
    #[default]
    Unstated,
    /// A warning, a note or progress.
    Harmless,
    Error,
}

/// A line's message, and what came before it.
#[derive(Default)]
pub(super) struct Line<'a> {
    /// By the innermost label: Maven tags a compiler's warnings as errors when the build fails.
    pub level: Level,
    /// It began with a logger's time, so a program wrote it and may well have carried on.
    pub is_logged: bool,
    /// It began with a place in a source file.
    pub has_position: bool,
    /// A compiler's code, such as `E0502` or `TS2322`.
    pub code: Option<&'a str>,
    pub body: &'a str,
}

impl<'a> Line<'a> {
    /// Parses a line that came from [`visible`](super::terminal::visible).
    pub fn parse(text: &'a str) -> Self {
        let mut line = Self { body: text.trim(), ..Self::default() };
        for _ in 0..MAX_LAYERS {
            let Some(rest) = line.peel() else { break };
            line.body = rest.trim_start();
        }
        line
    }

    /// Whether this is one entry of a stack trace.
    pub fn is_frame(&self) -> bool {
        ["at ", "File \"", "... "].iter().any(|start| self.body.starts_with(start))
    }

    fn peel(&mut self) -> Option<&'a str> {
        let body = self.body;
        let (word, rest) = split_word(body);
        if is_time(word) {
            // A CI runner stamps every line, in UTC; that says nothing about who wrote it.
            self.is_logged |= !word.trim_end_matches(']').ends_with('Z');
            return Some(rest);
        }
        if let Some(rest) = after_any(&ERROR_PREFIXES, body) {
            self.level = Level::Error;
            return Some(rest);
        }
        if let Some(rest) = after_any(&PLAIN_PREFIXES, body) {
            return Some(rest);
        }
        // Python draws a margin beside the members of an exception group.
        if let Some(rest) = body.strip_prefix("| ").filter(|rest| split_exception(rest, false).is_some()) {
            return Some(rest);
        }
        if let Some(thread) = body.strip_prefix("Exception in thread \"") {
            self.level = Level::Error;
            return thread.split_once('"').map(|(_, rest)| rest);
        }
        after_stream_name(word, rest)
            .or_else(|| self.peel_tag())
            .or_else(|| self.peel_label(body))
            .or_else(|| self.peel_position())
            .or_else(|| self.peel_speaker(word, rest))
    }

    fn peel_tag(&mut self) -> Option<&'a str> {
        let inside = self.body.strip_prefix('[')?;
        let end = inside.bytes().take(MAX_TAG_BYTES).position(|byte| byte == b']')?;
        let (tag, rest) = (inside[..end].trim(), &inside[end + 1..]);
        match level_of(tag) {
            Some(level) => self.level = level,
            None if is_time(split_word(tag).0) => self.is_logged = true,
            None if tag.starts_with(char::is_uppercase) || tag == "rejected" => return None,
            None => {}
        }
        Some(rest.strip_prefix(':').unwrap_or(rest))
    }

    /// Takes off `error:`, `fatal error:`, `ERROR`, `error[E0502]:` or `error TS2322:`.
    fn peel_label(&mut self, text: &'a str) -> Option<&'a str> {
        let (label, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_alphabetic).count());
        let level = level_of(label)?;
        let (next, after_next) = split_word(rest.trim_start());
        let code =
            next.strip_suffix(':').map(|code| code.trim_matches(['[', ']'])).filter(|code| is_code(code));
        // MySQL writes `ERROR 2002 (HY000): ...`.
        let code = code
            .or_else(|| Some(next).filter(|code| code.parse::<u16>().is_ok() && after_next.starts_with('(')));
        let message = if code.is_some() {
            self.code = code;
            after_next
        } else if let Some(message) =
            rest.strip_prefix(':').filter(|message| message.is_empty() || message.starts_with(' '))
        {
            message
        } else {
            let shouted = label.bytes().all(|byte| byte.is_ascii_uppercase());
            let opens_sentence =
                label.starts_with(char::is_lowercase) && next.starts_with(char::is_uppercase);
            (rest.starts_with(' ') && (shouted || opens_sentence || next == "error:")
                || rest.is_empty() && shouted)
                .then_some(rest)?
        };
        self.level = level;
        Some(message)
    }

    /// Takes off `a.c:3:10:`, `A.java:[3,10]`, `a.ts(3,10):` or `a.c:(.text+0x1):`.
    fn peel_position(&mut self) -> Option<&'a str> {
        let body = self.body;
        let drive = if matches!(body.as_bytes(), [_, b':', b'\\' | b'/', ..]) { 2 } else { 0 };
        let rooted = drive > 0 || body.starts_with('/');
        let end = drive
            + body[drive..]
                .bytes()
                .position(|byte| matches!(byte, b':' | b'(') || byte == b' ' && !rooted)?;
        let extension = body[..end].rsplit_once('.')?.1;
        let (place, rest) = split_word(&body[end..]);
        let is_numbered = place.trim_start_matches([':', '[', '(']).starts_with(|c: char| c.is_ascii_digit());
        let is_place = is_numbered
            || place.starts_with(":(.")
            || place == ":" && rooted && is_source_extension(extension);
        if !is_place
            || !(is_source_extension(extension) || listed("h hpp hh xml json yaml yml toml", extension))
        {
            return None;
        }
        self.has_position = true;
        // The Go compiler labels nothing, and has no warnings.
        if extension == "go" && place.matches(':').count() == 3 {
            self.level = Level::Error;
        }
        Some(rest)
    }

    /// Takes off the program's or thread's name in `psql: error: ...` and `12:00:01 main ERROR ...`.
    fn peel_speaker(&mut self, word: &str, rest: &'a str) -> Option<&'a str> {
        let is_name =
            word.ends_with(':') && !word.contains(char::is_uppercase) || self.is_logged || word == "npm";
        if is_name && self.level == Level::Unstated {
            if word == "npm" && (rest.starts_with("warn") || rest.starts_with("notice")) {
                self.level = Level::Harmless;
                return Some(rest);
            }
            return self.peel_label(rest.trim_start());
        }
        None
    }
}

fn after_any<'a>(prefixes: &[&str], text: &'a str) -> Option<&'a str> {
    let first = text.as_bytes().first()?;
    prefixes
        .iter()
        .filter(|prefix| prefix.as_bytes()[0] == *first)
        .find_map(|prefix| text.strip_prefix(prefix))
}

fn split_word(text: &str) -> (&str, &str) {
    let end = text.bytes().position(|byte| byte == b' ' || byte == b'\t');
    end.map_or((text, ""), |end| (&text[..end], &text[end + 1..]))
}

fn level_of(label: &str) -> Option<Level> {
    let among = |labels: &[&str]| labels.iter().any(|known| known.eq_ignore_ascii_case(label));
    if among(&["error", "fatal", "panic", "severe", "critical"]) {
        return Some(Level::Error);
    }
    among(&["info", "warn", "warning", "debug", "trace", "note", "notice", "hint", "help"])
        .then_some(Level::Harmless)
}

fn is_code(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_uppercase())
        && word.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
        && word.contains(|c: char| c.is_ascii_digit() || c == '_')
}

/// Takes off Docker's `#7 1.52` and Compose's `web-1  |`.
fn after_stream_name<'a>(word: &str, rest: &'a str) -> Option<&'a str> {
    if word.strip_prefix('#').is_some_and(|step| step.parse::<u16>().is_ok()) {
        let (seconds, message) = split_word(rest);
        return Some(if seconds.contains('.') && seconds.parse::<f32>().is_ok() { message } else { rest });
    }
    let is_service = word.starts_with(char::is_alphabetic) && word.ends_with(|c: char| c.is_ascii_digit());
    rest.trim_start().strip_prefix("| ").filter(|_| is_service)
}
