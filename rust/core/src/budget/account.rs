//! The arithmetic of one budget.

use super::standing::is_standing;
use crate::Result;
use crate::ledger::utc_date;
use crate::store::{Transaction, decode_or_default, encode};
use serde::{Deserialize, Serialize};

pub(super) const ACCOUNTS: &str = "account";
const WARN_AT_PERCENT: i128 = 80;

/// Billionths of a dollar, and tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Amount {
    pub nanos: i64,
    pub tokens: i64,
}

/// What a call costs the budgets that cover it.
#[derive(Clone, Copy, Default)]
pub struct Charge {
    /// At the price that the ledger shows.
    pub amount: Amount,
    /// The nanos that a standing budget adds, where a project has lowered that price.
    pub surcharge: i64,
}

/// A cap on money, tokens or both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Limit {
    pub nanos: Option<i64>,
    pub tokens: Option<i64>,
}

/// How often a standing budget starts afresh, in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Period {
    Day,
    Month,
}

/// The most that a call can cost, for any output limit within a range.
#[derive(Clone, Copy)]
pub struct Need {
    /// The cost before any output.
    pub fixed: Amount,
    /// Trillionths of a dollar for each unit of the output limit.
    pub picos_per_output: i64,
    /// Tokens for each unit of the output limit: the number of choices.
    pub tokens_per_output: i64,
    /// The lowest output limit that the call can use.
    pub least_output: i64,
    /// The highest.
    pub most_output: i64,
    /// Whether the model has a price.
    pub priced: bool,
    /// What a standing budget adds to `fixed.nanos` and to `picos_per_output`, as it counts a higher price.
    pub surcharge: (i64, i64),
}

/// What one budget has spent and holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Account {
    /// `budget:NAME`, `run:PATH` or `tool:NAME@PATH`.
    pub name: String,
    /// Its limit when it was last used.
    pub limit: Limit,
    /// Its period, if it has one.
    pub period: Option<Period>,
    /// What was spent in the current period.
    pub spent: Amount,
    /// What calls in flight may yet spend.
    pub held: Amount,
    /// The latest period that any clock has shown, as a number such as 20270104. 0 for none.
    window: i64,
    warned: bool,
    /// The latest of the earlier periods that a clock has shown since then.
    #[serde(default)]
    lagging_window: i64,
}

impl Amount {
    pub(super) fn plus(self, other: Self) -> Self {
        self.combined(other, i64::saturating_add)
    }

    pub(super) fn minus(self, other: Self) -> Self {
        self.combined(other, i64::saturating_sub)
    }

    /// Never below zero.
    fn combined(self, other: Self, combine: fn(i64, i64) -> i64) -> Self {
        Self {
            nanos: combine(self.nanos, other.nanos).max(0),
            tokens: combine(self.tokens, other.tokens).max(0),
        }
    }
}

impl Charge {
    pub(super) fn to(self, account: &Account) -> Amount {
        let nanos = if is_standing(&account.name) { self.surcharge } else { 0 };
        self.amount.plus(Amount { nanos, tokens: 0 })
    }
}

impl Limit {
    pub(super) fn or(self, other: Self) -> Self {
        Self { nanos: self.nanos.or(other.nanos), tokens: self.tokens.or(other.tokens) }
    }
}

impl Need {
    /// The most that the call can cost under an output limit.
    pub(super) fn at(&self, output: i64) -> Charge {
        let amount = self.amount_at(output);
        Charge { amount, surcharge: self.surcharged().amount_at(output).nanos - amount.nanos }
    }

    fn surcharged(&self) -> Self {
        Self {
            fixed: self.fixed.plus(Amount { nanos: self.surcharge.0, tokens: 0 }),
            picos_per_output: self.picos_per_output.saturating_add(self.surcharge.1),
            ..*self
        }
    }

    fn amount_at(&self, output: i64) -> Amount {
        let nanos = self.picos_per_output.saturating_mul(output).saturating_add(999) / 1000;
        self.fixed.plus(Amount { nanos, tokens: self.tokens_per_output.saturating_mul(output) })
    }
}

impl Account {
    /// A stored account, in the period of `now`.
    pub(super) fn current(record: Option<Vec<u8>>, now: f64) -> Result<Option<Self>> {
        let mut account: Option<Self> = decode_or_default(record)?;
        account.iter_mut().for_each(|account| account.roll(now));
        Ok(account)
    }

    /// The stored account of this name, or a new one, under this limit and period.
    pub(super) fn governed(
        transaction: &mut dyn Transaction,
        name: &str,
        limit: Limit,
        period: Option<Period>,
    ) -> Result<Self> {
        let mut account: Self = decode_or_default(transaction.get(ACCOUNTS, name)?)?;
        account.warned &= account.limit == limit;
        if account.period != period {
            account.window = 0;
        }
        Ok(Self { name: name.into(), limit, period, ..account })
    }

    pub(super) fn save(&self, transaction: &mut dyn Transaction) -> Result<()> {
        transaction.set(ACCOUNTS, &self.name, Some(&encode(self)))
    }

    /// Starts a new period if one has begun.
    ///
    /// A clock that goes back refunds nothing, but its own next period counts as new: it may have
    /// been put right after running a year ahead.
    pub(super) fn roll(&mut self, now: f64) {
        let Some(period) = self.period else { return };
        let date = utc_date(now);
        let day = if period == Period::Day { date.day() } else { 0 };
        let window = i64::from(date.year()) * 10_000 + i64::from(date.month()) * 100 + i64::from(day);
        if window > self.window {
            self.lagging_window = 0;
        }
        let latest = if window < self.window { &mut self.lagging_window } else { &mut self.window };
        if *latest != 0 && window > *latest {
            (self.spent, self.warned) = (Amount::default(), false);
        }
        *latest = window.max(*latest);
    }

    /// Takes what still counted under another period, and lets it expire with the period of `now`.
    pub(super) fn carry_over(&mut self, before: &Self, now: f64) {
        self.spent = before.spent;
        self.warned &= before.warned;
        self.roll(now);
    }

    pub(super) fn reset(&mut self) {
        (self.spent, self.warned, self.window) = (Amount::default(), false, 0);
    }

    /// The highest output limit that fits beside `taken`, or -1 if the input alone does not.
    pub(super) fn affordable_output(&self, need: &Need, taken: Amount) -> i64 {
        let need = if is_standing(&self.name) { need.surcharged() } else { *need };
        let used = taken.plus(need.fixed);
        let affordable = |limit: Option<i64>, used: i64, scale: i64, each: i64| match limit {
            Some(limit) if used > limit => -1,
            Some(limit) if each > 0 => (limit - used).saturating_mul(scale) / each,
            _ => i64::MAX,
        };
        affordable(self.limit.nanos, used.nanos, 1000, need.picos_per_output)
            .min(affordable(self.limit.tokens, used.tokens, 1, need.tokens_per_output))
            .min(need.most_output)
    }

    /// True once, when spending first reaches the warning level.
    pub(super) fn take_warning(&mut self) -> bool {
        let is_near = |spent: i64, limit: Option<i64>| {
            limit.is_some_and(|limit| {
                spent > 0 && i128::from(spent) * 100 >= i128::from(limit) * WARN_AT_PERCENT
            })
        };
        let due = !self.warned
            && (is_near(self.spent.nanos, self.limit.nanos) || is_near(self.spent.tokens, self.limit.tokens));
        self.warned |= due;
        due
    }
}
