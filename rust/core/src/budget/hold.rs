//! Money that is set aside for a call in flight.

use super::account::ACCOUNTS;
use super::{Account, Amount, Charge, Need, Verdict};
use crate::Result;
use crate::ledger::{self, Row};
use crate::store::{Transaction, encode};
use serde::{Deserialize, Serialize};

pub(super) const HOLDS: &str = "hold";
/// Holds that were booked for a process that seemed dead.
const BOOKED: &str = "booked";

#[derive(Serialize, Deserialize)]
pub(super) struct Hold<'a> {
    pub process: u64,
    accounts: Vec<&'a str>,
    amount: Amount,
    /// The ledger row to write if the process dies.
    #[serde(borrow)]
    row: Row<'a>,
    surcharge: i64,
}

/// Holds the most that the call can cost in all of `accounts`, if it fits in each.
pub(super) fn take(
    transaction: &mut dyn Transaction,
    mut accounts: Vec<Account>,
    process: u64,
    row: &Row,
    need: &Need,
    patient: bool,
) -> Result<Verdict> {
    if let Some(account) = accounts.iter().find(|account| !need.priced && account.limit.nanos.is_some()) {
        return Ok(Verdict::Unpriced(account.clone()));
    }
    let tightest = |taken: fn(&Account) -> Amount| {
        let outputs =
            accounts.iter().map(|account| (account.affordable_output(need, taken(account)), account));
        outputs.min_by_key(|(output, _)| *output)
    };
    let Some(((ever, poorest), (output, busiest))) =
        tightest(|account| account.spent).zip(tightest(|account| account.spent.plus(account.held)))
    else {
        return Ok(Verdict::Free);
    };
    if ever < need.least_output {
        // A budget that is used up must still note the clock's period, to know when the next begins.
        if poorest.period.is_some() {
            poorest.save(transaction)?;
        }
        return Ok(Verdict::Refused(poorest.clone()));
    }
    if output < if patient { ever } else { need.least_output } {
        return Ok(Verdict::Wait(busiest.clone()));
    }
    let most @ Charge { amount, surcharge } = need.at(output);
    for account in &mut accounts {
        account.held = account.held.plus(most.to(account));
        account.save(transaction)?;
    }
    let name = format!("{:016x}", fastrand::u64(..));
    let accounts = accounts.iter().map(|account| account.name.as_str()).collect();
    let hold = Hold { process, accounts, amount, row: crash_row(row, need, amount), surcharge };
    transaction.set(HOLDS, &name, Some(&encode(&hold)))?;
    Ok(Verdict::Held(name, output))
}

/// Gives the accounts that have just reached 80%, or `None` if the hold has ended already.
pub(super) fn end(
    transaction: &mut dyn Transaction,
    name: &str,
    spent: Charge,
    now: Option<f64>,
) -> Result<Option<Vec<Account>>> {
    if let Some(record) = transaction.get(HOLDS, name)? {
        let hold: Hold = rmp_serde::from_slice(&record)?;
        transaction.set(HOLDS, name, None)?;
        return hold.charge(transaction, spent, false, now).map(Some);
    }
    let Some(record) = transaction.get(BOOKED, name)? else { return Ok(None) };
    let hold: Hold = rmp_serde::from_slice(&record)?;
    // Budgets keep the booking: they may have started afresh since, and a refund would then overspend.
    let near_limit = hold.charge(transaction, spent, true, now)?;
    transaction.set(BOOKED, name, None)?;
    transaction.append(ledger::CALLS, &encode(&reversal(hold.row)))?;
    Ok(Some(near_limit))
}

/// Spends the whole of a hold whose process seems dead, unless it has ended meanwhile.
pub(super) fn book(transaction: &mut dyn Transaction, name: &str, now: f64) -> Result<()> {
    let Some(record) = transaction.get(HOLDS, name)? else { return Ok(()) };
    let hold: Hold = rmp_serde::from_slice(&record)?;
    end(transaction, name, hold.most(), Some(now))?;
    transaction.append(ledger::CALLS, &encode(&hold.row))?;
    transaction.set(BOOKED, name, Some(&record))
}

impl Hold<'_> {
    fn most(&self) -> Charge {
        Charge { amount: self.amount, surcharge: self.surcharge }
    }

    /// With `is_booked`, the hold has been spent already, and only what passes it is added.
    fn charge(
        &self,
        transaction: &mut dyn Transaction,
        spent: Charge,
        is_booked: bool,
        now: Option<f64>,
    ) -> Result<Vec<Account>> {
        let mut near_limit = Vec::new();
        for name in &self.accounts {
            // A budget may have been removed while the call was in flight.
            let Some(mut account) =
                Account::current(transaction.get(ACCOUNTS, name)?, now.unwrap_or(self.row.at))?
            else {
                continue;
            };
            let (held, spent) = (self.most().to(&account), spent.to(&account));
            let (freed, spent) =
                if is_booked { (Amount::default(), spent.minus(held)) } else { (held, spent) };
            (account.held, account.spent) = (account.held.minus(freed), account.spent.plus(spent));
            let is_near = account.take_warning();
            account.save(transaction)?;
            near_limit.extend(is_near.then_some(account));
        }
        Ok(near_limit)
    }
}

fn crash_row<'a>(row: &Row<'a>, need: &Need, amount: Amount) -> Row<'a> {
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
