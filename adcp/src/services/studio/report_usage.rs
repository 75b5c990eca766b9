//! `report_usage` at a creative agent that bills outside the protocol.

use super::capabilities;
use crate::Error;
use crate::server::Registry;
use crate::types::tools::{BuildCreative, ReportUsage};
use crate::types::{ErrorCode, Recovery, ReportUsageRequest, ReportUsageResponse, Tool};

pub(super) fn install(registry: &mut Registry) {
    if registry.handles(BuildCreative::INFO)
        && !registry.offers(ReportUsage::INFO)
        && !capabilities::bills_through_adcp(registry)
    {
        registry.serve::<ReportUsage>(|request, _| Box::pin(async move { Ok(refuse(&request)) }));
    }
}

/// Such an agent takes no record, and says so of each.
fn refuse(request: &ReportUsageRequest) -> ReportUsageResponse {
    let refusals = (0..request.usage.len()).map(|index| {
        Error::new(ErrorCode::BillingOutOfBand, "this agent bills outside the protocol")
            .recovery(Recovery::Terminal)
            .at(pointer!(ReportUsageRequest.usage[index]))
    });
    ReportUsageResponse::new(0).errors(refusals)
}
