//! The hours, days and months of a reporting time zone.

use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::domain::offer::Offer;
use crate::{Error, Result};

/// The longest reporting delay that is waited for, in minutes.
const LONGEST_DELAY: i64 = 366 * 24 * 60;

/// How often a report is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Frequency {
    Hourly,
    Daily,
    Monthly,
}

/// A time zone in which products report.
pub(crate) struct Calendar {
    pub name: String,
    zone: TimeZone,
}

/// How long after a period the figures of all these products are ready.
pub(crate) fn delay<'a>(offers: impl IntoIterator<Item = &'a Offer>) -> SignedDuration {
    let minutes =
        offers.into_iter().map(|own| own.product.reporting_capabilities.expected_delay_minutes);
    SignedDuration::from_mins(minutes.max().unwrap_or(0).clamp(0, LONGEST_DELAY))
}

/// Whether figures that end at `stated` reach the time `wanted`. A period is often written as ending a second short.
pub(crate) fn reaches(stated: Timestamp, wanted: Timestamp) -> bool {
    wanted.duration_since(stated) <= SignedDuration::from_mins(1)
}

impl Calendar {
    pub fn utc() -> Calendar {
        Calendar { name: "UTC".to_owned(), zone: TimeZone::UTC }
    }

    pub fn named(name: &str) -> Result<Calendar> {
        let unknown = |_| {
            Error::config(format!(
                "a product's reporting timezone `{name:.64}` is not an IANA name"
            ))
        };
        Ok(Calendar { name: name.to_owned(), zone: TimeZone::get(name).map_err(unknown)? })
    }

    /// The name of each reporting time zone of these products, once.
    pub fn zones<'a>(offers: impl IntoIterator<Item = &'a Offer>) -> Vec<&'a str> {
        let names =
            offers.into_iter().map(|own| own.product.reporting_capabilities.timezone.as_str());
        Vec::from_iter(std::collections::BTreeSet::from_iter(names))
    }

    /// The calendar of a buy's first product, or else UTC.
    pub fn of(offers: &[Offer]) -> Calendar {
        let name = offers.first().map(|own| &own.product.reporting_capabilities.timezone);
        name.and_then(|name| Calendar::named(name).ok()).unwrap_or_else(Calendar::utc)
    }

    pub fn date(&self, at: Timestamp) -> Date {
        self.zone.to_datetime(at).date()
    }

    /// The first instant of a day. It is none beyond the years that a timestamp has.
    pub fn start_of(&self, day: Date) -> Option<Timestamp> {
        self.zone.to_timestamp(day.into()).ok()
    }

    /// The period that has the instant `at`. A day may have 23 or 25 hours.
    pub fn period(&self, frequency: Frequency, at: Timestamp) -> Option<Range<Timestamp>> {
        let local = self.zone.to_datetime(at);
        let (first, last) = match frequency {
            Frequency::Hourly => {
                let past = local.time().duration_since(jiff::civil::time(local.hour(), 0, 0, 0));
                let start = at.checked_sub(past).ok()?;
                return Some(start..start.checked_add(SignedDuration::from_hours(1)).ok()?);
            }
            Frequency::Daily => (local.date(), local.date()),
            Frequency::Monthly => (local.date().first_of_month(), local.date().last_of_month()),
        };
        Some(self.start_of(first)?..self.start_of(last.tomorrow().ok()?)?)
            .filter(|own| own.end > at)
    }
}
