//! Turns an ad server's figures into a delivery report.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};

use super::formats::has_video;
use super::read::{Buy, is_paused};
use super::{AdServer, Figures, LineItem, Trafficker};
use crate::platform::Platform;
use crate::services::reports::readings::ReadAt;
use crate::types::{
    DailyDelivery, DateTime, GetMediaBuyDeliveryRequest, GetMediaBuyDeliveryResponse,
    MediaBuyDelivery, MediaBuyDeliveryTotals, PackageDelivery, PricingModel, ReportingPeriod,
};
use crate::{Error, Money, Result};

/// A line item's figures, for one day or for all that were asked for.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// The line item.
    pub line: u64,
    /// The day in the ad server's time zone. It is needed if the report is [by day](Delivery::by_day).
    pub day: Option<Date>,
    /// The figures.
    pub figures: Figures,
}

/// A request for delivery, from [`Trafficker::delivery`]. Get its rows from the ad server, and [report](Self::report) them.
pub struct Delivery<A: AdServer> {
    /// The days that are asked for, in the ad server's time zone, up to today. It is empty if they are all to come.
    pub days: RangeInclusive<Date>,
    /// Whether each day is to have its own figures.
    pub by_day: bool,
    is_lifetime: bool,
    read_at: Timestamp,
    from: Timestamp,
    until: Timestamp,
    currency: String,
    buys: Vec<Buy<A::Inventory>>,
}

impl<P: Platform<Upstream = A>, A: AdServer> Trafficker<'_, P, A> {
    /// Reads the buys of a `get_media_buy_delivery`, which may declare `start_date`, `end_date` and
    /// `include_package_daily_breakdown`.
    pub async fn delivery(&self, request: &GetMediaBuyDeliveryRequest) -> Result<Delivery<A>> {
        let bookings = match &request.media_buy_ids {
            Some(ids) => self.named(ids).await?,
            None => self.bookings().all().await?,
        };
        let mut buys = self.read(bookings).await?;
        if let Some(wanted) = &request.status_filter {
            buys.retain(|buy| wanted.contains(&buy.status()));
        }
        let read_at = self.cx.scope().handed_on.lock().get::<ReadAt>().map(|own| own.0);
        let (zone, now) = (&self.catalog.time_zone, read_at.unwrap_or_else(Timestamp::now));
        let midnight = |day: &Option<String>, at: &str| {
            let midnight = day.as_ref().map(|day| zone.to_timestamp(day.parse::<Date>()?.into()));
            midnight.transpose().map_err(|_| Error::invalid(at, "this is not a date"))
        };
        let start = midnight(&request.start_date, pointer!(GetMediaBuyDeliveryRequest.start_date))?;
        let end = midnight(&request.end_date, pointer!(GetMediaBuyDeliveryRequest.end_date))?;
        let booked = buys.iter().map(|buy| buy.booking.booked_at).min().unwrap_or(now);
        let until = end.map_or(now, |end| end.min(now));
        let from = start.unwrap_or(booked.min(until));
        let day = |time| zone.to_datetime(time).date();
        let last = until.saturating_sub(SignedDuration::from_nanos(1)).unwrap_or(until);
        Ok(Delivery {
            days: day(from.max(booked))..=day(last),
            by_day: request.include_package_daily_breakdown == Some(true),
            is_lifetime: start.is_none() && end.is_none(),
            read_at: now,
            from,
            until: until.max(from),
            currency: buys.first().map_or(self.catalog.currency(), Buy::currency).to_owned(),
            buys,
        })
    }
}

impl std::ops::AddAssign for Figures {
    fn add_assign(&mut self, more: Figures) {
        self.impressions += more.impressions;
        self.clicks += more.clicks;
        self.spend += more.spend;
        self.completed_views += more.completed_views;
    }
}

impl<A: AdServer> Delivery<A> {
    /// The line items to get rows for. There are none if there are no days.
    pub fn lines(&self) -> Vec<&LineItem<A::Inventory>> {
        let packages = self.buys.iter().flat_map(|buy| &buy.packages);
        packages.map(|(own, _)| &own.line).filter(|_| !self.days.is_empty()).collect()
    }

    /// The rows, if there are none to get, or if only lifetime totals are asked for and those came with the line items.
    pub fn known_rows(&self) -> Option<Vec<Row>> {
        if self.lines().is_empty() {
            return Some(Vec::new());
        }
        let packages = self.buys.iter().flat_map(|buy| &buy.packages);
        let rows = packages
            .map(|(_, held)| Some(Row { line: held.id, day: None, figures: held.delivered? }));
        rows.collect::<Option<_>>().filter(|_| self.is_lifetime && !self.by_day)
    }

    /// The response. A package's figures are final once the ad server's delay has passed since it ended, or since the last day did.
    pub fn report(&self, rows: &[Row]) -> Result<GetMediaBuyDeliveryResponse> {
        let mut by_line: HashMap<u64, Vec<&Row>> = HashMap::new();
        rows.iter().for_each(|row| by_line.entry(row.line).or_default().push(row));
        let deliveries: Result<Vec<_>> =
            self.buys.iter().map(|buy| self.of_buy(buy, &by_line)).collect();
        let period = ReportingPeriod::new(DateTime::from(self.from), DateTime::from(self.until));
        Ok(GetMediaBuyDeliveryResponse::new(period, deliveries?).currency(&self.currency))
    }

    fn of_buy(
        &self,
        buy: &Buy<A::Inventory>,
        rows: &HashMap<u64, Vec<&Row>>,
    ) -> Result<MediaBuyDelivery> {
        let (currency, now) = (buy.currency(), self.read_at);
        let money = |amount| Money::rounded(amount, currency).map(Money::to_f64);
        let daily = |days: &BTreeMap<Date, Figures>| {
            let days = days.iter().map(|(day, own)| {
                Ok(DailyDelivery::new(day.to_string(), own.impressions, money(own.spend)?))
            });
            self.by_day.then(|| days.collect::<Result<Vec<_>>>()).transpose()
        };
        let (mut packages, mut total, mut all_days) =
            (Vec::new(), Figures::default(), BTreeMap::new());
        for package @ (own, held) in &buy.packages {
            let (mut sum, mut days) = (Figures::default(), BTreeMap::new());
            for row in rows.get(&held.id).into_iter().flatten() {
                sum += row.figures;
                if let Some(day) = row.day {
                    *days.entry(day).or_default() += row.figures;
                    *all_days.entry(day).or_default() += row.figures;
                }
            }
            sum.spend = money(sum.spend)?;
            total += sum;
            let mut shown = PackageDelivery::new(
                held.id.to_string(),
                sum.spend,
                PricingModel::Cpm,
                held.plan.cpm,
                currency,
            )
            .impressions(sum.impressions)
            .clicks(sum.clicks)
            .paused(is_paused(package));
            shown.completed_views = has_video(&own.line.formats).then_some(sum.completed_views);
            shown.daily_breakdown = daily(&days)?;
            let ended =
                own.canceled_at.unwrap_or(Timestamp::MAX).min(held.plan.flight.end).min(self.until);
            let settled = ended
                .checked_add(SignedDuration::from_mins(A::REPORT_DELAY_MINUTES))
                .ok()
                .filter(|at| *at <= now);
            (shown.is_final, shown.finalized_at) =
                (Some(settled.is_some()), settled.map(Into::into));
            packages.push(shown);
        }
        let mut totals = MediaBuyDeliveryTotals::new()
            .impressions(total.impressions)
            .clicks(total.clicks)
            .spend(money(total.spend)?);
        totals.completed_views = packages
            .iter()
            .any(|own| own.completed_views.is_some())
            .then_some(total.completed_views);
        let settled: Option<Vec<_>> = packages.iter().map(|own| own.finalized_at.clone()).collect();
        let mut shown =
            MediaBuyDelivery::new(&*buy.booking.id, buy.status().as_str(), totals, packages)
                .is_final(settled.is_some());
        shown.finalized_at =
            settled.and_then(|all| all.into_iter().max_by_key(|at| at.timestamp().ok()));
        shown.daily_breakdown = daily(&all_days)?;
        Ok(shown)
    }
}
