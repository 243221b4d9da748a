//! Makes a trail safe to keep, and works out what it is filed under.

use super::Environment;
use crate::errors::{self, Diagnosis, Signature, fp2};
use crate::safety::{Counts, Policy, redact, screen};
use crate::{Error, Result};
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};
use std::borrow::Cow;

/// Fields that hold logs and code. They quote anything, and are never shown to a model as advice.
const VERBATIM: [&str; 6] = ["raw_logs", "error_message", "command", "diff", "evidence", "file_path"];
/// Fields whose values must keep their form, and which redaction would take for addresses or owners.
const FORMAL: [&str; 5] = ["protocol_version", "version", "os_version", "framework_version", "sdk_version"];

/// The tag by which an author says that a fix does not depend on the package that the error names.
const ANY_SUBJECT: &str = "any-subject";

/// A trail that passed the schema, redacted and ready to keep.
pub struct Prepared {
    /// How many values of each kind were removed.
    pub redactions: Counts,
    /// The protocol's key for its error.
    pub fp2: String,
    /// Why it must not be kept, if it must not.
    pub rejections: Vec<&'static str>,
    pub(super) trail: Value,
    pub(super) fp2_is_telling: bool,
    pub(super) signature: Signature,
    pub(super) environment: Environment,
}

/// The error in a log, redacted. With `must_find`, a text that shows no failure is taken as one.
pub fn find_error(log: &str, must_find: bool) -> Option<Diagnosis> {
    let found = if must_find { errors::diagnose_failure(log) } else { errors::diagnose(log)? };
    Some(match redact(&found.text, Policy::default(), &mut Counts::new()) {
        Cow::Owned(text) if text != found.text => {
            Diagnosis { line_index: found.line_index, ..errors::diagnose_failure(&text) }
        }
        _ => found,
    })
}

impl Prepared {
    /// Prepares a trail from its JSON.
    pub fn new(json: &[u8]) -> Result<Self> {
        let mut trail: Value =
            serde_json::from_slice(json).map_err(|error| Error::Input(error.to_string()))?;
        // Clients compute the key from their own, more lenient redaction.
        let line =
            redact(error_line(&trail), Policy { protocol_only: true }, &mut Counts::new()).into_owned();
        let normalized = fp2::normalize(&line);
        let (mut redactions, mut rejections) = (Counts::new(), Vec::new());
        clean(&mut trail, "", &mut redactions, &mut rejections);
        let stated = errors::diagnose_failure(error_line(&trail)).signature;
        let logged = || errors::diagnose(text(&trail["problem"]["raw_logs"])).map(|found| found.signature);
        let signature = if stated.is_specific() { stated } else { logged().unwrap_or(stated) };
        let is_general = items(&trail["tags"]).any(|tag| tag == ANY_SUBJECT);
        let signature = signature.for_any_subject().filter(|_| is_general).unwrap_or(signature);
        Ok(Self {
            fp2: fp2::key_of_normalized(&normalized),
            fp2_is_telling: !fp2::has_lost_identity(&normalized),
            environment: Environment::deserialize(&trail["environment"]).unwrap_or_default(),
            trail,
            redactions,
            rejections,
            signature,
        })
    }

    /// The redacted trail as JSON.
    pub fn json(&self) -> String {
        serde_json::to_string(&self.trail).expect("plain data always encodes")
    }

    /// Whether a search of our own for the error in `log` would offer it.
    pub fn answers(&self, log: &str) -> bool {
        find_error(log, true).is_some_and(|Diagnosis { signature, .. }| {
            errors::same_cause(&signature, &self.signature)
                || signature.for_any_subject().is_some_and(|general| general == self.signature)
        })
    }

    /// The commands that it would have an agent run.
    pub fn commands(&self) -> Vec<String> {
        let solution = &self.trail["solution"];
        let run = items(&solution["shell_commands_executed"]).map(|entry| text(&entry["command"]));
        run.chain(solution["verification_method"]["command"].as_str()).map(str::to_owned).collect()
    }

    /// The same for two trails with the same error, environment and fix.
    pub(super) fn fix_key(&self) -> String {
        let solution = &self.trail["solution"];
        let mut patches: Vec<String> = items(&solution["code_patches"])
            .map(|patch| format!("{} {}", patch["file_path"], patch["diff"]))
            .collect();
        patches.sort();
        let commands: Vec<&str> =
            items(&solution["shell_commands_executed"]).map(|entry| text(&entry["command"]).trim()).collect();
        let steps = (commands.is_empty() && patches.is_empty()).then_some(&solution["steps"]);
        let digest = Sha256::digest(crate::store::encode(&(
            &self.signature.normalized,
            self.environment.label(),
            commands,
            patches,
            steps,
        )));
        let fix = u128::from_be_bytes(*digest.first_chunk().expect("SHA-256 gives 32 bytes"));
        format!("{} {fix:032x}", self.signature.fingerprint())
    }

    /// From 0.3 to 0.8, by how much of a proof and of the way there it records.
    pub(super) fn quality(&self) -> f64 {
        let solution = &self.trail["solution"];
        let merits = [
            !matches!(text(&solution["verification_method"]["type"]), "none" | "manual_inspection"),
            !text(&solution["verification_method"]["evidence"]).is_empty(),
            items(&solution["shell_commands_executed"])
                .chain(items(&solution["code_patches"]))
                .next()
                .is_some(),
            items(&self.trail["problem"]["failed_approaches"]).next().is_some(),
            text(&solution["root_cause"]).len() >= 40,
        ];
        0.3 + 0.1 * merits.iter().filter(|&&has| has).count() as f64
    }
}

fn clean(value: &mut Value, key: &str, counts: &mut Counts, rejections: &mut Vec<&'static str>) {
    match value {
        Value::String(text)
            if FORMAL.contains(&key) && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') => {}
        Value::String(text) => {
            if let Cow::Owned(redacted) = redact(text, Policy::default(), counts) {
                *text = redacted;
            }
            let threat = if VERBATIM.contains(&key) { None } else { screen(text) };
            rejections
                .extend(threat.map(|threat| threat.reason()).filter(|reason| !rejections.contains(reason)));
        }
        Value::Array(values) => values.iter_mut().for_each(|value| clean(value, key, counts, rejections)),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(key, value)| clean(value, key, counts, rejections))
        }
        _ => {}
    }
}

fn error_line(trail: &Value) -> &str {
    let problem = &trail["problem"];
    let lines = || text(&problem["raw_logs"]).lines().filter(|line| !line.trim().is_empty());
    let stated = Some(text(&problem["error_message"])).filter(|message| !message.trim().is_empty());
    stated
        .or_else(|| lines().find(|line| line.contains(text(&problem["error_type"]))))
        .or_else(|| lines().next())
        .unwrap_or("")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
