//! What a delivery request asks of the products in its scope, and the period of its response.

use jiff::Timestamp;
use jiff::civil::Date;

use super::{Calendar, delay, reaches};
use crate::domain::offer::Offer;
use crate::types::{
    DateRangeSupport, DateTime, ErrorCode, GetMediaBuyDeliveryRequest, ReportingFrequency,
    ReportingPeriod,
};
use crate::{Error, Result};

const START: &str = pointer!(GetMediaBuyDeliveryRequest.start_date);
const END: &str = pointer!(GetMediaBuyDeliveryRequest.end_date);
const GRANULARITY: &str = pointer!(GetMediaBuyDeliveryRequest.time_granularity);

/// The days and windows that a request asks for.
pub(crate) struct Span {
    start: Option<Date>,
    /// The first day that is not included.
    end: Option<Date>,
    granularity: Option<ReportingFrequency>,
}

impl Span {
    pub fn of(request: &GetMediaBuyDeliveryRequest) -> Result<Span> {
        let day = |text: &Option<String>, at| {
            let parsed = text.as_deref().map(str::parse).transpose();
            parsed.map_err(|_| invalid(at, "this is not a day of the calendar"))
        };
        Ok(Span {
            start: day(&request.start_date, START)?,
            end: day(&request.end_date, END)?,
            granularity: request.time_granularity.clone(),
        })
    }

    pub fn is_lifetime(&self) -> bool {
        self.start.is_none() && self.end.is_none()
    }

    pub fn check_order(&self) -> Result<()> {
        match self.start.zip(self.end) {
            Some((start, end)) if start >= end => {
                Err(invalid(START, "start_date must be before end_date, which is not included"))
            }
            _ => Ok(()),
        }
    }

    /// Refuses what one of the products cannot report, and days that would be in two time zones.
    pub fn check(&self, offers: &[&Offer]) -> Result<()> {
        let mut products = offers.iter().map(|own| &own.product.reporting_capabilities);
        let range = self.start.map(|_| START).or(self.end.map(|_| END));
        if let Some(at) = range
            && products.clone().any(|own| own.date_range_support == DateRangeSupport::LifetimeOnly)
        {
            return Err(Error::new(
                ErrorCode::UnsupportedFeature,
                "these products report only lifetime totals",
            )
            .at(at));
        }
        if let Some(asked) = &self.granularity
            && products.any(|own| {
                !own.windowed_pull_granularities.iter().flatten().any(|own| own == asked)
            })
        {
            let message = format!("not all of these products report {} windows", asked.as_str());
            return Err(Error::new(ErrorCode::UnsupportedGranularity, message).at(GRANULARITY));
        }
        let has_days = |own: &&ReportingFrequency| {
            !matches!(own, ReportingFrequency::Hourly | ReportingFrequency::PostCampaign)
        };
        match range.or(self.granularity.as_ref().filter(has_days).map(|_| GRANULARITY)) {
            Some(at) if Calendar::zones(offers.iter().copied()).len() > 1 => {
                Err(invalid(at, "these buys report in several time zones, so their days differ")
                    .suggestion(
                        "Name buys that share one reporting time zone, or leave the dates out.",
                    ))
            }
            _ => Ok(()),
        }
    }

    /// Whether the `period` that a handler states ends before the last day that was asked for and was ready at `now`.
    pub fn stops_short(&self, offers: &[&Offer], period: &ReportingPeriod, now: Timestamp) -> bool {
        let is_short = || {
            let (day, stated) = (self.end?, period.end.timestamp().ok()?);
            let [zone] = Calendar::zones(offers.iter().copied())[..] else { return None };
            let ready = now.checked_sub(delay(offers.iter().copied())).ok()?;
            // Many handlers write the day that they were given as its midnight in UTC.
            let echo = Calendar::utc().start_of(day)?;
            let is_echo = reaches(stated, echo) && reaches(echo, stated);
            Some(
                !is_echo && !reaches(stated, Calendar::named(zone).ok()?.start_of(day)?.min(ready)),
            )
        };
        is_short().unwrap_or(false)
    }

    /// Names the products' time zone in a period, and gives each date that was asked for as its first instant there.
    pub fn show(&self, offers: &[&Offer], period: &mut ReportingPeriod) -> Result<()> {
        let [zone] = Calendar::zones(offers.iter().copied())[..] else { return Ok(()) };
        period.timezone.get_or_insert_with(|| zone.to_owned());
        for (day, bound, at) in
            [(self.start, &mut period.start, START), (self.end, &mut period.end, END)]
        {
            let Some(day) = day else { continue };
            let instant = Calendar::named(zone)?
                .start_of(day)
                .ok_or_else(|| invalid(at, "this day is out of range"))?;
            *bound = DateTime::from(format!("{instant:.3}"));
        }
        if !self.is_lifetime() && period.end.timestamp().ok() < period.start.timestamp().ok() {
            match self.end {
                Some(_) => period.start.clone_from(&period.end),
                None => period.end.clone_from(&period.start),
            }
        }
        Ok(())
    }
}

fn invalid(at: &str, message: &str) -> Error {
    Error::new(ErrorCode::ValidationError, message).at(at)
}
