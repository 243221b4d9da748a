//! Reads the ledger: one event for each call, and one for each outcome.
//!
//! There are no indexes, which keeps the write in a call's path to one page. Readers go by
//! summaries instead, and decode several million rows a second where those do not serve.

mod summary;
mod tally;

pub use tally::{Dimension, Totals};

use crate::Result;
use crate::store::Journal;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use summary::{BLOCK_ROWS, Summary};
use tally::{Labels, Tally};

/// The stream of [`Row`]s.
pub const CALLS: &str = "calls";
/// The stream of `(time, run, score)`.
pub const OUTCOMES: &str = "outcomes";
/// The status of a row that cancels an abandoned one. Its tokens and costs are negative.
pub const REVERSED: &str = "reversed";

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
    /// Only rows up to this position.
    pub through: Option<u64>,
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

type TakeSums<'a> = &'a mut dyn FnMut(&Labels, &Totals);

/// Whether `run` is `outer` or nested in it.
pub fn is_within(run: &str, outer: &str) -> bool {
    run.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

impl Filter {
    fn admits(&self, at: f64, run: &str) -> bool {
        self.run.as_ref().is_none_or(|outer| is_within(run, outer)) && self.meets(at, at)
    }

    /// Whether any time from `earliest` to `latest` passes.
    fn meets(&self, earliest: f64, latest: f64) -> bool {
        self.since.is_none_or(|since| latest >= since) && self.until.is_none_or(|until| earliest < until)
    }

    /// Visits each row that passes, with its stored bytes.
    pub fn read(&self, journal: &dyn Journal, visit: impl FnMut(&Row, &[u8])) -> Result<()> {
        self.read_spans(journal, &self.spans(journal, None)?, visit)
    }

    /// The spans of positions to read. A block whose rows all pass goes to `take_sums` instead.
    fn spans(&self, journal: &dyn Journal, take_sums: Option<TakeSums>) -> Result<Vec<(u64, u64)>> {
        let mut take_sums =
            take_sums.filter(|_| self.run.is_none() && self.visit.is_none() && self.key.is_none());
        let may_skip = self.run.is_some() || self.since.is_some() || self.until.is_some();
        let (mut spans, mut after) = (Vec::new(), self.after);
        if after == 0 && self.through.is_none() && (may_skip || take_sums.is_some()) {
            summary::each(journal, |summary| {
                let Summary { earliest, latest, .. } = *summary;
                if self.meets(earliest, latest) && self.run.as_ref().is_none_or(|run| summary.may_hold(run)) {
                    match &mut take_sums {
                        Some(take) if self.meets(earliest, earliest) && self.meets(latest, latest) => {
                            summary.each_group(take)?
                        }
                        _ => spans.push((after, after + BLOCK_ROWS)),
                    }
                }
                after += BLOCK_ROWS;
                Ok(())
            })?;
        }
        spans.push((after, self.through.unwrap_or(u64::MAX)));
        Ok(spans)
    }

    fn read_spans(
        &self,
        journal: &dyn Journal,
        spans: &[(u64, u64)],
        mut visit: impl FnMut(&Row, &[u8]),
    ) -> Result<()> {
        let mut sift = |event: &[u8]| {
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
        };
        spans
            .iter()
            .try_for_each(|&(after, through)| journal.read_span(CALLS, after, through, &mut sift).map(drop))
    }

    /// For each dimension, the totals of its groups, dearest first. Days come in order.
    pub fn totals(&self, journal: &dyn Journal, dimensions: &[Dimension]) -> Result<Vec<Vec<Totals>>> {
        let mut tallies: Vec<Tally> = dimensions.iter().map(|&dimension| Tally::new(dimension)).collect();
        let mut add = |run: &str, labels: &Labels, totals: &Totals| {
            tallies.iter_mut().for_each(|tally| tally.add(run, labels, totals));
        };
        let by_run = dimensions.contains(&Dimension::Run);
        let spans =
            self.spans(journal, (!by_run).then_some(&mut |labels, totals| add("", labels, totals)))?;
        self.read_spans(journal, &spans, |row, _| add(row.run, &row.labels(), &row.totals()))?;
        if self.visit.is_none() && self.key.is_none() && (by_run || dimensions.contains(&Dimension::All)) {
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

pub(crate) fn utc_date(seconds: f64) -> jiff::civil::Date {
    let time = jiff::Timestamp::from_second(seconds as i64).unwrap_or_default();
    jiff::tz::Offset::UTC.to_datetime(time).date()
}
