//! Hard budgets.
//!
//! A call first holds the most that it can cost in every [`Account`] that applies, then settles for
//! what it did cost, in the same transaction as its ledger row. A hold whose process died is booked
//! in full, since the provider may have billed it. If the process was only silent, its own row
//! later takes the place of that booking in the ledger.

mod account;

pub use account::{Account, Amount, Limit, Need, Period};

use crate::ledger::{self, Row};
use crate::store::{Journal, Transaction, decode_or_default, encode};
use crate::{Error, Result, lock};
use serde::{Deserialize, Serialize};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

const ACCOUNTS: &str = "account";
const HOLDS: &str = "hold";
/// Holds that were booked for a process that seemed dead.
const BOOKED: &str = "booked";
const STANDING: (&str, &str) = ("budgets", "standing");

/// A named budget that applies to every call that its filters admit.
#[derive(Clone, Serialize, Deserialize)]
pub struct Standing {
    /// Its name.
    pub name: String,
    /// Its cap.
    pub limit: Limit,
    /// How often it starts afresh.
    pub period: Option<Period>,
    /// Only this run and those nested in it; with a final `*`, any run that begins so.
    pub run: Option<String>,
    /// Only calls made for this tool.
    pub tool: Option<String>,
    /// Only calls made with this Messor key.
    pub key: Option<String>,
}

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

#[derive(Serialize, Deserialize)]
struct Hold<'a> {
    process: u64,
    accounts: Vec<&'a str>,
    amount: Amount,
    /// The ledger row to write if the process dies.
    #[serde(borrow)]
    row: Row<'a>,
}

/// The budgets of one store.
pub struct Budgets {
    journal: Arc<dyn Journal>,
    saw_standing: AtomicBool,
}

impl Budgets {
    /// Nothing is read until it is needed.
    pub fn new(journal: Arc<dyn Journal>) -> Self {
        Self { journal, saw_standing: AtomicBool::new(false) }
    }

    /// Holds money for the call that `row` describes, in its own `limits` and the standing budgets.
    ///
    /// A `patient` caller waits until its full output limit is free; another takes what is free now.
    pub fn reserve(
        &self,
        row: &Row,
        limits: &[(String, Limit)],
        need: &Need,
        patient: bool,
    ) -> Result<Verdict> {
        if limits.is_empty() && !self.standing()?.iter().any(|standing| standing.admits(row)) {
            return Ok(Verdict::Free);
        }
        let process = self.journal.presence()?;
        let attempt = || {
            self.journal.update(|transaction| {
                let standing = self.noted(transaction.get(STANDING.0, STANDING.1)?)?;
                try_reserve(transaction, &standing, process, row, limits, need, patient)
            })
        };
        match attempt()? {
            Verdict::Wait(_) if self.reap(row.at)? => attempt(),
            verdict => Ok(verdict),
        }
    }

    /// Writes a ledger row and settles its hold. Returns the accounts that have just reached 80%.
    pub fn settle(&self, hold: Option<&str>, row: &[u8], spent: Amount, now: f64) -> Result<Vec<Account>> {
        let near_limit = Arc::new(Mutex::new(Vec::new()));
        let (hold, row, found) = (hold.map(str::to_owned), row.to_vec(), near_limit.clone());
        self.journal.insist(Box::new(move |transaction| {
            let Some(name) = &hold else { return transaction.append(ledger::CALLS, &row) };
            let ended = end_hold(transaction, name, spent, Some(now))?;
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
            end_hold(transaction, &name, Amount::default(), None).map(drop)
        }))
    }

    /// Books the holds of processes that died. Returns whether there were any.
    pub fn reap(&self, now: f64) -> Result<bool> {
        let mut reaped = false;
        let mut present = Vec::new();
        for (name, record) in self.journal.list(HOLDS)? {
            let hold: Hold = rmp_serde::from_slice(&record)?;
            if present.contains(&hold.process) || self.journal.is_present(hold.process)? {
                present.retain(|&process| process != hold.process);
                present.push(hold.process);
            } else {
                self.journal.update(|transaction| {
                    if transaction.get(HOLDS, &name)?.is_some() {
                        end_hold(transaction, &name, hold.amount, Some(now))?;
                        transaction.append(ledger::CALLS, &encode(&hold.row))?;
                        transaction.set(BOOKED, &name, Some(&record))?;
                    }
                    Ok(())
                })?;
                reaped = true;
            }
        }
        Ok(reaped)
    }

    /// The standing budgets.
    pub fn standing(&self) -> Result<Vec<Standing>> {
        self.noted(self.journal.get(STANDING.0, STANDING.1)?)
    }

    /// Whether there was a standing budget when they were last read.
    pub fn saw_standing(&self) -> bool {
        self.saw_standing.load(Ordering::Relaxed)
    }

    fn noted(&self, record: Option<Vec<u8>>) -> Result<Vec<Standing>> {
        let standing: Vec<Standing> = decode_or_default(record)?;
        self.saw_standing.store(!standing.is_empty(), Ordering::Relaxed);
        Ok(standing)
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
                let Some(record) = transaction.get(ACCOUNTS, name)? else { continue };
                let mut account = rolled(Some(record), now)?;
                account.spent = account.spent.plus(spent, 1);
                save(transaction, &account)?;
            }
            Ok(())
        })
    }

    fn names_covering(&self, run: &str) -> Result<Vec<String>> {
        let row = Row { run, ..Row::default() };
        let covering = self.standing()?.into_iter().filter(|budget| budget.admits(&row));
        Ok(covering.map(|budget| standing_account(&budget.name)).collect())
    }

    /// Sets or removes a standing budget. Changing one keeps what it has spent.
    pub fn define(&self, name: &str, budget: Option<&Standing>) -> Result<()> {
        self.journal.update(|transaction| {
            let mut all: Vec<Standing> = decode_or_default(transaction.get(STANDING.0, STANDING.1)?)?;
            all.retain(|other| other.name != name);
            all.extend(budget.cloned());
            all.sort_by(|a, b| a.name.cmp(&b.name));
            transaction.set(STANDING.0, STANDING.1, Some(&encode(&all)))?;
            let account_name = standing_account(name);
            let Some(budget) = budget else { return transaction.set(ACCOUNTS, &account_name, None) };
            let mut account: Account = decode_or_default(transaction.get(ACCOUNTS, &account_name)?)?;
            account.govern(&account_name, budget.limit, budget.period);
            save(transaction, &account)
        })
    }

    /// An account as it stands now.
    pub fn account(&self, name: &str, now: f64) -> Result<Option<Account>> {
        self.reap(now)?;
        self.journal.get(ACCOUNTS, name)?.map(|record| rolled(Some(record), now)).transpose()
    }

    /// Forgets what an account has spent.
    pub fn reset(&self, name: &str) -> Result<()> {
        self.journal.update(|transaction| {
            let record = transaction
                .get(ACCOUNTS, name)?
                .ok_or_else(|| Error::Input(format!("there is no {name}")))?;
            let mut account: Account = rmp_serde::from_slice(&record)?;
            account.reset();
            save(transaction, &account)
        })
    }
}

impl Standing {
    fn admits(&self, row: &Row) -> bool {
        let has_run = |run: &String| {
            run.strip_suffix('*')
                .map_or_else(|| ledger::is_within(row.run, run), |start| row.run.starts_with(start))
        };
        self.run.as_ref().is_none_or(has_run)
            && self.tool.as_ref().is_none_or(|tool| tool == row.tool)
            && self.key.as_ref().is_none_or(|key| key == row.key)
    }
}

fn try_reserve(
    transaction: &mut dyn Transaction,
    standing: &[Standing],
    process: u64,
    row: &Row,
    limits: &[(String, Limit)],
    need: &Need,
    patient: bool,
) -> Result<Verdict> {
    let standing = standing
        .iter()
        .filter(|budget| budget.admits(row))
        .map(|budget| (standing_account(&budget.name), budget.limit, budget.period));
    let mut accounts = Vec::new();
    for (name, limit, period) in
        limits.iter().map(|(name, limit)| (name.clone(), *limit, None)).chain(standing)
    {
        let mut account: Account = decode_or_default(transaction.get(ACCOUNTS, &name)?)?;
        account.govern(&name, limit, period);
        account.roll(row.at);
        accounts.push(account);
    }
    if let Some(account) = accounts.iter().find(|account| !need.priced && account.limit.nanos.is_some()) {
        return Ok(Verdict::Unpriced(account.clone()));
    }
    let tightest = |held: i64| {
        let outputs = accounts.iter().map(|account| {
            (account.affordable_output(need, account.spent.plus(account.held, held)), account)
        });
        outputs.min_by_key(|(output, _)| *output)
    };
    let (Some((ever, poorest)), Some((output, busiest))) = (tightest(0), tightest(1)) else {
        return Ok(Verdict::Free);
    };
    if ever < need.least_output {
        return Ok(Verdict::Refused(poorest.clone()));
    }
    if output < if patient { ever } else { need.least_output } {
        return Ok(Verdict::Wait(busiest.clone()));
    }
    let amount = need.at(output);
    for account in &mut accounts {
        account.held = account.held.plus(amount, 1);
        save(transaction, account)?;
    }
    let name = format!("{:016x}", fastrand::u64(..));
    let names = accounts.iter().map(|account| account.name.as_str()).collect();
    transaction.set(
        HOLDS,
        &name,
        Some(&encode(&Hold { process, accounts: names, amount, row: crash_row(row, need, output) })),
    )?;
    Ok(Verdict::Held(name, output))
}

fn crash_row<'a>(row: &Row<'a>, need: &Need, output: i64) -> Row<'a> {
    let amount = need.at(output);
    let cost = need.priced.then_some(amount.nanos);
    Row {
        visits: row.visits.clone(),
        status: "abandoned",
        usage: [need.fixed.tokens, 0, 0, 0, amount.tokens - need.fixed.tokens, 0, 0, 0, 0, 0],
        cost,
        baseline: cost,
        estimated: true,
        notes: "its process died mid-call, so the most that it could have cost is booked",
        ..*row
    }
}

/// Takes a crash row back out of the ledger.
fn reversal(row: Row) -> Row {
    Row {
        status: ledger::REVERSED,
        usage: row.usage.map(|tokens| -tokens),
        cost: row.cost.map(|nanos| -nanos),
        baseline: row.baseline.map(|nanos| -nanos),
        notes: "its process was only silent, so the booking of the most that it could have cost is reversed",
        ..row
    }
}

/// Gives the accounts that have just reached 80%, or `None` if the hold has ended already.
fn end_hold(
    transaction: &mut dyn Transaction,
    name: &str,
    spent: Amount,
    now: Option<f64>,
) -> Result<Option<Vec<Account>>> {
    if let Some(record) = transaction.get(HOLDS, name)? {
        let hold: Hold = rmp_serde::from_slice(&record)?;
        transaction.set(HOLDS, name, None)?;
        return charge(transaction, &hold.accounts, hold.amount, spent, now.unwrap_or(hold.row.at)).map(Some);
    }
    let Some(record) = transaction.get(BOOKED, name)? else { return Ok(None) };
    let hold: Hold = rmp_serde::from_slice(&record)?;
    let now = now.unwrap_or(hold.row.at);
    transaction.set(BOOKED, name, None)?;
    transaction.append(ledger::CALLS, &encode(&reversal(hold.row)))?;
    // Budgets keep the booking: they may have started afresh since, and a refund would then overspend.
    charge(transaction, &hold.accounts, Amount::default(), spent.plus(hold.amount, -1), now).map(Some)
}

fn charge(
    transaction: &mut dyn Transaction,
    accounts: &[&str],
    freed: Amount,
    spent: Amount,
    now: f64,
) -> Result<Vec<Account>> {
    let mut near_limit = Vec::new();
    for account_name in accounts {
        // A budget may have been removed while the call was in flight.
        let Some(record) = transaction.get(ACCOUNTS, account_name)? else { continue };
        let mut account = rolled(Some(record), now)?;
        (account.held, account.spent) = (account.held.plus(freed, -1), account.spent.plus(spent, 1));
        let warn = account.take_warning();
        save(transaction, &account)?;
        near_limit.extend(warn.then_some(account));
    }
    Ok(near_limit)
}

fn rolled(record: Option<Vec<u8>>, now: f64) -> Result<Account> {
    let mut account: Account = decode_or_default(record)?;
    account.roll(now);
    Ok(account)
}

fn save(transaction: &mut dyn Transaction, account: &Account) -> Result<()> {
    transaction.set(ACCOUNTS, &account.name, Some(&encode(account)))
}

fn standing_account(name: &str) -> String {
    format!("budget:{name}")
}
