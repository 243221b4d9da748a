//! Hard budgets.
//!
//! A call first holds the most that it can cost in every [`Account`] that applies, then settles for
//! what it did cost, in the same transaction as its ledger row. A hold whose process died is booked
//! in full, since the provider may have billed it. If the process was only silent, its own row
//! later takes the place of that booking in the ledger.

mod account;
mod hold;
mod standing;

pub use account::{Account, Amount, Charge, Limit, Need, Period};
pub use standing::Standing;

use crate::ledger::{self, Row};
use crate::store::{Journal, decode_or_default, encode};
use crate::{Error, Result, lock};
use account::ACCOUNTS;
use hold::{HOLDS, Hold};
use rustc_hash::FxHashSet;
use standing::account_name;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Each waiting call would otherwise read every hold each time that it asks.
const REAP_PAUSE: Duration = Duration::from_millis(250);
const STANDING: (&str, &str) = ("budgets", "standing");

/// The answer to a reservation.
pub enum Verdict {
    /// No budget applies.
    Free,
    /// The money is held under this name, for this output limit.
    Held(String, i64),
    /// It would fit, but for what calls in flight hold in this account.
    Wait(Account),
    /// It does not fit in this account.
    Refused(Account),
    /// This account counts dollars, and the model has no price.
    Unpriced(Account),
}

/// The budgets of one store.
pub struct Budgets {
    journal: Arc<dyn Journal>,
    last_standing: Mutex<Seen>,
    reaped_at: Mutex<Option<Instant>>,
}

/// The standing budgets as they were last read.
#[derive(Default)]
struct Seen {
    record: Option<Vec<u8>>,
    budgets: Arc<[Standing]>,
}

impl Budgets {
    /// Nothing is read until it is needed.
    pub fn new(journal: Arc<dyn Journal>) -> Self {
        Self { journal, last_standing: Mutex::default(), reaped_at: Mutex::default() }
    }

    /// Holds money for the call that `row` describes, in its own `limits` and the standing budgets.
    ///
    /// A `patient` caller waits until its full output limit is free; another takes what is free now.
    pub fn reserve(
        &self,
        row: &Row,
        outer_tools: &[String],
        limits: &[(String, Limit)],
        need: &Need,
        patient: bool,
    ) -> Result<Verdict> {
        let applies = |standing: &[Standing]| standing.iter().any(|budget| budget.admits(row, outer_tools));
        // The transaction reads them anyway, so they are read beforehand only if that may spare it.
        let is_expected = !limits.is_empty() || applies(&lock(&self.last_standing).budgets);
        if !is_expected && !applies(&self.standing()?) {
            return Ok(Verdict::Free);
        }
        let process = self.journal.presence()?;
        let attempt = || {
            self.journal.update(|transaction| {
                let standing = self.noted(transaction.get(STANDING.0, STANDING.1)?)?;
                let own = limits.iter().map(|(name, limit)| (name.clone(), *limit, None));
                let shared = standing.iter().filter(|budget| budget.admits(row, outer_tools));
                let mut accounts = own
                    .chain(shared.map(|budget| (account_name(&budget.name), budget.limit, budget.period)))
                    .map(|(name, limit, period)| Account::governed(transaction, &name, limit, period))
                    .collect::<Result<Vec<_>>>()?;
                accounts.iter_mut().for_each(|account| account.roll(row.at));
                hold::take(transaction, accounts, process, row, need, patient)
            })
        };
        match attempt()? {
            Verdict::Wait(_) if (!patient || self.is_reaping_due()) && self.reap(row.at)? => attempt(),
            verdict => Ok(verdict),
        }
    }

    fn is_reaping_due(&self) -> bool {
        let mut last = lock(&self.reaped_at);
        let is_due = last.is_none_or(|last| last.elapsed() >= REAP_PAUSE);
        if is_due {
            *last = Some(Instant::now());
        }
        is_due
    }

    /// Stores the parts of an account's limit that are `stated`, keeps the others, and gives the whole.
    pub fn restate(&self, name: &str, stated: Limit) -> Result<Limit> {
        let stored = |record| Ok::<_, Error>(decode_or_default::<Account>(record)?.limit);
        let limit = stored(self.journal.get(ACCOUNTS, name)?)?;
        if stated.or(limit) == limit {
            return Ok(limit);
        }
        self.journal.update(|transaction| {
            let limit = stated.or(stored(transaction.get(ACCOUNTS, name)?)?);
            Account::governed(transaction, name, limit, None)?.save(transaction).map(|()| limit)
        })
    }

    /// Writes a ledger row and settles its hold. Returns the accounts that have just reached 80%.
    pub fn settle(&self, hold: Option<&str>, row: &[u8], spent: Charge, now: f64) -> Result<Vec<Account>> {
        let near_limit = Arc::new(Mutex::new(Vec::new()));
        let (hold, row, found) = (hold.map(str::to_owned), row.to_vec(), near_limit.clone());
        self.journal.insist(Box::new(move |transaction| {
            let Some(name) = &hold else { return transaction.append(ledger::CALLS, &row) };
            let ended = hold::end(transaction, name, spent, Some(now))?;
            let is_first = ended.is_some();
            *lock(&found) = ended.unwrap_or_default();
            if is_first { transaction.append(ledger::CALLS, &row) } else { Ok(()) }
        }))?;
        Ok(std::mem::take(&mut lock(&near_limit)))
    }

    /// Gives back a hold whose call was never sent.
    pub fn cancel(&self, name: &str) -> Result<()> {
        let name = name.to_owned();
        self.journal.insist(Box::new(move |transaction| {
            hold::end(transaction, &name, Charge::default(), None).map(drop)
        }))
    }

    /// Books the holds of processes that died. Returns whether there were any.
    pub fn reap(&self, now: f64) -> Result<bool> {
        self.journal.retry_postponed();
        let (mut reaped, mut present) = (false, FxHashSet::default());
        for (name, record) in self.journal.list(HOLDS)? {
            let Hold { process, .. } = rmp_serde::from_slice(&record)?;
            if present.contains(&process) || self.journal.is_present(process)? {
                present.insert(process);
            } else {
                self.journal.update(|transaction| hold::book(transaction, &name, now))?;
                reaped = true;
            }
        }
        Ok(reaped)
    }

    /// The standing budgets.
    pub fn standing(&self) -> Result<Arc<[Standing]>> {
        self.noted(self.journal.get(STANDING.0, STANDING.1)?)
    }

    /// Whether there was a standing budget when they were last read.
    pub fn saw_standing(&self) -> bool {
        !lock(&self.last_standing).budgets.is_empty()
    }

    fn noted(&self, record: Option<Vec<u8>>) -> Result<Arc<[Standing]>> {
        let mut last = lock(&self.last_standing);
        if last.record != record {
            *last = Seen { budgets: decode_or_default::<Vec<Standing>>(record.clone())?.into(), record };
        }
        Ok(last.budgets.clone())
    }

    /// The accounts of the standing budgets that cover a run.
    pub fn covering(&self, run: &str, now: f64) -> Result<Vec<Account>> {
        let accounts = self.names_covering(run)?.into_iter();
        accounts.filter_map(|name| self.account(&name, now).transpose()).collect()
    }

    /// Counts what a run has already spent outside Messor. It has no hold, and may pass the limit.
    pub fn charge(&self, run: &str, spent: Amount, now: f64) -> Result<()> {
        let names = self.names_covering(run)?;
        self.journal.update(|transaction| {
            for name in &names {
                let Some(mut account) = Account::current(transaction.get(ACCOUNTS, name)?, now)? else {
                    continue;
                };
                account.spent = account.spent.plus(spent);
                account.save(transaction)?;
            }
            Ok(())
        })
    }

    fn names_covering(&self, run: &str) -> Result<Vec<String>> {
        let row = Row { run, ..Row::default() };
        let standing = self.standing()?;
        let covering = standing.iter().filter(|budget| budget.admits(&row, &[]));
        Ok(covering.map(|budget| account_name(&budget.name)).collect())
    }

    /// Sets or removes a standing budget. Changing one keeps what it has spent in the period of `now`.
    pub fn define(&self, name: &str, budget: Option<&Standing>, now: f64) -> Result<()> {
        self.journal.update(|transaction| {
            let mut all: Vec<Standing> = decode_or_default(transaction.get(STANDING.0, STANDING.1)?)?;
            all.retain(|other| other.name != name);
            all.extend(budget.cloned());
            all.sort_by(|a, b| a.name.cmp(&b.name));
            transaction.set(STANDING.0, STANDING.1, Some(&encode(&all)))?;
            let Some(budget) = budget else { return transaction.set(ACCOUNTS, &account_name(name), None) };
            let name = account_name(name);
            let before = Account::current(transaction.get(ACCOUNTS, &name)?, now)?;
            let mut account = Account::governed(transaction, &name, budget.limit, budget.period)?;
            if let Some(before) = before.filter(|before| before.period != budget.period) {
                account.carry_over(&before, now);
            }
            account.save(transaction)
        })
    }

    /// An account as it stands now.
    pub fn account(&self, name: &str, now: f64) -> Result<Option<Account>> {
        let read = || Account::current(self.journal.get(ACCOUNTS, name)?, now);
        match read()? {
            Some(account) if account.held != Amount::default() && self.reap(now)? => read(),
            account => Ok(account),
        }
    }

    /// Deletes the account of a run or a tool.
    pub fn remove(&self, name: &str) -> Result<()> {
        self.journal.update(|transaction| transaction.set(ACCOUNTS, name, None))
    }

    /// Forgets what an account has spent.
    pub fn reset(&self, name: &str) -> Result<()> {
        self.journal.update(|transaction| {
            let record = transaction
                .get(ACCOUNTS, name)?
                .ok_or_else(|| Error::Input(format!("there is no {name}")))?;
            let mut account: Account = rmp_serde::from_slice(&record)?;
            account.reset();
            account.save(transaction)
        })
    }
}
