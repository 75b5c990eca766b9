//! Exact amounts.

use rust_decimal::{Decimal, RoundingStrategy};

use crate::types::ErrorCode;
use crate::{Error, Result};

/// A number from the wire as the decimal that its sender wrote: 0.1 is exactly one tenth.
pub fn decimal(number: f64) -> Result<Decimal> {
    number.to_string().parse().map_err(|_| out_of_range())
}

/// How many decimal places an ISO 4217 currency's minor unit has.
pub fn minor_units(currency: &str) -> u32 {
    match currency.to_ascii_uppercase().as_str() {
        "BIF" | "CLP" | "DJF" | "GNF" | "ISK" | "JPY" | "KMF" | "KRW" | "PYG" | "RWF" | "UGX"
        | "UYI" | "VND" | "VUV" | "XAF" | "XOF" | "XPF" => 0,
        "BHD" | "IQD" | "JOD" | "KWD" | "LYD" | "OMR" | "TND" => 3,
        "CLF" | "UYW" => 4,
        _ => 2,
    }
}

/// `amount` to the currency's minor unit. A half goes up.
pub(super) fn rounded(amount: Decimal, currency: &str) -> Decimal {
    amount.round_dp_with_strategy(minor_units(currency), RoundingStrategy::MidpointAwayFromZero)
}

pub(super) fn out_of_range() -> Error {
    Error::new(ErrorCode::ValidationError, "an amount is not a number below 10^28")
}
