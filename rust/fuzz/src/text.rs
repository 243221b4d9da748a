//! Parsers of free text, and of trails.

use messor_core::errors::{self, fp2, same_cause};
use messor_core::phrasing::{self, Gist, Shape};
use messor_core::safety::{self, Counts, Policy};
use messor_core::tokens;
use messor_core::trails::Prepared;

/// A log's error lies within it, matches itself, and does not depend on the kind of line end.
pub fn errors(input: &[u8]) {
    let log = String::from_utf8_lossy(input);
    let found = errors::diagnose_failure(&log);
    assert!(found.line_index < log.split('\n').count());
    assert_eq!(same_cause(&found.signature, &found.signature), found.signature.is_specific());
    assert_eq!(errors::diagnose_failure(&log.replace('\n', "\r\n")), found);
    let last = errors::diagnose_failure(log.lines().last().unwrap_or_default()).signature;
    assert_eq!(same_cause(&found.signature, &last), same_cause(&last, &found.signature));
}

/// The passes over bytes and those over characters come to the same text.
pub fn fp2(input: &[u8]) {
    let line = String::from_utf8_lossy(input);
    let normalized = fp2::normalize(&line);
    assert!(normalized.chars().count() <= 300);
    fp2::has_lost_identity(&normalized);
    // An ideographic space is no ASCII, and composes to a plain one.
    assert_eq!(fp2::normalize(&format!("\u{3000}{line}")), fp2::normalize(&format!(" {line}")));
}

/// A second redaction changes nothing.
pub fn redaction(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    for protocol_only in [false, true] {
        let policy = Policy { protocol_only };
        let once = safety::redact(&text, policy, &mut Counts::new());
        assert_eq!(safety::redact(&once, policy, &mut Counts::new()), once);
    }
    safety::screen(&text);
    safety::assess(text.lines());
}

/// A prepared trail has nothing left to redact.
pub fn trail(input: &[u8]) {
    let Ok(once) = Prepared::new(input) else { return };
    once.commands();
    let twice = Prepared::new(once.json().as_bytes()).unwrap();
    assert!(twice.redactions.is_empty() && twice.rejections == once.rejections);
}

/// A task's values come from its text, and two tasks of one shape have as many.
pub fn phrasing(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (task, other) = text.split_once('\n').unwrap_or((&text, ""));
    assert!(tokens::estimate(&text) <= text.split_inclusive('\n').map(tokens::estimate).sum());
    assert_eq!(phrasing::wording(&format!(" {task} ")), phrasing::wording(task));
    Gist::of(task);
    let Some(shape) = Shape::of(task) else { return };
    assert!(shape.values.iter().flat_map(|value| value.split(' ')).all(|word| task.contains(word)));
    assert_eq!(shape.changes(&shape), Some(Vec::new()));
    if let Some(other) = Shape::of(other).filter(|other| other.pattern == shape.pattern) {
        assert_eq!(shape.values.len(), other.values.len());
        assert_eq!(shape.changes(&other).is_some(), other.changes(&shape).is_some());
    }
}
