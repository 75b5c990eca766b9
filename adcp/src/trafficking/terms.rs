//! The accountability terms of guaranteed products, as `[adapter.terms]` states them.

use serde::Deserialize;

use crate::terms::{Policy, days, no_fee, percent_remaining};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct Terms {
    billing: Option<Billing>,
    remedies: Vec<String>,
    cancellation: Option<Cancellation>,
    standards: Vec<Standard>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Billing {
    vendor: String,
    variance_percent: f64,
    least_variance_percent: Option<f64>,
    #[serde(default)]
    other_vendors: Vec<String>,
    #[serde(default)]
    windows: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cancellation {
    notice_days: u32,
    /// Of the unspent budget.
    fee_percent: Option<f64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Standard {
    metric: String,
    vendor: String,
    threshold: f64,
    strictest: Option<f64>,
}

impl Terms {
    pub fn policy(&self) -> Policy {
        let mut policy = Policy::new();
        if let Some(own) = &self.billing {
            let least = own.least_variance_percent.unwrap_or(own.variance_percent);
            policy = policy
                .billing(&*own.vendor, own.variance_percent, least)
                .billing_vendors(own.other_vendors.iter().map(String::as_str))
                .windows(&own.windows);
        }
        if !self.remedies.is_empty() {
            policy = policy.remedies(self.remedies.iter().map(String::as_str));
        }
        if let Some(own) = &self.cancellation {
            let fee =
                own.fee_percent.map_or_else(no_fee, |percent| percent_remaining(percent / 100.0));
            policy = policy.cancellation(days(own.notice_days), fee);
        }
        self.standards.iter().fold(policy, |policy, own| {
            let (vendor, strictest) = (&*own.vendor, own.strictest.unwrap_or(own.threshold));
            match &*own.metric {
                "viewability" => policy.viewability("mrc", vendor, own.threshold, strictest),
                metric => policy.standard(metric, vendor, own.threshold, strictest),
            }
        })
    }
}
