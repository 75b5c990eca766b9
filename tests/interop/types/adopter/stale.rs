//! Written for the pinned release. Only the call that lacks a newly required field is an error.

use adcp::types::{CpcOption, FormatId};

fn main() {
    FormatId::new("https://formats.example", "banner");
    CpcOption::new("cpc", "USD");
}
