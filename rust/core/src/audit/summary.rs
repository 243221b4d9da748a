//! Adds up calls and waste, into few enough sums for the caller to price one by one.

use super::Logs;
use super::digest::{Agent, Call, Usage};
use super::waste::{Kind, Waste};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use std::hash::Hash;

const SECONDS_PER_DAY: i64 = 86_400;
/// A whole response is hardly ever shorter, but the count at the start of a stream is.
const MIN_WHOLE_OUTPUT: i64 = 10;

/// What settles a call's rates: its model, its service tier, and a prompt size with the same rates.
pub type Tariff<'a> = (&'a str, &'a str, i64);

/// A conversation, a day since the epoch and a tariff.
type Group = (usize, Option<i64>, usize);

/// Spend and waste. Conversations and tariffs are given by their index.
#[derive(Default, Serialize)]
pub struct Summary<'a> {
    /// The agent, id and project of each.
    conversations: Vec<(Agent, &'a str, &'a str)>,
    tariffs: Vec<Tariff<'a>>,
    /// The number of calls and their usage.
    spend: Vec<(Group, (usize, Usage))>,
    /// By conversation and kind.
    findings: Vec<((usize, Kind), Finding)>,
    estimated_calls: usize,
    partial_output_calls: usize,
}

#[derive(Default, Serialize)]
struct Finding {
    cases: usize,
    charges: Vec<(usize, Usage)>,
    largest: Option<Evidence>,
}

#[derive(Serialize)]
struct Evidence {
    size: i64,
    at: Option<i64>,
    file: usize,
    /// The offsets of a tool call's records, and the hash of its step.
    step: Option<([u64; 2], u64)>,
}

/// Values by key, in the order in which the keys came.
struct Table<K, V>(FxHashMap<K, usize>, Vec<(K, V)>);

impl<K: Copy + Eq + Hash, V: Default> Table<K, V> {
    fn new() -> Self {
        Self(FxHashMap::default(), Vec::new())
    }

    fn index(&mut self, key: K) -> usize {
        *self.0.entry(key).or_insert_with(|| {
            self.1.push((key, V::default()));
            self.1.len() - 1
        })
    }

    fn value(&mut self, key: K) -> &mut V {
        let index = self.index(key);
        &mut self.1[index].1
    }
}

impl Logs {
    /// Sums the calls made from `since` and before `until`. Rates change above each of the prompt `sizes`.
    pub fn summary(&self, sizes: &[i64], since: Option<f64>, until: Option<f64>) -> Summary<'_> {
        let counts = |call: &Call| {
            let at = call.at.map(|at| at as f64);
            !call.is_copy && at >= since && until.is_none_or(|until| at.is_some_and(|at| at < until))
        };
        let (mut summary, mut solved) = (Summary::default(), FxHashSet::default());
        let (mut conversations, mut tariffs) = (Table::<_, &str>::new(), Table::<Tariff, ()>::new());
        let (mut spend, mut findings) = (Table::<_, (usize, Usage)>::new(), Table::<_, Finding>::new());
        for (file, thread) in &self.threads {
            let conversation = conversations.index((thread.agent, thread.conversation.as_str()));
            if conversations.1[conversation].1.is_empty() {
                conversations.1[conversation].1 = &thread.project;
            }
            let mut count = |call: &Call| {
                let (model, prompt) = (&thread.models[call.model], call.usage.prompt());
                let size = sizes.iter().filter(|&&size| prompt > size).max().map_or(0, |size| size + 1);
                let tariff = tariffs.index((&model.name, &model.tier, size));
                let sums =
                    spend.value((conversation, call.at.map(|at| at.div_euclid(SECONDS_PER_DAY)), tariff));
                sums.0 += 1;
                sums.1 += call.usage;
                summary.estimated_calls += usize::from(call.is_estimated);
                summary.partial_output_calls += usize::from(
                    thread.agent == Agent::Claude && call.usage.0[Usage::OUTPUT] < MIN_WHOLE_OUTPUT,
                );
                tariff
            };
            let paid: Vec<_> = thread.calls.iter().map(|call| counts(call).then(|| count(call))).collect();
            let waste = Waste::of(thread, &mut solved);
            for (kind, call, usage) in waste.charges {
                let Some(tariff) = paid[call] else { continue };
                let charges = &mut findings.value((conversation, kind)).charges;
                match charges.iter_mut().find(|charge| charge.0 == tariff) {
                    Some(charge) => charge.1 += usage,
                    None => charges.push((tariff, usage)),
                }
            }
            for (kind, case) in waste.cases {
                let finding = findings.value((conversation, kind));
                // A result from a copied or earlier part is evidence only if nothing newer is.
                if paid[case.call].is_none() && finding.largest.is_some() {
                    continue;
                }
                if finding.cases == 0
                    || finding.largest.as_ref().is_none_or(|largest| case.size > largest.size)
                {
                    let step = case.step.map(|step| (step.offsets, step.hash()));
                    finding.largest =
                        Some(Evidence { size: case.size, at: thread.calls[case.call].at, file: *file, step });
                }
                finding.cases += usize::from(paid[case.call].is_some());
            }
        }
        findings.1.retain(|(_, finding)| !finding.charges.is_empty());
        Summary {
            conversations: conversations
                .1
                .into_iter()
                .map(|((agent, id), project)| (agent, id, project))
                .collect(),
            tariffs: tariffs.1.into_iter().map(|(tariff, ())| tariff).collect(),
            spend: spend.1,
            findings: findings.1,
            ..summary
        }
    }
}
