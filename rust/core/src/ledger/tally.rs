//! Sums over rows, by group.

use super::{REVERSED, Row, Usage, utc_date};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

const SECONDS_PER_DAY: i64 = 86_400;

/// What rows are grouped by.
#[derive(Clone, Copy, PartialEq, Deserialize)]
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
#[derive(Clone, Default, Serialize, Deserialize)]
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

/// What puts a row in its groups, but for its run: sums by run would be nearly as many as the rows.
#[derive(Serialize, Deserialize)]
pub(super) struct Labels<'a> {
    day: i64,
    model: &'a str,
    tool: &'a str,
    key: &'a str,
    status: &'a str,
    waste_cause: &'a str,
}

pub(super) struct Tally {
    dimension: Dimension,
    groups: Vec<Totals>,
    by_name: FxHashMap<String, usize>,
    /// The group of the row before, which is usually the next row's too.
    latest: usize,
    day: (i64, String),
}

impl Tally {
    pub fn new(dimension: Dimension) -> Self {
        Self {
            dimension,
            groups: Vec::new(),
            by_name: FxHashMap::default(),
            latest: 0,
            day: (i64::MIN, String::new()),
        }
    }

    #[inline]
    pub fn add(&mut self, run: &str, labels: &Labels, totals: &Totals) {
        let name = match self.dimension {
            Dimension::All => "",
            Dimension::Run => run,
            Dimension::Model => labels.model,
            Dimension::Tool => labels.tool,
            Dimension::Key => labels.key,
            Dimension::Status => labels.status,
            Dimension::Waste if labels.waste_cause.is_empty() => return,
            Dimension::Waste => labels.waste_cause,
            Dimension::Day => {
                if self.day.0 != labels.day {
                    self.day = (labels.day, utc_date(labels.day as f64 * SECONDS_PER_DAY as f64).to_string());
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
        self.groups[self.latest].add(totals);
    }

    pub fn judge(&mut self, run: &str, score: f64) {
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

    pub fn finish(mut self) -> Vec<Totals> {
        match self.dimension {
            Dimension::Day => self.groups.sort_by(|a, b| a.name.cmp(&b.name)),
            Dimension::Waste => self.groups.sort_by_key(|group| -group.waste),
            _ => self.groups.sort_by_key(|group| -group.cost),
        }
        self.groups
    }
}

impl Row<'_> {
    #[inline]
    pub(super) fn labels(&self) -> Labels<'_> {
        let Self { model, tool, key, waste_cause, .. } = *self;
        let status = if self.status == REVERSED { "abandoned" } else { self.status };
        Labels { day: (self.at as i64).div_euclid(SECONDS_PER_DAY), model, tool, key, status, waste_cause }
    }

    #[inline]
    pub(super) fn totals(&self) -> Totals {
        if self.status == "refused" {
            return Totals { refused: 1, ..Totals::default() };
        }
        let calls = if self.status == REVERSED { -1 } else { 1 };
        Totals {
            calls,
            cache_hits: i64::from(self.status == "cached"),
            failed: i64::from(self.status == "failed"),
            unpriced: calls * i64::from(self.cost.is_none()),
            estimated: calls * i64::from(self.estimated),
            usage: self.usage,
            cost: self.cost.unwrap_or(0),
            baseline: self.baseline.unwrap_or(0),
            waste: self.waste,
            latency_us: self.latency_us,
            ..Totals::default()
        }
    }
}

impl Totals {
    pub(super) fn add(&mut self, more: &Self) {
        self.calls += more.calls;
        self.cache_hits += more.cache_hits;
        self.failed += more.failed;
        self.refused += more.refused;
        self.unpriced += more.unpriced;
        self.estimated += more.estimated;
        self.usage.iter_mut().zip(more.usage).for_each(|(sum, tokens)| *sum = sum.saturating_add(tokens));
        self.cost = self.cost.saturating_add(more.cost);
        self.baseline = self.baseline.saturating_add(more.baseline);
        self.waste = self.waste.saturating_add(more.waste);
        self.latency_us += more.latency_us;
    }
}
