//! What makes a trail safe to share and to show to a model.
//!
//! [`redact`] removes secrets and personal data, [`assess`] flags risky shell commands and
//! [`screen`] looks for instructions aimed at the model that reads a trail. All three are lists of
//! rules: a text that passes is one on which no rule fired, and is still untrusted.

mod disguise;
mod injection;
mod pattern;
mod personal;
mod redact;
mod risk;
mod risk_rules;
mod rule;
mod secrets;
#[cfg(test)]
mod tests;
mod versions;

pub use injection::{Threat, screen};
pub use redact::{Counts, Policy, redact, redact_keys};
pub use risk::{Flag, Level, Risk, assess};
