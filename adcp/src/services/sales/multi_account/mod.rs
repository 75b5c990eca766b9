//! A read of buys that names no account covers all of the caller's, in the mode of the request.
//!
//! Each account is read with a context of its own, and the responses are joined.

mod listing;

use std::collections::{HashMap, HashSet};

use futures_util::stream::{self, StreamExt, TryStreamExt};

use super::ledger::Ledger;
use super::{get_media_buy_delivery, get_media_buys};
use crate::server::{Call, Session, owners};
use crate::services::accounts;
use crate::services::paging::Pager;
use crate::types::{
    ErrorInfo, GetMediaBuyDeliveryRequest, GetMediaBuyDeliveryResponse, GetMediaBuysRequest,
    GetMediaBuysResponse, MediaBuyId, PaginationRequest,
};
use crate::{Error, Result};

const ID: &str = field!(MediaBuyState.media_buy_id);

/// How many accounts are read at once.
const AT_ONCE: usize = 8;

/// One account's share of a read.
struct Part {
    /// None for the call's own account.
    session: Option<Session>,
    /// The places of its ids among those that were asked for.
    places: Vec<usize>,
}

impl Part {
    fn session<'a>(&'a self, call: Call<'a>) -> &'a Session {
        self.session.as_ref().unwrap_or(call.session)
    }

    fn ids(&self, all: Option<&[MediaBuyId]>) -> Option<Vec<MediaBuyId>> {
        all.map(|all| self.places.iter().map(|place| all[*place].clone()).collect())
    }

    /// Its errors, pointing at their ids in the whole request.
    fn errors(&self, errors: Option<Vec<ErrorInfo>>) -> Vec<ErrorInfo> {
        let mut errors = errors.unwrap_or_default();
        for error in &mut errors {
            accounts::renumbered(error, field!(GetMediaBuysRequest.media_buy_ids), &self.places);
        }
        errors
    }
}

/// The accounts that a read covers. There are none if it covers only the call's own.
async fn parts(call: Call<'_>, ids: Option<&[MediaBuyId]>) -> Result<Vec<Part>> {
    // Accounts that share a holder share their buys already.
    if call.named_account().is_some() || call.scope().pool.is_some() {
        return Ok(Vec::new());
    }
    let mut parts = vec![Part { session: None, places: Vec::new() }];
    match ids {
        None => {
            let others = accounts::others(call).await?.into_iter();
            parts.extend(others.map(|session| Part { session: Some(session), places: Vec::new() }));
        }
        Some(ids) => {
            let ids: Vec<&str> = ids.iter().map(MediaBuyId::as_str).collect();
            let mut known = HashMap::new();
            for (place, key) in owners::elsewhere(call, ID, &ids).await?.into_iter().enumerate() {
                let Some(key) = key else {
                    parts[0].places.push(place);
                    continue;
                };
                if !known.contains_key(&key) {
                    let session = accounts::readable(call, Some(key.clone())).await?;
                    known.insert(key.clone(), session.as_ref().map_or(0, |_| parts.len()));
                    parts
                        .extend(session.map(|own| Part { session: Some(own), places: Vec::new() }));
                }
                parts[known[&key]].places.push(place);
            }
            parts.retain(|part| !part.places.is_empty());
        }
    }
    Ok(if parts.iter().all(|part| part.session.is_none()) { Vec::new() } else { parts })
}

/// Reads each part, and gives the responses in the parts' order.
async fn each<'a, T, F: Future<Output = Result<T>>>(
    parts: &'a [Part],
    read: impl Fn(&'a Part) -> F,
) -> Result<Vec<T>> {
    let reads: Vec<F> = parts.iter().map(read).collect();
    stream::iter(reads).buffered(AT_ONCE).try_collect().await
}

/// Joins the parts' rows, each buy once, and notes whose each is. Accounts may share an upstream's
/// list, and then the row that counts is that of the account that made the buy.
async fn join<Row>(
    call: Call<'_>,
    parts: &[Part],
    lists: Vec<Vec<Row>>,
    id: fn(&Row) -> &MediaBuyId,
) -> Result<Vec<Row>> {
    let (mut rows, mut places) = (Vec::<(Call<'_>, Row)>::new(), HashMap::new());
    for (part, list) in parts.iter().zip(lists) {
        let call = call.within(part.session(call));
        let (again, new): (Vec<_>, Vec<_>) =
            list.into_iter().partition(|row| places.contains_key(id(row)));
        let ids: Vec<&str> = again.iter().map(|row| id(row).as_str()).collect();
        let made = Ledger::of(call).get_many(&ids).await?;
        for (row, _) in again.into_iter().zip(made).filter(|(_, made)| made.is_some()) {
            let place: usize = places[id(&row)];
            rows[place] = (call, row);
        }
        for row in new {
            places.insert(id(&row).clone(), rows.len());
            rows.push((call, row));
        }
    }
    rows.iter().for_each(|(call, row)| call.remember(ID, id(row)));
    Ok(rows.into_iter().map(|(_, row)| row).collect())
}

pub(super) async fn buys(
    mut request: GetMediaBuysRequest,
    call: Call<'_>,
) -> Result<GetMediaBuysResponse> {
    let parts = parts(call, request.media_buy_ids.as_deref()).await?;
    if parts.is_empty() {
        return get_media_buys::read(request, call).await;
    } else if request.media_buy_ids.is_none() {
        return listing::page(request, &parts, call).await;
    }
    let pager = Pager::start(call, request.pagination.take().as_deref_mut())?;
    let (ids, request) = (request.media_buy_ids.take(), &request);
    let responses = each(&parts, |part| {
        let mut request = request.clone();
        request.media_buy_ids = part.ids(ids.as_deref());
        all_pages(request, call.within(part.session(call)))
    });
    let (mut lists, mut errors) = (Vec::new(), Vec::new());
    for (part, response) in parts.iter().zip(responses.await?) {
        errors.extend(part.errors(response.errors));
        lists.push(response.media_buys);
    }
    let mut rows = join(call, &parts, lists, |row| &row.media_buy_id).await?;
    let page = pager.cut(&mut rows, |row| &row.media_buy_id, None);
    let mut response = GetMediaBuysResponse::new(rows).pagination(page);
    response.errors = Some(errors).filter(|errors| !errors.is_empty());
    Ok(response)
}

/// All of one account's named buys, with the errors of its first page.
async fn all_pages(
    mut request: GetMediaBuysRequest,
    call: Call<'_>,
) -> Result<GetMediaBuysResponse> {
    let longest = PaginationRequest::new().max_results(100);
    request.pagination = Some(Box::new(longest.clone()));
    let (mut whole, mut seen) =
        (get_media_buys::read(request.clone(), call).await?, HashSet::new());
    while let Some(cursor) = whole.pagination.take().and_then(|page| page.cursor) {
        if !seen.insert(cursor.clone()) {
            return Err(Error::internal("get_media_buys gave the same cursor twice"));
        }
        request.pagination = Some(Box::new(longest.clone().cursor(cursor)));
        let page = get_media_buys::read(request.clone(), call).await?;
        whole.media_buys.extend(page.media_buys);
        whole.pagination = page.pagination;
    }
    Ok(whole)
}

pub(super) async fn delivery(
    mut request: GetMediaBuyDeliveryRequest,
    call: Call<'_>,
) -> Result<GetMediaBuyDeliveryResponse> {
    let parts = parts(call, request.media_buy_ids.as_deref()).await?;
    if parts.is_empty() {
        return get_media_buy_delivery::read(request, call).await;
    }
    let (ids, request) = (request.media_buy_ids.take(), &request);
    let reports = each(&parts, |part| {
        let mut request = request.clone();
        request.media_buy_ids = part.ids(ids.as_deref());
        get_media_buy_delivery::read(request, call.within(part.session(call)))
    });
    let (mut lists, mut errors, mut filled, mut empty) = (Vec::new(), Vec::new(), Vec::new(), None);
    for (part, mut report) in parts.iter().zip(reports.await?) {
        errors.extend(part.errors(report.errors.take()));
        let mut rows = std::mem::take(&mut report.media_buy_deliveries);
        rows.iter_mut()
            .for_each(|row| row.currency = row.currency.take().or(report.currency.clone()));
        if rows.is_empty() {
            empty.get_or_insert(report);
        } else {
            filled.push(report);
        }
        lists.push(rows);
    }
    let last = filled.pop().or(empty).ok_or_else(|| Error::internal("no account was read"))?;
    let mut whole = common(last, filled);
    whole.media_buy_deliveries = join(call, &parts, lists, |row| &row.media_buy_id).await?;
    whole.errors = Some(errors).filter(|errors| !errors.is_empty());
    Ok(whole)
}

/// What holds for all of these reports: their whole period, and the fields that they agree on.
fn common(
    first: GetMediaBuyDeliveryResponse,
    others: Vec<GetMediaBuyDeliveryResponse>,
) -> GetMediaBuyDeliveryResponse {
    others.into_iter().fold(first, |one, other| {
        let (mut period, its) = (one.reporting_period, other.reporting_period);
        period.start = std::cmp::min_by_key(period.start, its.start, |at| at.timestamp().ok());
        period.end = std::cmp::max_by_key(period.end, its.end, |at| at.timestamp().ok());
        let mut both = GetMediaBuyDeliveryResponse::new(period, one.media_buy_deliveries);
        both.partial_data = one.partial_data.max(other.partial_data);
        both.currency = one.currency.filter(|own| other.currency.as_ref() == Some(own));
        both.attribution_window =
            one.attribution_window.filter(|own| other.attribution_window.as_ref() == Some(own));
        both
    })
}
