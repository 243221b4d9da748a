//! Reads the ledger: one event for each call, and one for each outcome.
//!
//! There are no indexes or rollups, which keeps the write in a call's path to one page. A full
//! pass decodes several million rows a second.

use crate::Result;
use crate::store::Journal;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// The stream of [`Row`]s.
pub const CALLS: &str = "calls";
/// The stream of `(time, run, score)`.
pub const OUTCOMES: &str = "outcomes";
/// The status of a row that cancels an abandoned one. Its tokens and costs are negative.
pub const REVERSED: &str = "reversed";
const SECONDS_PER_DAY: i64 = 86_400;

/// Tokens by class: input, cache read, cache write, long cache write, output, reasoning (inside
/// output), audio input, audio output, image output (inside input and output) and web searches.
pub type Usage = [i64; 10];

/// One call. The order of fields is the stored format, which `messor.spend.ledger.Row` also writes.
#[derive(Default, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Row<'a> {
    pub at: f64,
    pub run: &'a str,
    pub visits: Vec<u64>,
    pub tool: &'a str,
    pub key: &'a str,
    pub api: &'a str,
    pub model: &'a str,
    pub status: &'a str,
    pub usage: Usage,
    pub cost: Option<i64>,
    pub baseline: Option<i64>,
    pub estimated: bool,
    pub latency_us: i64,
    pub notes: &'a str,
    pub waste_cause: &'a str,
    pub waste: i64,
}

/// Which rows to read.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filter {
    /// Only rows past this position.
    pub after: u64,
    /// Only this run and those nested in it.
    pub run: Option<String>,
    /// Only calls made inside one `with` block.
    pub visit: Option<u64>,
    /// Only calls made with this Messor key.
    pub key: Option<String>,
    /// Only calls from this time on.
    pub since: Option<f64>,
    /// Only calls before this time.
    pub until: Option<f64>,
}

/// What rows are grouped by.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Dimension {
    All,
    Run,
    Model,
    Tool,
    Key,
    Day,
    Status,
    Waste,
}

/// Sums over rows. Money is in billionths of a dollar.
#[derive(Clone, Default, Serialize)]
#[allow(missing_docs)]
pub struct Totals {
    pub name: String,
    pub calls: i64,
    pub cache_hits: i64,
    pub failed: i64,
    pub refused: i64,
    pub unpriced: i64,
    pub estimated: i64,
    pub usage: Usage,
    pub cost: i64,
    pub baseline: i64,
    pub waste: i64,
    pub latency_us: i64,
    pub solved: i64,
    pub judged: i64,
}

/// Whether `run` is `outer` or nested in it.
pub fn is_within(run: &str, outer: &str) -> bool {
    run.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl Filter {
    fn admits(&self, at: f64, run: &str) -> bool {
        self.run.as_ref().is_none_or(|outer| is_within(run, outer))
            && self.since.is_none_or(|since| at >= since)
            && self.until.is_none_or(|until| at < until)
    }

    /// Visits each row that passes, with its stored bytes.
    pub fn read(&self, journal: &dyn Journal, mut visit: impl FnMut(&Row, &[u8])) -> Result<u64> {
        journal.read(CALLS, self.after, &mut |event| {
            if time_and_run(event).is_some_and(|(at, run)| !self.admits(at, run)) {
                return Ok(());
            }
            let row: Row = rmp_serde::from_slice(event)?;
            if self.admits(row.at, row.run)
                && self.visit.is_none_or(|visit| row.visits.contains(&visit))
                && self.key.as_ref().is_none_or(|key| row.key == key)
            {
                visit(&row, event);
            }
            Ok(())
        })
    }

    /// For each dimension, the totals of its groups, dearest first. Days come in order.
    pub fn totals(&self, journal: &dyn Journal, dimensions: &[Dimension]) -> Result<Vec<Vec<Totals>>> {
        let mut tallies: Vec<Tally> = dimensions.iter().map(|&dimension| Tally::new(dimension)).collect();
        self.read(journal, |row, _| tallies.iter_mut().for_each(|tally| tally.add(row)))?;
        if self.visit.is_none() && self.key.is_none() {
            let mut scores: FxHashMap<String, f64> = FxHashMap::default();
            journal.read(OUTCOMES, 0, &mut |event| {
                let (at, run, score): (f64, &str, f64) = rmp_serde::from_slice(event)?;
                if self.admits(at, run) {
                    scores.insert(run.to_owned(), score);
                }
                Ok(())
            })?;
            scores
                .iter()
                .for_each(|(run, &score)| tallies.iter_mut().for_each(|tally| tally.judge(run, score)));
        }
        Ok(tallies.into_iter().map(Tally::finish).collect())
    }
}

/// The first two fields of a row, which rule most rows out before the rest is decoded.
fn time_and_run(mut row: &[u8]) -> Option<(f64, &str)> {
    rmp::decode::read_array_len(&mut row).ok()?;
    Some((rmp::decode::read_f64(&mut row).ok()?, rmp::decode::read_str_from_slice(row).ok()?.0))
}

struct Tally {
    dimension: Dimension,
    groups: Vec<Totals>,
    by_name: FxHashMap<String, usize>,
    /// The group of the row before, which is usually the next row's too.
    latest: usize,
    day: (i64, String),
}

impl Tally {
    fn new(dimension: Dimension) -> Self {
        Self {
            dimension,
            groups: Vec::new(),
            by_name: FxHashMap::default(),
            latest: 0,
            day: (i64::MIN, String::new()),
        }
    }

    fn add(&mut self, row: &Row) {
        let name = match self.dimension {
            Dimension::All => "",
            Dimension::Run => row.run,
            Dimension::Model => row.model,
            Dimension::Tool => row.tool,
            Dimension::Key => row.key,
            Dimension::Status if row.status == REVERSED => "abandoned",
            Dimension::Status => row.status,
            Dimension::Waste if row.waste_cause.is_empty() => return,
            Dimension::Waste => row.waste_cause,
            Dimension::Day => {
                let day = (row.at as i64).div_euclid(SECONDS_PER_DAY);
                if self.day.0 != day {
                    self.day = (day, utc_date(row.at).to_string());
                }
                &self.day.1
            }
        };
        // Not `==`: `memcmp` takes a slow path on the dangling pointer of an empty string.
        if self.groups.get(self.latest).is_none_or(|group| group.name.bytes().ne(name.bytes())) {
            self.latest = self.by_name.get(name).copied().unwrap_or_else(|| {
                self.by_name.insert(name.to_owned(), self.groups.len());
                self.groups.push(Totals { name: name.to_owned(), ..Totals::default() });
                self.groups.len() - 1
            });
        }
        self.groups[self.latest].add(row);
    }

    fn judge(&mut self, run: &str, score: f64) {
        let name = match self.dimension {
            Dimension::All => "",
            Dimension::Run => run,
            _ => return,
        };
        if let Some(&index) = self.by_name.get(name) {
            self.groups[index].judged += 1;
            self.groups[index].solved += i64::from(score >= 0.5);
        }
    }

    fn finish(mut self) -> Vec<Totals> {
        match self.dimension {
            Dimension::Day => self.groups.sort_by(|a, b| a.name.cmp(&b.name)),
            Dimension::Waste => self.groups.sort_by_key(|group| -group.waste),
            _ => self.groups.sort_by_key(|group| -group.cost),
        }
        self.groups
    }
}

impl Totals {
    fn add(&mut self, row: &Row) {
        if row.status == "refused" {
            self.refused += 1;
            return;
        }
        let calls = if row.status == REVERSED { -1 } else { 1 };
        self.calls += calls;
        self.cache_hits += i64::from(row.status == "cached");
        self.failed += i64::from(row.status == "failed");
        self.unpriced += calls * i64::from(row.cost.is_none());
        self.estimated += calls * i64::from(row.estimated);
        self.usage.iter_mut().zip(row.usage).for_each(|(sum, tokens)| *sum = sum.saturating_add(tokens));
        self.cost = self.cost.saturating_add(row.cost.unwrap_or(0));
        self.baseline = self.baseline.saturating_add(row.baseline.unwrap_or(0));
        self.waste = self.waste.saturating_add(row.waste);
        self.latency_us += row.latency_us;
    }
}

pub(crate) fn utc_date(seconds: f64) -> jiff::civil::Date {
    let time = jiff::Timestamp::from_second(seconds as i64).unwrap_or_default();
    jiff::tz::Offset::UTC.to_datetime(time).date()
}
