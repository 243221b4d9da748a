//! A summary of each full block of rows, by which a reader skips the block or takes its sums.
//!
//! Rows never change, so no summary goes stale. The first reader that needs one makes and stores
//! it, which keeps that work out of every call's path.

use super::{CALLS, Labels, Row, Totals};
use crate::Result;
use crate::store::{Journal, decode_or_default, encode};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_bytes::{ByteBuf, Bytes};
use xxhash_rust::xxh3::xxh3_64;

pub(super) const BLOCK_ROWS: u64 = 1024;
const STORED_AT_ONCE: usize = 32;
const SUMMARIES: &str = "summaries";
/// The record that counts the summaries, so that readers who race store each only once.
const COUNT: (&str, &str) = ("ledger", "summaries");

#[derive(Serialize, Deserialize)]
pub(super) struct Summary<'a> {
    pub earliest: f64,
    pub latest: f64,
    /// Sorted hashes of the block's runs, and of those that they are nested in.
    #[serde(borrow)]
    runs: &'a Bytes,
    /// Encoded apart, so that skipping a block does not decode them.
    #[serde(borrow)]
    groups: &'a Bytes,
}

impl Summary<'_> {
    pub fn may_hold(&self, run: &str) -> bool {
        self.runs.as_chunks().0.binary_search(&run_hash(run)).is_ok()
    }

    pub fn each_group(&self, visit: &mut dyn FnMut(&Labels, &Totals)) -> Result<()> {
        for (labels, totals) in rmp_serde::from_slice::<Vec<(&Bytes, Totals)>>(self.groups)? {
            visit(&rmp_serde::from_slice(labels)?, &totals);
        }
        Ok(())
    }
}

/// Visits the summary of every full block, in order.
pub(super) fn each(journal: &dyn Journal, mut visit: impl FnMut(&Summary) -> Result<()>) -> Result<()> {
    let blocks = journal.position(CALLS)? / BLOCK_ROWS;
    let mut visit = |summary: &[u8]| visit(&rmp_serde::from_slice(summary)?);
    let stored = journal.read(SUMMARIES, 0, &mut visit)?;
    let mut is_writable = true;
    for first in (stored..blocks).step_by(STORED_AT_ONCE) {
        let made = (first..blocks).take(STORED_AT_ONCE).map(|block| summarise(journal, block));
        let made = made.collect::<Result<Vec<_>>>()?;
        made.iter().try_for_each(|summary| visit(summary))?;
        // A store that cannot be written can still be read, only more slowly.
        is_writable = is_writable && store(journal, first, &made).is_ok();
    }
    Ok(())
}

fn store(journal: &dyn Journal, first: u64, summaries: &[Vec<u8>]) -> Result<()> {
    journal.update(|transaction| {
        if decode_or_default::<u64>(transaction.get(COUNT.0, COUNT.1)?)? != first {
            return Ok(());
        }
        summaries.iter().try_for_each(|summary| transaction.append(SUMMARIES, summary))?;
        transaction.set(COUNT.0, COUNT.1, Some(&encode(&(first + summaries.len() as u64))))
    })
}

fn summarise(journal: &dyn Journal, block: u64) -> Result<Vec<u8>> {
    let (mut earliest, mut latest, mut runs) = (f64::INFINITY, f64::NEG_INFINITY, Vec::new());
    let (mut groups, mut by_labels) = (Vec::<(ByteBuf, Totals)>::new(), FxHashMap::default());
    let mut labels = Vec::new();
    journal.read_span(CALLS, block * BLOCK_ROWS, (block + 1) * BLOCK_ROWS, &mut |event| {
        let row: Row = rmp_serde::from_slice(event)?;
        (earliest, latest) = (earliest.min(row.at), latest.max(row.at));
        runs.extend(row.run.match_indices('/').map(|(end, _)| run_hash(&row.run[..end])));
        runs.push(run_hash(row.run));
        labels.clear();
        rmp_serde::encode::write(&mut labels, &row.labels()).expect("plain data always encodes");
        let group = by_labels.get(&labels).copied().unwrap_or_else(|| {
            by_labels.insert(labels.clone(), groups.len());
            groups.push((labels.clone().into(), Totals::default()));
            groups.len() - 1
        });
        groups[group].1.add(&row.totals());
        Ok(())
    })?;
    runs.sort_unstable();
    runs.dedup();
    let (runs, groups) = (Bytes::new(runs.as_flattened()), encode(&groups));
    Ok(encode(&Summary { earliest, latest, runs, groups: Bytes::new(&groups) }))
}

/// Runs that share a hash only make a reader pass over a block for nothing.
fn run_hash(run: &str) -> [u8; 4] {
    (xxh3_64(run.as_bytes()) as u32).to_le_bytes()
}
