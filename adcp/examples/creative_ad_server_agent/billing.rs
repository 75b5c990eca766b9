//! The rate card, and the usage that buyers report against it.

use std::collections::HashSet;

use adcp::Money;
use adcp::prelude::*;
use serde::Deserialize;

use crate::{AdServer, find, formats};

pub const CURRENCY: &str = "USD";

/// The `[adapter]` table of the configuration.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contracts {
    /// The accounts that pay a flat licence, and so nothing by the rate card.
    #[serde(default)]
    licensed: HashSet<String>,
}

impl Contracts {
    /// What serving in one of the ad server's formats costs the account, if it is billed here.
    pub fn price(&self, format: &str, cx: &Ctx<AdServer>) -> Option<VendorPricingOptionCpm> {
        self.bills(cx).then(|| rate(format))
    }

    fn bills(&self, cx: &Ctx<AdServer>) -> bool {
        !self.licensed.contains(cx.account().id())
    }
}

fn rate(format: &str) -> VendorPricingOptionCpm {
    let cpm = if formats::is_video(format) { 0.5 } else { 0.1 };
    VendorPricingOptionCpm::new(format!("po_{format}_cpm"), cpm, CURRENCY)
}

#[adcp::platform]
impl Accounts for AdServer {
    /// Keeps each record that agrees with the rate card. A later report of the same period replaces it.
    #[refuses(usage(signal_agent_segment_id, standards_id, rights_id))]
    #[refuses(usage(build_variant_id, property_list_id))]
    async fn report_usage(&self, req: ReportUsageRequest, cx: &Ctx<Self>) -> Reply<ReportUsage> {
        let (mut answer, period) = (ReportUsageResponse::new(0), req.reporting_period);
        // One period has one spelling in a record's key.
        let instant =
            |at: &DateTime| at.timestamp().map(|at| at.to_string()).map_err(Error::internal);
        let (start, end, mut seen) =
            (instant(&period.start)?, instant(&period.end)?, HashSet::new());
        for (index, usage) in req.usage.iter().enumerate() {
            if !self.contracts.bills(cx) {
                let fault =
                    ErrorInfo::new(ErrorCode::BillingOutOfBand, "this account has a flat licence");
                let fault = fault.field(format!("usage[{index}]")).recovery(Recovery::Terminal);
                answer.errors.get_or_insert_default().push(fault);
                continue;
            }
            let id =
                serde_json::to_string(&(&start, &end, &usage.creative_id, &usage.media_buy_id))?;
            let checked = match seen.insert(id.clone()) {
                true => check(usage, cx).await,
                false => {
                    Err(Error::invalid("/creative_id", "this report has that creative already"))
                }
            };
            match checked {
                Ok(()) => {
                    cx.records("usage").put(&id, usage).await?;
                    answer.accepted += 1;
                }
                Err(error) if error.is_transient() => return Err(error),
                Err(error) => {
                    let field =
                        format!("usage[{index}].{}", error.field_path().unwrap_or_default());
                    let fault = ErrorInfo::new(error.code().clone(), error.message()).field(field);
                    answer
                        .errors
                        .get_or_insert_default()
                        .push(fault.recovery(Recovery::Correctable));
                }
            }
        }
        done(answer)
    }
}

async fn check(usage: &ReportUsageRequestUsageItem, cx: &Ctx<AdServer>) -> Result<()> {
    let price = rate(&find(usage.creative_id.as_deref().unwrap_or_default(), cx).await?.format);
    let impressions = usage
        .impressions
        .ok_or_else(|| Error::invalid("/impressions", "serving is billed by impressions"))?;
    let owed = Money::rounded(price.cpm * impressions as f64 / 1000.0, CURRENCY)?;
    if usage.pricing_option_id.as_ref() != Some(&price.pricing_option_id) {
        Err(Error::new(ErrorCode::InvalidPricingOption, "the creative has another price")
            .at("/pricing_option_id"))
    } else if Money::rounded(usage.vendor_cost, &usage.currency).ok() != Some(owed) {
        Err(Error::invalid("/vendor_cost", format!("the rate card gives {owed}")))
    } else {
        Ok(())
    }
}
