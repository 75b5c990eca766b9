//! Reads buys. The store says which line items are a buy's, and the ad server says how they stand.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::Difference;
use super::booking::{Booked, Booking, goal};
use super::{AdServer, Reported, Review, State, Trafficker};
use crate::Error;
use crate::domain::targeting;
use crate::domain::terms::extension::{self, DIFFERENCES};
use crate::platform::Platform;
use crate::types::ErrorCode;
use crate::types::{
    CreativeApprovalStatus, DateTime, GetMediaBuysRequest, GetMediaBuysResponse, MediaBuyId,
    MediaBuyState, MediaBuyStatus, PackageCreativeApproval, PackageState, PaginationResponse,
};
use crate::{Money, Result};

/// A buy, with those of its packages that the ad server still has.
pub(super) struct Buy<I> {
    pub booking: Booking<I>,
    pub packages: Vec<(Booked<I>, Reported)>,
}

/// The line items that were paused when this request last read them. The SDK reads a buy before it is changed.
#[derive(Clone)]
struct SeenPaused(HashSet<u64>);

impl<P: Platform<Upstream = A>, A: AdServer> Trafficker<'_, P, A> {
    pub(super) fn was_seen_paused(&self, line: u64) -> bool {
        self.cx.scope().handed_on.lock().get().is_some_and(|SeenPaused(all)| all.contains(&line))
    }

    /// The body of `get_media_buys`.
    pub async fn buys(&self, request: &GetMediaBuysRequest) -> Result<GetMediaBuysResponse> {
        let (bookings, cursor) = self.page(request).await?;
        let advertisers: HashSet<_> =
            bookings.iter().flat_map(Booking::lines).map(|line| line.advertiser).collect();
        let spare_calls = A::ADVERTISERS_PER_PAGE.saturating_sub(advertisers.len());
        let buys = self.read(bookings).await?;
        let lines = buys.iter().flat_map(|buy| &buy.packages).map(|(own, _)| &own.line);
        let with_ads: Vec<_> =
            lines.filter(|line| !(line.ads.is_empty() && line.removed_ads.is_empty())).collect();
        let serving = match with_ads.is_empty() {
            true => Some(HashMap::new()),
            false if self.is_stopping => None,
            false => self.cx.upstream().serving_ads(&self.catalog, &with_ads, spare_calls).await?,
        };
        let states: Result<Vec<_>> = buys.iter().map(|buy| buy.state(serving.as_ref())).collect();
        let mut more = PaginationResponse::new(cursor.is_some());
        more.cursor = cursor;
        let mut response = GetMediaBuysResponse::new(states?).pagination(more);
        let warnings = Vec::from_iter(buys.iter().flat_map(Buy::warnings).map(Into::into));
        response.errors = Some(warnings).filter(|all| !all.is_empty());
        Ok(response)
    }

    /// One page of bookings in the order of their ids, and the cursor if there are more.
    async fn page(
        &self,
        request: &GetMediaBuysRequest,
    ) -> Result<(Vec<Booking<A::Inventory>>, Option<String>)> {
        let asked = request.pagination.as_deref().cloned().unwrap_or_default();
        let size = asked.max_results.unwrap_or(50).max(1) as usize;
        let skips_canceled = request
            .status_filter
            .as_ref()
            .is_some_and(|own| !own.contains(&MediaBuyStatus::Canceled));
        let (mut page, mut advertisers, mut after) = (Vec::new(), HashSet::new(), asked.cursor);
        loop {
            let next: Vec<_> = match &request.media_buy_ids {
                Some(ids) => {
                    let mut ids: Vec<_> = ids
                        .iter()
                        .filter(|id| Some(id.as_str()) > after.as_deref())
                        .cloned()
                        .collect();
                    ids.sort_by(|one, other| one.as_str().cmp(other.as_str()));
                    ids.dedup();
                    self.named(&ids).await?
                }
                None => self
                    .bookings()
                    .page(after.as_deref(), size + 1)
                    .await?
                    .into_iter()
                    .map(|(_, own)| own)
                    .collect(),
            };
            let is_last = request.media_buy_ids.is_some() || next.len() <= size;
            for booking in next {
                let id = booking.id.clone();
                if !(skips_canceled && booking.is_canceled()) {
                    advertisers.extend(booking.lines().map(|line| line.advertiser));
                    if page.len() == size || advertisers.len() > A::ADVERTISERS_PER_PAGE {
                        return Ok((page, after));
                    }
                    page.push(booking);
                }
                after = Some(id);
            }
            if is_last {
                return Ok((page, None));
            }
        }
    }

    pub(super) async fn named(&self, ids: &[MediaBuyId]) -> Result<Vec<Booking<A::Inventory>>> {
        let ids: Vec<&str> = ids.iter().map(|id| id.as_str()).collect();
        Ok(self.bookings().get_many(&ids).await?.into_iter().flatten().collect())
    }

    /// Those of these buys that the ad server still has.
    pub(super) async fn read(
        &self,
        bookings: Vec<Booking<A::Inventory>>,
    ) -> Result<Vec<Buy<A::Inventory>>> {
        let lines: Vec<_> = bookings.iter().flat_map(Booking::lines).collect();
        if lines.is_empty() {
            return Ok(Vec::new());
        }
        let reported = self.cx.upstream().read(&self.catalog, &lines).await?;
        let paused = reported.iter().filter(|own| own.state == State::Paused).map(|own| own.id);
        self.cx.scope().handed_on.lock().insert(SeenPaused(paused.collect()));
        let mut reported: HashMap<_, _> = reported.into_iter().map(|own| (own.id, own)).collect();
        let buys = bookings.into_iter().map(|mut booking| {
            let packages = std::mem::take(&mut booking.packages).into_iter().filter_map(|own| {
                let mut held = reported.remove(&own.line.id)?;
                // A canceled line item may be called complete once its flight is over.
                if own.canceled_at.is_some() && held.state == State::Completed {
                    held.state = State::Canceled;
                }
                // An ad server that keeps only days has a flight begin before it was booked.
                held.plan.flight.start =
                    held.plan.flight.start.max(booking.booked_at.min(held.plan.flight.end));
                Some((own, held))
            });
            Buy { packages: packages.collect(), booking }
        });
        Ok(buys.filter(|buy| !buy.packages.is_empty()).collect())
    }
}

fn approval(creative: &str, review: &Review) -> PackageCreativeApproval {
    match review {
        Review::Approved => {
            PackageCreativeApproval::new(creative, CreativeApprovalStatus::Approved)
        }
        Review::Rejected(why) => {
            PackageCreativeApproval::new(creative, CreativeApprovalStatus::Rejected)
                .rejection_reason(why)
        }
    }
}

fn lacks_ads<I>((own, held): &(Booked<I>, Reported)) -> bool {
    own.line.ads.is_empty() || held.state == State::Inactive
}

pub(super) fn is_paused<I>((own, held): &(Booked<I>, Reported)) -> bool {
    held.state == State::Paused || (held.state == State::Inactive && own.line.paused)
}

impl<I> Buy<I> {
    pub fn currency(&self) -> &str {
        self.packages.first().map_or("", |(own, _)| own.line.budget.currency())
    }

    pub fn status(&self) -> MediaBuyStatus {
        let now = Timestamp::now();
        let kept = || self.packages.iter().filter(|(_, held)| held.state != State::Canceled);
        let open = || {
            kept().filter(|(_, held)| held.state != State::Completed && held.plan.flight.end > now)
        };
        if kept().next().is_none() {
            MediaBuyStatus::Canceled
        } else if open().next().is_none() {
            MediaBuyStatus::Completed
        } else if open().all(is_paused)
            && (self.booking.paused || open().any(|(own, _)| !own.paused))
        {
            MediaBuyStatus::Paused
        } else if open().any(lacks_ads) && open().all(|own| lacks_ads(own) || is_paused(own)) {
            MediaBuyStatus::PendingCreatives
        } else if kept().filter(|own| !lacks_ads(own)).all(|own| own.1.plan.flight.start > now) {
            MediaBuyStatus::PendingStart
        } else {
            MediaBuyStatus::Active
        }
    }

    /// A warning for each field that the ad server's settings make untrue.
    fn warnings(&self) -> impl Iterator<Item = Error> {
        self.packages.iter().flat_map(|(own, held)| {
            held.differences.iter().map(|Difference { field, setting }| {
                let (field, package, buy) = (&field[1..], own.line.id, &self.booking.id);
                let message = format!(
                    "the `{field}` that is shown for package {package} of {buy} is not in force: {setting}"
                );
                Error::new(ErrorCode::InvalidState, message).suggestion("Ask the seller to correct it.")
            })
        })
    }

    /// The buy as it is shown. The ad server keeps no revisions, so this says 1 and the SDK counts them.
    fn state(&self, serving: Option<&HashMap<u64, Review>>) -> Result<MediaBuyState> {
        let status = self.status();
        let counts =
            |held: &Reported| held.state != State::Canceled || status == MediaBuyStatus::Canceled;
        let counted = || self.packages.iter().filter(|(_, held)| counts(held));
        // The buy's own date counts only if no package follows it.
        let flight = self.booking.flight;
        let own_start = counted().all(|(own, _)| own.has_start).then_some(flight.start);
        let own_end = counted().all(|(own, _)| own.has_end).then_some(flight.end);
        let start = counted().map(|(_, held)| held.plan.flight.start).chain(own_start).min();
        let end = counted().map(|(_, held)| held.plan.flight.end).chain(own_end).max();

        let (mut packages, mut total) = (Vec::new(), Money::of_minor(0, self.currency())?);
        for package @ (own, held) in &self.packages {
            let (line, plan) = (&own.line, &held.plan);
            // A goal is whole impressions, so it stands for the budget that it was worked out from.
            let budget = match goal(line.budget, plan.cpm, "").ok() == Some(plan.impressions) {
                true => line.budget,
                false => {
                    Money::rounded(plan.impressions as f64 * plan.cpm / 1000.0, self.currency())?
                }
            };
            if counts(held) {
                total = total.plus(budget)?;
            }
            let mut shown = PackageState::new(line.id.to_string())
                .budget(budget.to_f64())
                .paused(is_paused(package) && (own.paused || !self.booking.paused))
                .canceled(held.state == State::Canceled);
            let differs = |own: Timestamp, buys: Option<Timestamp>| {
                buys.is_none_or(|buys| super::booking::is_another_time(own, buys))
            };
            shown.start_time = (own.has_start || differs(plan.flight.start, start))
                .then(|| plan.flight.start.into());
            shown.end_time =
                (own.has_end || differs(plan.flight.end, end)).then(|| plan.flight.end.into());
            shown.pacing.clone_from(&plan.pacing);
            shown.targeting_overlay =
                (!targeting::is_empty(&plan.targeting)).then(|| Box::new(plan.targeting.clone()));
            shown.creative_approvals = serving.map(|serving| {
                let off = line.removed_ads.iter().filter(|(id, _)| !line.ads.contains_key(*id));
                let on = line.ads.iter().chain(off);
                on.filter_map(|(id, ad)| Some(approval(id, serving.get(ad)?))).collect()
            });
            if !held.differences.is_empty() {
                extension::insert(
                    &mut shown.ext,
                    DIFFERENCES,
                    serde_json::to_value(&held.differences)?,
                );
            }
            packages.push(shown);
        }
        let confirmed = Some(DateTime::from(self.booking.booked_at));
        let mut state = MediaBuyState::new(
            &*self.booking.id,
            status.clone(),
            self.currency(),
            total.to_f64(),
            confirmed,
            1,
            packages,
        );
        (state.start_time, state.end_time) = (start.map(Into::into), end.map(Into::into));
        Ok(state)
    }
}
