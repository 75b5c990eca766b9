//! `get_creative_delivery`.

use std::collections::HashSet;

use jiff::civil::Date;

use crate::server::Call;
use crate::server::service::Service;
use crate::types::tools::GetCreativeDelivery;
use crate::types::{GetCreativeDeliveryRequest, GetCreativeDeliveryResponse};
use crate::{Error, Result};

pub(super) struct Report;

impl Service for Report {
    type Tool = GetCreativeDelivery;
    type Prepared = ();
    type Outcome = GetCreativeDeliveryResponse;

    async fn prepare(request: &mut GetCreativeDeliveryRequest, _: Call<'_>) -> Result<()> {
        let start_at = pointer!(GetCreativeDeliveryRequest.start_date);
        let start = date(request.start_date.as_deref(), start_at)?;
        let end = date(request.end_date.as_deref(), pointer!(GetCreativeDeliveryRequest.end_date))?;
        if start.zip(end).is_some_and(|(start, end)| start > end) {
            return Err(Error::invalid(start_at, "the period starts after it ends"));
        }
        Ok(())
    }

    async fn finish(
        (): (),
        mut report: GetCreativeDeliveryResponse,
        call: Call<'_>,
    ) -> Result<GetCreativeDeliveryResponse> {
        let request = call.request::<GetCreativeDelivery>()?;
        if let Some(ids) = request.creative_ids.map(HashSet::<_>::from_iter) {
            report.creatives.retain(|row| ids.contains(&row.creative_id));
        }
        if let Some(buys) = request.media_buy_ids.map(HashSet::<_>::from_iter) {
            report.creatives.retain(|row| row.media_buy_id.iter().all(|id| buys.contains(id)));
        }
        let most = request.max_variants.and_then(|most| usize::try_from(most).ok());
        for row in &mut report.creatives {
            if let Some(most) = most.filter(|most| row.variants.len() > *most) {
                row.variant_count.get_or_insert(row.variants.len() as i64);
                row.variants.truncate(most);
            }
        }
        Ok(report)
    }
}

fn date(text: Option<&str>, at: &str) -> Result<Option<Date>> {
    text.map(str::parse).transpose().map_err(|_| Error::invalid(at, "there is no such date"))
}
