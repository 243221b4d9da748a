//! The lists of trail ids through which trails are found.

use super::record::Record;
use super::store::{load, save};
use crate::Result;
use crate::errors::Signature;
use crate::store::{Transaction, decode_or_default, encode};

pub(super) const BY_FINGERPRINT: &str = "fingerprint";
pub(super) const BY_FP2: &str = "fp2";
pub(super) const BY_CAUSE: &str = "cause";
/// Past this many trails under one key, the weakest makes room. It stays in the feed, and a success brings it back.
const MAX_UNDER_ONE_KEY: usize = 64;

/// Files a trail under every key that may find it.
pub(super) fn add(
    transaction: &mut dyn Transaction,
    record: &Record,
    with_fp2: bool,
    now: f64,
) -> Result<()> {
    for (table, key) in places(record).iter().filter(|(table, _)| with_fp2 || *table != BY_FP2) {
        shelve(transaction, table, key, &record.id, now)?;
    }
    Ok(())
}

/// Puts a trail back in the lists that it was displaced from.
pub(super) fn restore(transaction: &mut dyn Transaction, record: &mut Record, now: f64) -> Result<()> {
    let places = std::mem::take(&mut record.displaced_from);
    places.iter().try_for_each(|(table, key)| shelve(transaction, table, key, &record.id, now))
}

fn shelve(transaction: &mut dyn Transaction, table: &str, key: &str, id: &str, now: f64) -> Result<()> {
    let mut ids: Vec<String> = decode_or_default(transaction.get(table, key)?)?;
    if ids.iter().any(|other| other == id) {
        return Ok(());
    }
    if ids.len() >= MAX_UNDER_ONE_KEY {
        let others =
            ids.iter().filter_map(|id| load(transaction, id).transpose()).collect::<Result<Vec<_>>>()?;
        if let Some(mut weakest) =
            others.into_iter().min_by(|a, b| a.strength(now).total_cmp(&b.strength(now)))
        {
            ids.retain(|id| *id != weakest.id);
            weakest.displaced_from.push((table.into(), key.into()));
            save(transaction, &weakest)?;
        }
    }
    ids.push(id.into());
    transaction.set(table, key, Some(&encode(&ids)))
}

pub(super) fn remove(transaction: &mut dyn Transaction, record: &Record) -> Result<()> {
    for (table, key) in places(record) {
        let mut ids: Vec<String> = decode_or_default(transaction.get(table, &key)?)?;
        ids.retain(|id| *id != record.id);
        transaction.set(table, &key, (!ids.is_empty()).then(|| encode(&ids)).as_deref())?;
    }
    Ok(())
}

/// The keys in [`BY_CAUSE`] of trails for this error in other words, inside a wrapper or without one.
pub(super) fn rewordings(signature: &Signature) -> Vec<String> {
    if signature.is_well_known {
        return Vec::new();
    }
    let (whole, wrapped) = signature.cause_keys();
    [whole_key(whole), wrapped_key(whole)].into_iter().chain(wrapped.into_iter().map(whole_key)).collect()
}

fn places(record: &Record) -> Vec<(&'static str, String)> {
    let Some(signature) = record.signature.as_ref().filter(|signature| signature.is_specific()) else {
        return Vec::new();
    };
    let mut places = vec![(BY_FINGERPRINT, signature.fingerprint()), (BY_FP2, record.fp2.clone())];
    // All wordings of a well-known error have one fingerprint.
    if !signature.is_well_known {
        let (whole, wrapped) = signature.cause_keys();
        let keys = [whole_key(whole)].into_iter().chain(wrapped.into_iter().map(wrapped_key));
        places.extend(keys.map(|key| (BY_CAUSE, key)));
    }
    places
}

fn whole_key(cause: u64) -> String {
    format!("{cause:016x}")
}

fn wrapped_key(cause: u64) -> String {
    format!("{cause:016x} wrapped")
}
