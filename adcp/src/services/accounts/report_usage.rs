//! `report_usage`. The handler is called once for each account, so that no call spans modes.

use std::collections::HashMap;

use super::{is_in_doubt, key_of, placed, renumbered, require_usable};
use crate::platform::AccountKey;
use crate::server::Call;
use crate::types::tools::ReportUsage;
use crate::types::{
    ErrorInfo, ReportUsageRequest, ReportUsageRequestUsageItem, ReportUsageResponse,
};
use crate::{Error, Result};

/// One account's records, with their places in the request.
struct Group {
    key: AccountKey,
    places: Vec<usize>,
    records: Vec<ReportUsageRequestUsageItem>,
}

pub(super) async fn serve(
    mut request: ReportUsageRequest,
    home: Call<'_>,
) -> Result<ReportUsageResponse> {
    let groups = by_account(std::mem::take(&mut request.usage))?;
    let alone = groups.len() == 1;
    let mut response = ReportUsageResponse::new(0);
    let mut errors = Vec::new();
    let mut all_test = None;
    for Group { key, places, records } in groups {
        let session = match home.account(key).await {
            Ok(session) => session,
            Err(error) => {
                errors.extend(refusals(&error, &places));
                continue;
            }
        };
        let call = home.within(&session);
        *all_test.get_or_insert(true) &= call.mode().is_test();
        let mut part = request.clone();
        part.usage = records;
        match report(part, call).await {
            Ok(reported) => {
                response.accepted = response.accepted.saturating_add(reported.accepted);
                response.ext = reported.ext.filter(|_| alone);
                for mut error in reported.errors.into_iter().flatten() {
                    renumbered(&mut error, field!(ReportUsageRequest.usage), &places);
                    errors.push(error);
                }
            }
            // A record that may have been counted must not be reported as refused: the buyer would
            // send it again under a new key.
            Err(error) if is_in_doubt(call, &error) => return Err(call.too_late(error)),
            Err(error) if alone => return Err(error),
            Err(error) => errors.extend(refusals(&error, &places)),
        }
    }
    response.sandbox = all_test.filter(|test| *test);
    response.errors = Some(errors).filter(|errors| !errors.is_empty());
    Ok(response)
}

fn by_account(usage: Vec<ReportUsageRequestUsageItem>) -> Result<Vec<Group>> {
    let mut groups: Vec<Group> = Vec::new();
    let mut numbers = HashMap::new();
    for (place, record) in usage.into_iter().enumerate() {
        let key = key_of(&record.account)?;
        let number = *numbers.entry(key.clone()).or_insert(groups.len());
        if number == groups.len() {
            groups.push(Group { key, places: Vec::new(), records: Vec::new() });
        }
        groups[number].places.push(place);
        groups[number].records.push(record);
    }
    Ok(groups)
}

async fn report(request: ReportUsageRequest, call: Call<'_>) -> Result<ReportUsageResponse> {
    require_usable(call).await?;
    call.adapter::<ReportUsage>(request).await?.done()
}

/// The error of a whole group, once for each of its records.
fn refusals(error: &Error, places: &[usize]) -> Vec<ErrorInfo> {
    let refusal = |number: usize| {
        let mut refusal = placed(error.clone(), &pointer!(ReportUsageRequest.usage[number]));
        renumbered(&mut refusal, field!(ReportUsageRequest.usage), places);
        refusal
    };
    (0..places.len()).map(refusal).collect()
}
