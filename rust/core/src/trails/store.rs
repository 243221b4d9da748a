//! Publishing, reporting on and withdrawing trails.

use super::catalogue::{Catalogue, Change, labels, number};
use super::record::{Caveat, Outcome, Outcomes, Record, Status, rounded, timestamp, to_json};
use super::shelves::{self, BY_FINGERPRINT};
use super::{Environment, Prepared};
use crate::safety::{Counts, Level, Policy, assess, redact, screen};
use crate::store::{Journal, Transaction, decode_or_default, encode};
use crate::{Error, Result};
use serde::Deserialize;
use std::sync::{Arc, Mutex};
use uuid::Uuid;

pub(super) const TRAILS: &str = "trail";
/// A fix's key begins with its error's fingerprint, so in the same table both are written to one page.
const BY_FIX: &str = BY_FINGERPRINT;
const REPORTED: &str = "reported";
const KEPT_CAVEATS: usize = 5;
const KEPT_ENVIRONMENTS: usize = 32;
const SECONDS_BETWEEN_REPORTS: f64 = 86_400.0;

/// The trails of one journal.
pub struct Trails {
    pub(super) journal: Arc<dyn Journal>,
    pub(super) catalogue: Mutex<Catalogue>,
}

/// Who publishes a trail, and what it brings with it if it comes from an export.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Publication {
    /// Empty for the owner of the store.
    pub author: String,
    /// The trail that it improves on.
    pub amends: Option<String>,
    /// Whether the trail that it amends is kept in another journal.
    amends_elsewhere: bool,
    /// Its id, if it has one already. Publishing an id twice changes nothing.
    pub trail_id: Option<String>,
    created_at: Option<f64>,
    last_success_at: Option<f64>,
    outcomes: Outcomes,
    caveats: Vec<Caveat>,
    /// Whether only failures weaken it, and time does not.
    is_ageless: bool,
}

/// How a trail went.
#[derive(Deserialize)]
pub struct Report {
    outcome: Outcome,
    /// Empty for the owner of the store, whose reports always count.
    #[serde(default)]
    agent: String,
    #[serde(default)]
    notes: Option<String>,
    #[serde(default)]
    environment: Option<Environment>,
}

impl Trails {
    /// Nothing is read until it is needed.
    pub fn new(journal: Arc<dyn Journal>) -> Self {
        Self { journal, catalogue: Mutex::default() }
    }

    /// Keeps all of these trails or none, and gives each one's status as JSON.
    pub fn publish(&self, trails: &[(&Prepared, Publication)], now: f64) -> Result<Vec<Vec<u8>>> {
        self.journal.update(|transaction| {
            let records = trails
                .iter()
                .map(|(prepared, publication)| self.keep(transaction, prepared, publication, now));
            records.map(|record| Ok(to_json(&record?.summary()))).collect()
        })
    }

    /// Takes all of these reports or none. Each gives whether it counted and the trail's strength,
    /// or None if there is no such indexed trail.
    pub fn report(&self, reports: &[(String, Report)], now: f64) -> Result<Vec<Option<(bool, f64)>>> {
        self.journal.update(|transaction| {
            reports.iter().map(|(id, report)| self.take_report(transaction, id, report, now)).collect()
        })
    }

    /// Removes a trail's content. None if there is no such trail, and false if `agent` is not its author.
    pub fn withdraw(&self, id: &str, agent: Option<&str>) -> Result<Option<bool>> {
        self.journal.update(|transaction| {
            let Some(record) = load(transaction, id)? else { return Ok(None) };
            if agent.is_some_and(|agent| agent != record.author) {
                return Ok(Some(false));
            }
            if record.status == Status::Indexed {
                shelves::remove(transaction, &record)?;
                transaction.set(BY_FIX, &record.fix_key, None)?;
                Change::Removed(number(id)).note(transaction)?;
            }
            let Record { id, fp2, author, .. } = record;
            save(transaction, &Record { id, fp2, author, status: Status::Removed, ..Record::default() })?;
            Ok(Some(true))
        })
    }

    fn take_report(
        &self,
        transaction: &mut dyn Transaction,
        id: &str,
        report: &Report,
        now: f64,
    ) -> Result<Option<(bool, f64)>> {
        let Some(mut record) = follow(transaction, id)? else { return Ok(None) };
        let counted = count(transaction, &mut record, report, now)?;
        if counted {
            let caveat =
                |note| self.caveat(report.outcome, report.environment.as_ref(), note, timestamp(now));
            record.caveats.splice(..0, report.notes.as_deref().and_then(caveat));
            record.caveats.truncate(KEPT_CAVEATS);
            save(transaction, &record)?;
        }
        Ok(Some((counted, rounded(record.strength(now)))))
    }

    fn keep(
        &self,
        transaction: &mut dyn Transaction,
        prepared: &Prepared,
        publication: &Publication,
        now: f64,
    ) -> Result<Record> {
        let given = publication
            .trail_id
            .as_deref()
            .map(|id| Uuid::try_parse(id).map_err(|_| Error::Input(format!("{id:?} is not a trail id"))));
        // Ids that grow with time are appended to the index, which spares a page for each trail.
        let id = given.transpose()?.unwrap_or_else(Uuid::now_v7).to_string();
        if publication.trail_id.is_some()
            && let Some(known) = load(transaction, &id)?
        {
            return Ok(known);
        }
        let mut record =
            Record { id, fp2: prepared.fp2.clone(), author: publication.author.clone(), ..Record::default() };
        let fix_key = prepared.fix_key();
        let twin: Option<String> = decode_or_default(transaction.get(BY_FIX, &fix_key)?)?;
        if !prepared.rejections.is_empty() {
            (record.status, record.reasons) =
                (Status::Rejected, prepared.rejections.iter().map(|&reason| reason.into()).collect());
        } else if let Some(mut twin) = twin.map(|twin| follow(transaction, &twin)).transpose()?.flatten() {
            // Another agent that arrived at the same fix has confirmed it.
            let report = Report {
                outcome: Outcome::Worked,
                agent: record.author.clone(),
                notes: None,
                environment: Some(prepared.environment.clone()),
            };
            if twin.author == record.author || !count(transaction, &mut twin, &report, now)? {
                shelves::restore(transaction, &mut twin, now)?;
                Change::Touched(number(&twin.id)).note(transaction)?;
            }
            save(transaction, &twin)?;
            (record.status, record.merged_into) = (Status::Merged, Some(twin.id));
        } else {
            let caveats = publication.caveats.iter().filter_map(|old| {
                Some(Caveat {
                    environment: self.cleaned(&old.environment)?,
                    ..self.caveat(old.outcome, None, &old.note, self.cleaned(&old.at)?)?
                })
            });
            record = Record {
                trail: prepared.json(),
                signature: Some(prepared.signature.clone()),
                environment: prepared.environment.clone(),
                category: prepared.trail["problem"]["category"].as_str().unwrap_or("other").into(),
                commands: prepared.commands(),
                quality: prepared.quality(),
                created_at: publication.created_at.unwrap_or(now).min(now),
                last_success_at: publication.last_success_at.map(|at| at.min(now)),
                outcomes: publication.outcomes,
                is_ageless: publication.is_ageless,
                caveats: caveats.take(KEPT_CAVEATS).collect(),
                fix_key,
                ..record
            };
            link(transaction, &mut record, publication)?;
            shelves::add(transaction, &record, prepared.fp2_is_telling, now)?;
            transaction.set(BY_FIX, &record.fix_key, Some(&encode(&record.id)))?;
            let labels = labels(Some(&record.category), record.environment.runtime_name());
            Change::Added(number(&record.id), labels).note(transaction)?;
        }
        save(transaction, &record)?;
        Ok(record)
    }

    fn caveat(
        &self,
        outcome: Outcome,
        environment: Option<&Environment>,
        note: &str,
        at: String,
    ) -> Option<Caveat> {
        let note = self.cleaned(note).filter(|note| !note.trim().is_empty())?;
        let risk = (assess([note.as_str()]).level != Level::Low).then(|| "medium".into());
        Some(Caveat {
            outcome,
            environment: self.cleaned(&environment.map(Environment::label).unwrap_or_default())?,
            note,
            at,
            risk,
        })
    }

    /// Redacted, or None if it tries to instruct a model.
    fn cleaned(&self, prose: &str) -> Option<String> {
        screen(prose).is_none().then(|| redact(prose, Policy::default(), &mut Counts::new()).into_owned())
    }
}

impl Record {
    fn summary(&self) -> serde_json::Value {
        serde_json::json!({
            "trail_id": self.id, "status": self.status, "fingerprint": self.fp2, "merged_into": self.merged_into, "reasons": self.reasons,
        })
    }
}

fn link(transaction: &mut dyn Transaction, record: &mut Record, publication: &Publication) -> Result<()> {
    let Some(amends) = &publication.amends else { return Ok(()) };
    match follow(transaction, amends)? {
        None if publication.amends_elsewhere => {
            record.amends = Some(amends.clone());
            Ok(())
        }
        Some(mut earlier) => {
            earlier.amended_by.push(record.id.clone());
            record.amends = Some(earlier.id.clone());
            save(transaction, &earlier)
        }
        // An export may hold a trail whose forerunner was withdrawn.
        None if publication.created_at.is_some() => Ok(()),
        None => Err(Error::Input(format!("amends: there is no trail {amends:?}"))),
    }
}

/// An agent's report counts once a day, and an author's only if it is of a failure.
fn count(transaction: &mut dyn Transaction, record: &mut Record, report: &Report, now: f64) -> Result<bool> {
    if !report.agent.is_empty() {
        let key = format!("{} {}", record.id, report.agent);
        let last: Option<f64> = decode_or_default(transaction.get(REPORTED, &key)?)?;
        if last.is_some_and(|last| now - last < SECONDS_BETWEEN_REPORTS)
            || (report.agent == record.author && report.outcome != Outcome::Failed)
        {
            return Ok(false);
        }
        transaction.set(REPORTED, &key, Some(&encode(&now)))?;
    }
    record.outcomes.add(report.outcome);
    if report.outcome == Outcome::Worked {
        record.last_success_at = Some(now);
        shelves::restore(transaction, record, now)?;
        let label = report
            .environment
            .as_ref()
            .map(|environment| format!("{:x}", xxhash_rust::xxh3::xxh3_64(environment.label().as_bytes())));
        record.confirmed_in.extend(label.filter(|label| {
            record.confirmed_in.len() < KEPT_ENVIRONMENTS && !record.confirmed_in.contains(label)
        }));
    }
    let change = if report.outcome == Outcome::Worked { Change::Confirmed } else { Change::Touched };
    change(number(&record.id)).note(transaction)?;
    Ok(true)
}

pub(super) fn load(transaction: &mut dyn Transaction, id: &str) -> Result<Option<Record>> {
    Ok(transaction.get(TRAILS, id)?.map(|record| rmp_serde::from_slice(&record)).transpose()?)
}

/// The indexed trail that an id stands for, itself or through a merge.
fn follow(transaction: &mut dyn Transaction, id: &str) -> Result<Option<Record>> {
    let record = match load(transaction, id)? {
        Some(Record { merged_into: Some(other), .. }) => load(transaction, &other)?,
        record => record,
    };
    Ok(record.filter(|record| record.status == Status::Indexed))
}

pub(super) fn save(transaction: &mut dyn Transaction, record: &Record) -> Result<()> {
    transaction.set(TRAILS, &record.id, Some(&encode(record)))
}
