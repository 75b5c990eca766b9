//! A page of the buys of all of a caller's accounts. They are listed one account after another,
//! so a page reads only the accounts that it reaches, and only a page or two of each.

use std::collections::{BTreeMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{AT_ONCE, ID, Part, each};
use crate::server::{Call, owners};
use crate::services::paging::Pager;
use crate::services::sales::get_media_buys;
use crate::types::{
    GetMediaBuysRequest, GetMediaBuysResponse, MediaBuyId, MediaBuyState, MediaBuyStatus,
    PaginationRequest, PaginationResponse,
};
use crate::{Error, Result};

/// Where a page begins.
#[derive(Clone, Serialize, Deserialize)]
struct Place {
    /// The account's id in the register, or none for the call's own, which comes first.
    account: Option<String>,
    /// The cursor of one of that account's own pages.
    cursor: Option<String>,
    /// The size of those pages.
    size: usize,
    /// The first row to show of that page, and where it stood, in case it has gone.
    row: Option<(MediaBuyId, usize)>,
}

struct Listing<'a> {
    request: GetMediaBuysRequest,
    parts: &'a [Part],
    call: Call<'a>,
    size: usize,
    shown: HashSet<MediaBuyId>,
    response: GetMediaBuysResponse,
}

pub(super) async fn page(
    mut request: GetMediaBuysRequest,
    parts: &[Part],
    call: Call<'_>,
) -> Result<GetMediaBuysResponse> {
    let mut asked = request.pagination.take();
    let pager = Pager::start(call, asked.as_deref_mut())?;
    let size = pager.size();
    let from = match asked.and_then(|own| own.cursor) {
        Some(cursor) => serde_json::from_str(&cursor)
            .ok()
            .filter(|own: &Place| (1..=size.max(100)).contains(&own.size))
            .ok_or_else(Pager::foreign_cursor)?,
        None => Place { account: None, cursor: None, size, row: None },
    };
    let response = GetMediaBuysResponse::new(Vec::<MediaBuyState>::new());
    let mut listing = Listing { request, parts, call, size, shown: HashSet::new(), response };
    let next = listing.fill(from).await?;

    let (mut response, mut paged) = (listing.response, PaginationResponse::new(next.is_some()));
    paged.cursor = next.as_ref().map(serde_json::to_string).transpose()?;
    let paged = pager.cut(&mut response.media_buys, |row| &row.media_buy_id, Some(paged));
    Ok(response.pagination(paged))
}

fn account_of(part: &Part) -> Option<String> {
    part.session.as_ref().map(|own| own.scope.register_id())
}

impl Listing<'_> {
    /// Fills the page, and says where the next begins if there is one.
    async fn fill(&mut self, from: Place) -> Result<Option<Place>> {
        let start = |part: &Part| match account_of(part) {
            account if account == from.account => from.clone(),
            account => Place { account, cursor: None, size: from.size, row: None },
        };
        let reached = self.parts.iter().take_while(|part| account_of(part) < from.account).count();
        let (mut rest, mut at_once) = (&self.parts[reached..], 1);
        // One account often fills the page, so more are read at once only as they prove to have few buys.
        while !rest.is_empty() {
            let (some, later) = rest.split_at(at_once.min(rest.len()));
            let this = &*self;
            let firsts = each(some, |part| async move { this.read(part, &start(part)).await });
            for (part, first) in some.iter().zip(firsts.await?) {
                if let Some(next) = self.take(part, start(part), first).await? {
                    return Ok(Some(next));
                }
            }
            (rest, at_once) = (later, (at_once * 2).min(AT_ONCE));
        }
        Ok(None)
    }

    async fn read(&self, part: &Part, place: &Place) -> Result<GetMediaBuysResponse> {
        let mut page = PaginationRequest::new().max_results(place.size as i64);
        page.cursor.clone_from(&place.cursor);
        let request = self.request.clone().pagination(page);
        get_media_buys::read(request, self.call.within(part.session(self.call))).await
    }

    /// Takes an account's rows from its page `own` on. It says where they go on if the page fills first.
    async fn take(
        &mut self,
        part: &Part,
        mut place: Place,
        mut own: GetMediaBuysResponse,
    ) -> Result<Option<Place>> {
        let (call, mut cursors) = (self.call.within(part.session(self.call)), HashSet::new());
        loop {
            for error in own.errors.into_iter().flatten() {
                self.response.errors.get_or_insert_default().push(error);
            }
            let skipped = place.row.take().map_or(0, |(id, was)| {
                own.media_buys.iter().position(|row| row.media_buy_id == id).unwrap_or(was)
            });
            let theirs = self.shown_elsewhere(part, &own.media_buys).await?;
            for (index, row) in own.media_buys.into_iter().enumerate().skip(skipped) {
                if theirs.contains(&row.media_buy_id) || self.shown.contains(&row.media_buy_id) {
                    continue;
                } else if self.shown.len() == self.size {
                    return Ok(Some(Place { row: Some((row.media_buy_id, index)), ..place }));
                }
                call.remember(ID, &row.media_buy_id);
                self.shown.insert(row.media_buy_id.clone());
                self.response.media_buys.push(row);
            }
            let Some(cursor) = own.pagination.and_then(|page| page.cursor) else { return Ok(None) };
            if !cursors.insert(cursor.clone()) {
                return Err(Error::internal("get_media_buys gave the same cursor twice"));
            }
            place.cursor = Some(cursor);
            if self.shown.len() == self.size {
                return Ok(Some(place));
            }
            own = self.read(part, &place).await?;
        }
    }

    /// Those of an account's rows that another account shows. Accounts may share an upstream's list,
    /// and a buy then belongs to the one that was first given its id, for as long as that one lists it.
    async fn shown_elsewhere(
        &self,
        part: &Part,
        rows: &[MediaBuyState],
    ) -> Result<HashSet<MediaBuyId>> {
        let ids = Vec::from_iter(rows.iter().map(|row| row.media_buy_id.as_str()));
        let account = |part: &Part| part.session(self.call).scope.account.clone();
        let (own, mut by_owner) = (account(part), BTreeMap::<usize, Vec<&str>>::new());
        for (id, owner) in ids.iter().zip(owners::firsts(self.call, ID, &ids).await?) {
            let other = owner.filter(|owner| !owner.is(&own));
            let other = other.and_then(|own| self.parts.iter().position(|at| own.is(&account(at))));
            other.into_iter().for_each(|other| by_owner.entry(other).or_default().push(id));
        }
        let mut theirs = HashSet::new();
        for (other, ids) in by_owner {
            let mut request = GetMediaBuysRequest::new().media_buy_ids(ids);
            let statuses = self.request.status_filter.clone();
            request.status_filter = statuses.or(Some(MediaBuyStatus::Active.into()));
            let call = self.call.within(self.parts[other].session(self.call));
            let listed = super::all_pages(request, call).await?.media_buys;
            theirs.extend(listed.into_iter().map(|row| row.media_buy_id));
        }
        Ok(theirs)
    }
}
