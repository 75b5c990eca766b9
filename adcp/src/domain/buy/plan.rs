//! How each package has strayed from its booking, which decides what the seller still owes and what notice has run.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::dates::are_days_apart;
use super::{BuyRecord, PackageRecord};
use crate::types::{DateTime, MediaBuyStatus, PackageId, UpdateMediaBuyRequest};
use crate::{Flight, Money};

/// How late in the flight the creatives may come before the goal is no longer held against the seller.
const CREATIVE_GRACE: SignedDuration = SignedDuration::from_hours(24);

/// Whether a package has run as it was booked. Each state excuses at least as much as the one before.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Course {
    Kept,
    /// Its goal or dates were changed in flight, so there is no even pace to keep.
    Changed,
    /// The buyer has paused it before its flight, and may yet resume it in time.
    Held,
    /// Its goal is not held against the seller: the buyer kept it from running, or its past is not known.
    #[default]
    Excused,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Plan {
    pub course: Course,
    /// The goal that it had before the buyer raised it in flight.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_goal: Option<u64>,
    /// The budgets that the buyer has cut, each with the time of the cut.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cuts: Vec<(Timestamp, Money)>,
    /// The starts that the buyer has put off, each after the time at which it did.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub postponements: Vec<(Timestamp, Timestamp)>,
}

impl Plan {
    pub fn is_blank(&self) -> bool {
        *self == Plan::default()
    }
}

/// What a package that has a goal or a cancellation policy stands on.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Footing {
    package_id: PackageId,
    budget: Option<Money>,
    flight: Flight,
    goal: Option<u64>,
}

impl BuyRecord {
    fn footing(&self, record: &PackageRecord) -> Option<Footing> {
        let goal = self.goal(record);
        if goal.is_none() && record.cancellation_policy.is_none() {
            return None;
        }
        let (package_id, flight) =
            (record.package.package_id.clone(), record.dates().or(self.dates()).flight()?);
        Some(Footing {
            package_id,
            budget: record.package.budget.and_then(|own| self.money(own)),
            flight,
            goal,
        })
    }

    pub fn footings(&self) -> Vec<Footing> {
        self.running().filter_map(|own| self.footing(own)).collect()
    }

    /// Begins the plan of each package from this place on, which has just been booked.
    pub fn begin_plans(&mut self, from: usize) {
        for at in from..self.packages.len() {
            if self.goal(&self.packages[at]).is_some() {
                let is_held = self.paused || self.packages[at].package.paused == Some(true);
                self.packages[at].plan.course = if is_held { Course::Held } else { Course::Kept };
            }
        }
    }

    /// Shows `note` each package with how it stood `before` and how it stands now.
    fn compare(
        &mut self,
        before: &[Footing],
        mut note: impl FnMut(&mut PackageRecord, &Footing, &Footing),
    ) {
        if before.is_empty() {
            return;
        }
        let places = self.places();
        for was in before {
            if let Some(&at) = places.get(&was.package_id)
                && let Some(is) = self.footing(&self.packages[at])
            {
                note(&mut self.packages[at], was, &is);
            }
        }
    }

    /// Notes the goals and flights that anybody has changed in flight.
    pub fn note_replanning(&mut self, before: &[Footing], now: Timestamp) {
        self.compare(before, |own, was, is| {
            let is_moved = are_days_apart(was.flight.end, is.flight.end);
            // An ad server may round a budget to whole impressions.
            let has_new_goal =
                was.goal.zip(is.goal).is_some_and(|(was, is)| was.abs_diff(is) > was / 100);
            if was.flight.start <= now && (has_new_goal || is_moved) {
                own.plan.course = own.plan.course.max(Course::Changed);
            }
        });
    }

    /// Notes what a buyer's `change` has done, once it has been applied.
    pub fn note_change(
        &mut self,
        change: &UpdateMediaBuyRequest,
        before: &[Footing],
        now: Timestamp,
    ) {
        self.note_replanning(before, now);
        let updates = change.packages.iter().flatten();
        let pauses: std::collections::HashMap<_, _> =
            updates.filter_map(|own| Some((&own.package_id, own.paused?))).collect();
        let is_buy_paused = self.paused;
        self.compare(before, |own, was, is| {
            let (plan, has_begun) = (&mut own.plan, was.flight.start <= now);
            let asked = pauses.get(&was.package_id).copied().max(change.paused);
            let is_paused = is_buy_paused || own.package.paused == Some(true);
            plan.course = match (asked, plan.course) {
                (Some(true), _) | (Some(false), Course::Held) if has_begun => Course::Excused,
                _ if has_begun && is.flight.end < was.flight.end => Course::Excused,
                (Some(true), course) => course.max(Course::Held),
                (Some(false), Course::Held) if !is_paused => Course::Kept,
                (_, course) => course,
            };
            if has_begun && is.goal > was.goal {
                plan.first_goal = plan.first_goal.or(was.goal);
            }
            if own.cancellation_policy.is_none() {
                return;
            }
            if let Some(was) = was.budget.filter(|was| is.budget.is_some_and(|is| is < *was)) {
                plan.cuts.retain(|(_, earlier)| *earlier > was);
                plan.cuts.push((now, was));
            }
            if is.flight.start > was.flight.start {
                plan.postponements.retain(|(_, earlier)| *earlier < was.flight.start);
                plan.postponements.push((now, was.flight.start));
            }
        });
    }

    /// Excuses the goals of a buy that is about to stop waiting for creatives well into its flight.
    pub(super) fn note_status(&mut self, status: &MediaBuyStatus, now: &DateTime) {
        let waited = *self.status() == MediaBuyStatus::PendingCreatives && status != self.status();
        let since = now.timestamp().ok().and_then(|now| now.checked_sub(CREATIVE_GRACE).ok());
        let dates = self.dates();
        for own in
            self.packages.iter_mut().filter(|own| waited && own.dates().or(dates).start <= since)
        {
            own.plan.course = Course::Excused;
        }
    }
}
