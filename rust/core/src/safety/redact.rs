//! Removes secrets and personal data from a text.

use super::pattern::Sieve;
use super::personal::PERSONAL;
use super::rule::{Rule, Scope};
use super::secrets::SECRETS;
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// One replacement can expose another match. Real text settles in two rounds.
const MAX_ROUNDS: usize = 6;

static RULES: LazyLock<Sieve<Rule>> =
    LazyLock::new(|| Sieve::new(SECRETS.iter().chain(&PERSONAL), |rule| &rule.pattern));

static KEYS: LazyLock<Sieve<Rule>> =
    LazyLock::new(|| Sieve::new(SECRETS.iter().filter(|rule| rule.in_code.is_some()), |rule| &rule.pattern));

/// How many values of each kind were removed.
pub type Counts = BTreeMap<&'static str, usize>;

/// What to leave in. The default leaves the least.
#[derive(Clone, Copy, Default, Debug)]
pub struct Policy {
    /// Removes only what the protocol's client would, so that its `fp2` keys stay equal to ours.
    ///
    /// That client misses some secrets, such as `curl -u user:password`. Use this to compute a key,
    /// and never for text that is stored or sent.
    pub protocol_only: bool,
}

/// Replaces each secret with `<redacted:KIND>` and adds to `counts`. A second pass changes nothing.
pub fn redact<'a>(text: &'a str, policy: Policy, counts: &mut Counts) -> Cow<'a, str> {
    let applies = |scope| scope == Scope::Always || !policy.protocol_only;
    let mut text = Cow::Borrowed(text);
    for _ in 0..MAX_ROUNDS {
        let mut is_settled = true;
        let rules: Vec<_> = RULES.candidates([&*text]).filter(|rule| applies(rule.scope)).collect();
        for rule in rules {
            if let Some((redacted, count)) = rule.apply(&text, policy.protocol_only, |_| true) {
                *counts.entry(rule.kind).or_default() += count;
                (text, is_settled) = (Cow::Owned(redacted), false);
            }
        }
        if is_settled {
            return text;
        }
    }
    // Only a text built for the purpose gets here. Dropping it keeps the time linear and leaks nothing.
    *counts.entry("password_assignment").or_default() += 1;
    Cow::Borrowed("<redacted:secret>")
}

/// Replaces only what has the format of a key, so that source code keeps its meaning.
pub fn redact_keys(code: &str) -> Cow<'_, str> {
    KEYS.candidates([code]).fold(Cow::Borrowed(code), |code, rule| {
        let applied = rule.in_code.and_then(|is_unmistakable| rule.apply(&code, false, is_unmistakable));
        applied.map_or(code, |(redacted, _)| Cow::Owned(redacted))
    })
}
