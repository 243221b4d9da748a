//! One redaction rule, and how it is applied.

use super::pattern::Pattern;

/// A match in its surroundings.
pub(super) struct Found<'a> {
    /// The output so far, up to the value.
    pub before: &'a str,
    /// The part of the match that precedes the value.
    pub lead: &'a str,
    pub value: &'a str,
    pub after: &'a str,
    /// Whether to pass over what the protocol's client would.
    pub protocol_only: bool,
}

impl Found<'_> {
    /// The character just before the whole match, or a space at the start.
    pub fn preceding(&self) -> char {
        self.before[..self.before.len() - self.lead.len()].chars().next_back().unwrap_or(' ')
    }

    /// Whether the match starts a word of a command. The protocol's client looks nowhere else.
    pub fn is_placed_as_argument(&self) -> bool {
        !self.protocol_only || self.preceding().is_whitespace()
    }

    /// Whether the value neither continues nor is continued by a word or one of `others`.
    pub fn stands_apart(&self, others: &str) -> bool {
        let joins = |c: char| c.is_alphanumeric() || c == '_' || others.contains(c);
        !self.before.ends_with(joins) && !self.after.starts_with(joins)
    }
}

pub(super) type Check = fn(&Found) -> bool;

/// Which policies use a rule.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    Always,
    /// Catches what the protocol's own client lets through.
    Extra,
}

/// Replaces the pattern's last group that matched, or else its whole match.
pub(super) struct Rule {
    pub kind: &'static str,
    pub scope: Scope,
    pub pattern: Pattern,
    accepts: Check,
    /// What else a match needs in order to be no part of a program. `None` if it never can be told.
    pub in_code: Option<Check>,
}

impl Rule {
    pub const fn new(kind: &'static str, needles: &'static str, source: &'static str) -> Self {
        Self {
            kind,
            scope: Scope::Always,
            pattern: Pattern::new(needles, source),
            accepts: |_| true,
            in_code: None,
        }
    }

    /// Adds the checks that a linear-time pattern cannot make.
    pub const fn when(mut self, accepts: Check) -> Self {
        self.accepts = accepts;
        self
    }

    /// Applies the rule to source code too, where a match also passes this check.
    pub const fn in_code(mut self, is_unmistakable: Check) -> Self {
        self.in_code = Some(is_unmistakable);
        self
    }

    pub const fn scope(mut self, scope: Scope) -> Self {
        self.scope = scope;
        self
    }

    /// The redacted text and the number of replacements, if there were any.
    pub fn apply(&self, text: &str, protocol_only: bool, also: Check) -> Option<(String, usize)> {
        // Most candidates do not match, and this needs no room for groups.
        if !self.pattern.is_match(text) {
            return None;
        }
        let (mut output, mut copied, mut count) = (String::new(), 0, 0);
        for groups in self.pattern.regex().captures_iter(text.as_bytes()) {
            let (whole, group) = (groups.get(0)?, groups.iter().flatten().last()?);
            let (Some(lead), Some(value)) = (text.get(whole.start()..group.start()), text.get(group.range()))
            else {
                continue;
            };
            output.push_str(&text[copied..group.start()]);
            copied = group.start();
            let found = Found { before: &output, lead, value, after: &text[group.end()..], protocol_only };
            if !value.starts_with('<') && (self.accepts)(&found) && also(&found) {
                match self.kind {
                    "home_path" => output.push_str("<user>"),
                    "password_assignment" => output.push_str("<redacted:secret>"),
                    kind => output.extend(["<redacted:", kind, ">"]),
                }
                (copied, count) = (group.end(), count + 1);
            }
        }
        (count > 0).then(|| (output + &text[copied..], count))
    }
}
