//! The adopter's settings for proposals.

use std::time::Duration;

use jiff::SignedDuration;

use crate::domain::Money;
use crate::{Error, Result};

/// An amount in [`Proposals`]: [`Money`], or a bare number of US dollars.
#[derive(Clone, Debug)]
pub struct Amount(Result<Money, String>);

impl From<Money> for Amount {
    fn from(money: Money) -> Amount {
        Amount(Ok(money))
    }
}

macro_rules! dollars {
    ($($number:ty),*) => {$(
        impl From<$number> for Amount {
            fn from(dollars: $number) -> Amount {
                Amount(Money::new(dollars.into(), "USD").map_err(|error| error.message().to_owned()))
            }
        }
    )*};
}

dollars!(i32, u32, f64);

/// How a seller makes proposals. See [`Server::proposals`](crate::server::Server::proposals).
#[derive(Clone, Debug)]
pub struct Proposals {
    budgets: Vec<Amount>,
    minimums: Vec<Amount>,
    hold: SignedDuration,
}

impl Proposals {
    /// Has the SDK draft proposals in the currency of `budget`. They spend that much, unless the
    /// buyer gives a range.
    pub fn new(budget: impl Into<Amount>) -> Proposals {
        Proposals::from_handler().budget(budget)
    }

    /// Has the SDK draft nothing. It stores, revises and executes those that `get_products` returns.
    pub fn from_handler() -> Proposals {
        let hold = SignedDuration::from_hours(24);
        Proposals { budgets: Vec::new(), minimums: Vec::new(), hold }
    }

    /// Has the SDK draft in the currency of `budget` too.
    pub fn budget(mut self, budget: impl Into<Amount>) -> Proposals {
        self.budgets.push(budget.into());
        self
    }

    /// The least that a proposal in the currency of `total` may spend. Each product's own minimum
    /// applies too.
    pub fn minimum(mut self, total: impl Into<Amount>) -> Proposals {
        self.minimums.push(total.into());
        self
    }

    /// The longest that a finalized proposal can be accepted. It is 24 hours if not set.
    pub fn hold(mut self, hold: Duration) -> Proposals {
        self.hold = SignedDuration::try_from(hold).unwrap_or(SignedDuration::MAX);
        self
    }

    /// Refuses an amount that is negative, or that its currency cannot hold.
    pub(crate) fn validate(&self) -> Result<()> {
        self.budgets.iter().chain(&self.minimums).try_for_each(|amount| match &amount.0 {
            Ok(money) if money.minor() >= 0 => Ok(()),
            Ok(money) => Err(Error::config(format!("Proposals: {money} is negative"))),
            Err(fault) => Err(Error::config(format!("Proposals: {fault}"))),
        })
    }

    pub(crate) fn budget_in(&self, currency: &str) -> Option<Money> {
        last_in(&self.budgets, currency)
    }

    /// The minimum in the minor unit of `currency`, which is zero if none is set.
    pub(crate) fn minimum_in(&self, currency: &str) -> i64 {
        last_in(&self.minimums, currency).map_or(0, Money::minor)
    }

    pub(crate) fn longest_hold(&self, now: jiff::Timestamp) -> jiff::Timestamp {
        super::later(now, self.hold)
    }
}

fn last_in(amounts: &[Amount], currency: &str) -> Option<Money> {
    let amounts = amounts.iter().rev().filter_map(|amount| amount.0.as_ref().ok());
    amounts.copied().find(|money| money.currency() == currency)
}
