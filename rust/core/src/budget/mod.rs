//! Hard budgets.
//!
//! A call first holds the most that it can cost in every [`Account`] that applies, then settles for
//! what it did cost, in the same transaction as its ledger row. A hold whose process died is booked
//! in full, since the provider may have billed it.

mod account;

pub use account::{Account, Amount, Limit, Need, Period};

use crate::ledger::{self, Row};
use crate::store::{Journal, Transaction, decode_or_default, encode};
use crate::{Error, Result};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

const ACCOUNTS: &str = "account";
const HOLDS: &str = "hold";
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
pub struct Budgets(pub Arc<dyn Journal>);

impl Budgets {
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
        let process = self.0.presence()?;
        let attempt =
            || self.0.update(|transaction| try_reserve(transaction, process, row, limits, need, patient));
        match attempt()? {
            Verdict::Wait(_) if self.reap(row.at)? => attempt(),
            verdict => Ok(verdict),
        }
    }

    /// Writes a ledger row and settles its hold. Returns the accounts that have just reached 80%.
    pub fn settle(&self, hold: Option<&str>, row: &[u8], spent: Amount, now: f64) -> Result<Vec<Account>> {
        self.0.update(|transaction| {
            let Some(name) = hold else { return transaction.append(ledger::CALLS, row).map(|()| Vec::new()) };
            // A hold that is gone was booked by someone who took this process for dead.
            let Some(record) = transaction.get(HOLDS, name)? else { return Ok(Vec::new()) };
            transaction.append(ledger::CALLS, row)?;
            release(transaction, name, &rmp_serde::from_slice(&record)?, spent, now)
        })
    }

    /// Gives back a hold whose call was never sent.
    pub fn cancel(&self, name: &str) -> Result<()> {
        self.0.update(|transaction| {
            let Some(record) = transaction.get(HOLDS, name)? else { return Ok(()) };
            let hold: Hold = rmp_serde::from_slice(&record)?;
            release(transaction, name, &hold, Amount::default(), hold.row.at).map(drop)
        })
    }

    /// Books the holds of processes that died. Returns whether there were any.
    pub fn reap(&self, now: f64) -> Result<bool> {
        let mut reaped = false;
        let mut present = Vec::new();
        for (name, record) in self.0.list(HOLDS)? {
            let hold: Hold = rmp_serde::from_slice(&record)?;
            if present.contains(&hold.process) || self.0.is_present(hold.process)? {
                present.retain(|&process| process != hold.process);
                present.push(hold.process);
            } else {
                self.settle(Some(&name), &encode(&hold.row), hold.amount, now)?;
                reaped = true;
            }
        }
        Ok(reaped)
    }

    /// The standing budgets.
    pub fn standing(&self) -> Result<Vec<Standing>> {
        decode_or_default(self.0.get(STANDING.0, STANDING.1)?)
    }

    /// Sets or removes a standing budget. Changing one keeps what it has spent.
    pub fn define(&self, name: &str, budget: Option<&Standing>) -> Result<()> {
        self.0.update(|transaction| {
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
        self.0.get(ACCOUNTS, name)?.map(|record| rolled(Some(record), now)).transpose()
    }

    /// Forgets what an account has spent.
    pub fn reset(&self, name: &str) -> Result<()> {
        self.0.update(|transaction| {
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
    process: u64,
    row: &Row,
    limits: &[(String, Limit)],
    need: &Need,
    patient: bool,
) -> Result<Verdict> {
    let standing: Vec<Standing> = decode_or_default(transaction.get(STANDING.0, STANDING.1)?)?;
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

fn release(
    transaction: &mut dyn Transaction,
    name: &str,
    hold: &Hold,
    spent: Amount,
    now: f64,
) -> Result<Vec<Account>> {
    let mut near_limit = Vec::new();
    for account_name in &hold.accounts {
        // A budget may have been removed while the call was in flight.
        let Some(record) = transaction.get(ACCOUNTS, account_name)? else { continue };
        let mut account = rolled(Some(record), now)?;
        (account.held, account.spent) = (account.held.plus(hold.amount, -1), account.spent.plus(spent, 1));
        let warn = account.take_warning();
        save(transaction, &account)?;
        near_limit.extend(warn.then_some(account));
    }
    transaction.set(HOLDS, name, None)?;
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
