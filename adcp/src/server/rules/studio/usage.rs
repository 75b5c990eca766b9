//! `report_usage` at a creative agent that bills outside the protocol.

use super::declares;
use crate::Error;
use crate::server::rules::{Flow, Rules};
use crate::types::tools::{BuildCreative, ReportUsage};
use crate::types::{ErrorCode, Recovery, ReportUsageResponse, Tool};

/// Such an agent takes no record, and says so in the form that the spec gives.
pub(super) fn install(rules: &mut Rules) {
    if rules.handles(BuildCreative::INFO)
        && !rules.offers(ReportUsage::INFO)
        && !declares(rules, "bills_through_adcp")
    {
        rules.supply::<ReportUsage>(|request, _| {
            let refusals = (0..request.usage.len()).map(|index| {
                let error = Error::new(
                    ErrorCode::BillingOutOfBand,
                    "this agent bills outside the protocol",
                );
                error.recovery(Recovery::Terminal).field(format!("usage[{index}]"))
            });
            let answer = ReportUsageResponse::new(0).errors(refusals);
            Box::pin(async { Ok(Flow::Done(answer)) })
        });
    }
}
