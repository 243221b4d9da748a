//! Finds the error in a log and says what identifies it.
//!
//! [`diagnose`] ranks a log's lines, follows the best one to its root cause and reduces that to a
//! [`Signature`]. Equal errors share a [`Signature::fingerprint`]; [`same_cause`] decides whether a
//! text search's hit is the same error in other words. [`fp2`] is the trail protocol's own key.

mod cues;
pub mod fp2;
mod fp2_ambiguity;
mod fp2_label;
mod fp2_unit;
mod known;
mod line;
mod message;
mod normalize;
mod scan;
mod shapes;
mod signature;
mod terminal;
#[cfg(test)]
mod tests;
mod vocabulary;

pub use signature::{Signature, Specificity, same_cause};

use message::Message;
use scan::Candidate;

/// The error that matters in a log.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Diagnosis {
    /// The line that it starts on, counted from 0.
    pub line_index: usize,
    /// That line and any that complete its message, without colours and not yet redacted.
    pub text: String,
    /// The exception's class or the compiler's code, such as `KeyError` or `E0502`.
    pub error_type: Option<String>,
    /// What identifies it.
    pub signature: Signature,
}

/// Finds the error in a whole log or a single line. `None` means that the text shows no failure.
pub fn diagnose(log: &str) -> Option<Diagnosis> {
    let mut summary = None;
    for candidate in scan::candidates(log) {
        let diagnosis = root_cause(log, candidate);
        if diagnosis.signature.specificity > Specificity::Summary {
            return Some(diagnosis);
        }
        summary.get_or_insert(diagnosis);
    }
    summary
}

/// Like [`diagnose`], for a text that the caller knows to be an error: failing all else, its first line is.
pub fn diagnose_failure(text: &str) -> Diagnosis {
    diagnose(text).unwrap_or_else(|| {
        let offset = text.len() - text.trim_start().len();
        read(text, Candidate::at(text[..offset].matches('\n').count(), offset))
    })
}

/// One wrapper hides many causes, so the deepest cause that says enough stands for the error.
fn root_cause(log: &str, head: Candidate) -> Diagnosis {
    let mut best = read(log, head);
    for (lines, bytes) in message::causes(&log[head.offset..]) {
        if best.signature.is_well_known {
            break;
        }
        let cause = read(log, Candidate::at(head.line_index + lines, head.offset + bytes));
        if cause.signature.specificity >= best.signature.specificity {
            best = cause;
        }
    }
    best
}

fn read(log: &str, at: Candidate) -> Diagnosis {
    let message = Message::read(&log[at.offset..], at.ends_traceback);
    let mut signature = Signature::of(&message);
    if at.is_heading && !signature.is_well_known {
        signature.specificity = Specificity::Summary;
    }
    Diagnosis { line_index: at.line_index, text: message.text, error_type: message.error_type, signature }
}
