//! A stored trail, its strength, and how it is shown.

use super::Environment;
use crate::errors::Signature;
use crate::safety::{Risk, assess};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

const HALF_LIFE_DAYS: f64 = 90.0;
const SECONDS_PER_DAY: f64 = 86_400.0;

/// How a trail went for someone who tried it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Outcome {
    Worked,
    PartiallyWorked,
    Failed,
    NotApplicable,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Status {
    #[default]
    Indexed,
    Merged,
    Rejected,
    Removed,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Outcomes {
    pub worked: u32,
    pub partially_worked: u32,
    pub failed: u32,
    pub not_applicable: u32,
}

impl Outcomes {
    pub fn add(&mut self, outcome: Outcome) {
        let tally = match outcome {
            Outcome::Worked => &mut self.worked,
            Outcome::PartiallyWorked => &mut self.partially_worked,
            Outcome::Failed => &mut self.failed,
            Outcome::NotApplicable => &mut self.not_applicable,
        };
        *tally = tally.saturating_add(1);
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Caveat {
    pub outcome: Outcome,
    pub environment: String,
    pub note: String,
    pub at: String,
    pub risk: Option<String>,
}

/// The order of fields is the stored format. Only an indexed record has a trail in it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub id: String,
    pub status: Status,
    pub fp2: String,
    pub fix_key: String,
    pub author: String,
    pub trail: String,
    pub signature: Option<Signature>,
    pub environment: Environment,
    pub category: String,
    pub commands: Vec<String>,
    pub quality: f64,
    pub created_at: f64,
    pub last_success_at: Option<f64>,
    pub outcomes: Outcomes,
    pub confirmed_in: Vec<String>,
    pub caveats: Vec<Caveat>,
    pub amends: Option<String>,
    pub amended_by: Vec<String>,
    pub merged_into: Option<String>,
    pub reasons: Vec<String>,
    #[serde(default)]
    pub is_ageless: bool,
    /// The tables and keys of the full lists in which it made room for another.
    #[serde(default)]
    pub displaced_from: Vec<(String, String)>,
}

#[derive(Clone, Copy, Serialize)]
pub(super) struct Match {
    pub via: &'static str,
    pub score: f64,
    pub environment_overlap: Option<f64>,
}

/// A record as the protocol shows it: as a result, a feed item or a status.
#[derive(Serialize)]
pub(super) struct View<'a> {
    trail_id: &'a str,
    status: Status,
    fingerprint: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    merged_into: Option<&'a str>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    reasons: &'a [String],
    #[serde(flatten)]
    indexed: Option<Indexed<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trail: Option<&'a RawValue>,
}

#[derive(Serialize)]
struct Indexed<'a> {
    strength: f64,
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    matched: Option<Match>,
    outcomes: Outcomes,
    risk: Risk,
    amends: Option<&'a str>,
    amended_by: &'a [String],
    created_at: String,
    last_success_at: Option<String>,
    last_confirmed_at: Option<String>,
    caveats: &'a [Caveat],
    category: &'a str,
    quality: f64,
    environments_confirmed: usize,
}

/// The lower Wilson bound on the chance of working, halved for every 90 days without a success.
pub fn strength(worked: f64, partial: f64, failed: f64, quality: f64, days: f64) -> f64 {
    const Z: f64 = 1.96;
    let count = worked + partial + failed + 2.0;
    let share = (worked + partial / 2.0 + 2.0 * quality) / count;
    let spread = Z * (share * (1.0 - share) / count + Z * Z / (4.0 * count * count)).sqrt();
    ((share + Z * Z / (2.0 * count) - spread) / (1.0 + Z * Z / count)).max(0.0)
        * 0.5f64.powf(days.max(0.0) / HALF_LIFE_DAYS)
}

impl Record {
    pub fn strength(&self, now: f64) -> f64 {
        let Outcomes { worked, partially_worked, failed, .. } = self.outcomes;
        let days = (now - self.last_success_at.unwrap_or(self.created_at)) / SECONDS_PER_DAY;
        strength(
            worked.into(),
            partially_worked.into(),
            failed.into(),
            self.quality,
            if self.is_ageless { 0.0 } else { days },
        )
    }

    /// A trail that keeps failing is a wrong trail, and is no longer offered.
    pub fn is_discredited(&self) -> bool {
        self.outcomes.failed >= 3
            && self.outcomes.failed > 3 * (self.outcomes.worked + self.outcomes.partially_worked)
    }

    pub fn view(&self, matched: Option<Match>, now: f64) -> View<'_> {
        let indexed = (self.status == Status::Indexed).then(|| Indexed {
            strength: rounded(self.strength(now)),
            matched,
            outcomes: self.outcomes,
            risk: assess(self.commands.iter().map(String::as_str)),
            amends: self.amends.as_deref(),
            amended_by: &self.amended_by,
            created_at: timestamp(self.created_at),
            last_success_at: self.last_success_at.map(timestamp),
            last_confirmed_at: self.last_success_at.map(timestamp),
            caveats: &self.caveats,
            category: &self.category,
            quality: rounded(self.quality),
            environments_confirmed: self.confirmed_in.len(),
        });
        View {
            trail_id: &self.id,
            status: self.status,
            fingerprint: &self.fp2,
            merged_into: self.merged_into.as_deref(),
            reasons: &self.reasons,
            trail: serde_json::from_str(&self.trail).ok(),
            indexed,
        }
    }
}

pub(super) fn rounded(score: f64) -> f64 {
    (score * 1000.0).round() / 1000.0
}

pub(super) fn timestamp(seconds: f64) -> String {
    jiff::Timestamp::from_second(seconds as i64).unwrap_or_default().to_string()
}

pub(super) fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("plain data always encodes")
}
