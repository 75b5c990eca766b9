//! Amounts of money, held exactly in each currency's minor unit.

use std::cmp::Ordering;
use std::fmt;

use rust_decimal::prelude::ToPrimitive;
use rust_decimal::{Decimal, RoundingStrategy};
use serde::{Deserialize, Serialize};

use crate::types::ErrorCode;
use crate::{Error, Result};

/// An amount has at most 15 digits, which is as many as every JSON reader keeps.
const LIMIT: i64 = 1_000_000_000_000_000;

/// An amount in one currency, as a whole number of its minor unit: cents, yen or fils.
///
/// Amounts in different currencies are unequal and have no order. A unit price is not `Money`,
/// since it may be finer than the minor unit.
///
/// ```
/// use adcp::Money;
///
/// let total = Money::new(0.10, "USD")?.plus(Money::new(0.20, "USD")?)?;
/// assert_eq!(total.to_string(), "0.30 USD");
/// assert!(Money::new(0.5, "JPY").is_err());
/// # Ok::<(), adcp::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub struct Money {
    minor: i64,
    currency: [u8; 3],
}

/// The form that the protocol gives an amount.
#[derive(Serialize, Deserialize)]
struct Written {
    amount: serde_json::Number,
    currency: String,
}

impl Money {
    /// Exactly `amount` in the ISO 4217 `currency`.
    ///
    /// # Errors
    ///
    /// `VALIDATION_ERROR` if it is finer than the currency's minor unit, or has over 15 digits.
    pub fn new(amount: f64, currency: &str) -> Result<Money> {
        let money = Money::of_minor((amount * scale(currency)).round() as i64, currency)?;
        if money.to_f64() != amount {
            let places = Money::decimal_places(currency);
            return Err(refusal(format!("an amount in {currency} has {places} decimal places")));
        }
        Ok(money)
    }

    /// `amount` to the nearest minor unit, for a figure that an upstream reports. A half goes away from zero.
    pub fn rounded(amount: f64, currency: &str) -> Result<Money> {
        Money::from_decimal(amount.to_string().parse().map_err(|_| too_large())?, currency)
    }

    /// A computed `amount` to the nearest minor unit. A half goes away from zero.
    pub fn from_decimal(amount: Decimal, currency: &str) -> Result<Money> {
        let minor = amount.checked_mul(Decimal::from(scale(currency) as i64));
        let minor = minor.and_then(|minor| {
            minor.round_dp_with_strategy(0, RoundingStrategy::MidpointAwayFromZero).to_i64()
        });
        Money::of_minor(minor.ok_or_else(too_large)?, currency)
    }

    /// This many of the currency's minor unit.
    pub fn of_minor(minor: i64, currency: &str) -> Result<Money> {
        let code = <[u8; 3]>::try_from(currency.as_bytes()).ok();
        let code = code.filter(|code| code.iter().all(u8::is_ascii_alphabetic));
        let code =
            code.ok_or_else(|| refusal("a currency is an ISO 4217 code of three letters"))?;
        Money { minor: 0, currency: code.map(|letter| letter.to_ascii_uppercase()) }.with(minor)
    }

    /// The sum of `amounts`, which are all in `currency`.
    pub fn sum(amounts: impl IntoIterator<Item = Money>, currency: &str) -> Result<Money> {
        amounts.into_iter().try_fold(Money::of_minor(0, currency)?, Money::plus)
    }

    /// How many decimal places an ISO 4217 currency's minor unit has.
    pub fn decimal_places(currency: &str) -> u32 {
        let mut code = <[u8; 3]>::try_from(currency.as_bytes()).unwrap_or_default();
        code.make_ascii_uppercase();
        match &code {
            b"BIF" | b"CLP" | b"DJF" | b"GNF" | b"ISK" | b"JPY" | b"KMF" | b"KRW" | b"PYG"
            | b"RWF" | b"UGX" | b"UYI" | b"VND" | b"VUV" | b"XAF" | b"XOF" | b"XPF" => 0,
            b"BHD" | b"IQD" | b"JOD" | b"KWD" | b"LYD" | b"OMR" | b"TND" => 3,
            b"CLF" | b"UYW" => 4,
            _ => 2,
        }
    }

    /// The amount.
    pub fn amount(self) -> Decimal {
        Decimal::new(self.minor, Money::decimal_places(self.currency()))
    }

    /// The amount in the currency's minor unit.
    pub fn minor(self) -> i64 {
        self.minor
    }

    /// The amount as the wire has it. It is written back with exactly the same digits.
    pub fn to_f64(self) -> f64 {
        self.minor as f64 / scale(self.currency())
    }

    /// The ISO 4217 code.
    pub fn currency(&self) -> &str {
        str::from_utf8(&self.currency).unwrap_or_default()
    }

    /// The sum. It is an error if the currencies differ, or if the sum has over 15 digits.
    pub fn plus(self, other: Money) -> Result<Money> {
        if self.currency != other.currency {
            let (one, another) = (self.currency(), other.currency());
            return Err(refusal(format!(
                "an amount in {one} cannot be joined to one in {another}"
            )));
        }
        self.with(self.minor + other.minor)
    }

    /// The difference, on the terms of [`plus`](Self::plus).
    pub fn minus(self, other: Money) -> Result<Money> {
        self.plus(Money { minor: -other.minor, ..other })
    }

    /// Shares in proportion to `weights`, which add up to this amount exactly.
    ///
    /// There are none if the weights add up to zero, or if one is negative.
    pub fn split(self, weights: &[i64]) -> Option<Vec<Money>> {
        let whole: i128 = weights.iter().map(|weight| i128::from(*weight)).sum();
        if whole <= 0 || weights.iter().any(|weight| *weight < 0) {
            return None;
        }
        let (mut weighed, mut given) = (0_i128, 0);
        let share = |weight: &i64| {
            weighed += i128::from(*weight);
            let due = weighed.checked_mul(2 * i128::from(self.minor))?.checked_add(whole)?;
            let due = i64::try_from(due.div_euclid(2 * whole)).ok()?;
            Some(Money { minor: due - std::mem::replace(&mut given, due), ..self })
        };
        weights.iter().map(share).collect()
    }

    fn with(self, minor: i64) -> Result<Money> {
        if minor.unsigned_abs() >= LIMIT.unsigned_abs() {
            return Err(too_large());
        }
        Ok(Money { minor, ..self })
    }
}

fn scale(currency: &str) -> f64 {
    f64::from(10_u32.pow(Money::decimal_places(currency)))
}

fn refusal(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::ValidationError, message)
}

fn too_large() -> Error {
    refusal("an amount has at most 15 digits, with its decimal places")
}

impl PartialOrd for Money {
    fn partial_cmp(&self, other: &Money) -> Option<Ordering> {
        (self.currency == other.currency).then(|| self.minor.cmp(&other.minor))
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.amount(), self.currency())
    }
}

impl fmt::Debug for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl From<Money> for f64 {
    fn from(money: Money) -> f64 {
        money.to_f64()
    }
}

impl From<Money> for Written {
    fn from(money: Money) -> Written {
        let amount = money.to_f64();
        let fraction = serde_json::Number::from_f64(amount).filter(|_| amount.fract() != 0.0);
        let amount = fraction.unwrap_or_else(|| (amount as i64).into());
        Written { amount, currency: money.currency().to_owned() }
    }
}

impl TryFrom<Written> for Money {
    type Error = Error;

    fn try_from(written: Written) -> Result<Money> {
        Money::rounded(written.amount.as_f64().ok_or_else(too_large)?, &written.currency)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CURRENCIES: [&str; 3] = ["JPY", "USD", "KWD"];

    #[test]
    fn large_amounts_add_up_exactly() {
        let parts = [9_000_000_000.10, 9_000_000_000.20].map(|own| Money::new(own, "USD").unwrap());
        assert_eq!(
            Money::sum(parts, "USD").unwrap(),
            Money::new(18_000_000_000.30, "USD").unwrap()
        );
    }

    #[test]
    fn what_no_ledger_can_hold_is_refused() {
        let unfit = [(20000.12345, "JPY"), (0.001, "USD"), (1e300, "USD"), (1e13, "USD")];
        for (amount, currency) in unfit.into_iter().chain([(f64::NAN, "USD"), (1.0, "dollars")]) {
            assert!(Money::new(amount, currency).is_err(), "{amount} {currency}");
        }
    }

    #[test]
    fn an_upstreams_figure_is_rounded() {
        assert_eq!(Money::rounded(9999.996, "USD").unwrap().to_string(), "10000.00 USD");
        assert_eq!(Money::rounded(1.005, "USD").unwrap().minor(), 101);
        assert_eq!(Money::rounded(1e-40, "USD").unwrap().minor(), 0);
    }

    #[test]
    fn currencies_do_not_mix() {
        let [dollar, euro] = ["USD", "EUR"].map(|own| Money::new(1.0, own).unwrap());
        assert!(dollar.plus(euro).is_err() && dollar.partial_cmp(&euro).is_none());
    }

    #[test]
    fn every_amount_survives_the_wire() {
        let mut random = fastrand::Rng::with_seed(1);
        for currency in CURRENCIES.into_iter().cycle().take(20_000) {
            let digits = random.u32(1..=15);
            let money = Money::of_minor(random.i64(0..10_i64.pow(digits)), currency).unwrap();
            let text = money.amount().to_string();
            assert_eq!(Money::new(text.parse().unwrap(), currency).unwrap(), money);
            let stored = serde_json::to_string(&money).unwrap();
            assert_eq!(serde_json::from_str::<Money>(&stored).unwrap(), money);
        }
    }

    #[test]
    fn shares_add_up_and_are_within_one_unit_of_their_due() {
        let mut random = fastrand::Rng::with_seed(2);
        for currency in CURRENCIES.into_iter().cycle().take(3000) {
            let total = Money::of_minor(random.i64(0..1_000_000_000), currency).unwrap();
            let weights: Vec<i64> = (0..random.u8(1..9)).map(|_| random.i64(1..100_000)).collect();
            let shares = total.split(&weights).unwrap();
            assert_eq!(Money::sum(shares.clone(), currency).unwrap(), total);
            let whole: i64 = weights.iter().sum();
            for (share, weight) in shares.iter().zip(weights) {
                assert!((share.minor() * whole - total.minor() * weight).abs() <= whole);
            }
        }
    }
}
