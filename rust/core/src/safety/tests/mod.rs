mod commands;
mod redaction;

use super::{injection, personal, risk_rules, secrets};

#[test]
fn every_pattern_compiles() {
    let redactions = secrets::SECRETS.iter().chain(&personal::PERSONAL).map(|rule| &rule.pattern);
    let risks = risk_rules::RISKS.iter().map(|rule| &rule.pattern);
    for pattern in redactions.chain(risks).chain(injection::PATTERNS.iter().map(|(_, pattern)| pattern)) {
        assert!(!pattern.regex().is_match(b""));
    }
}
