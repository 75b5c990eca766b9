//! Changes a buy: its line items' plans, their ads, and last whether they serve.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::booking::{Booked, Booking, goal, is_cut_short};
use super::library::Stored;
use super::{AdServer, LineItem, Plan, Reported, State, Trafficker};
use crate::domain::buy::dates;
use crate::domain::buy::precedence::ChangeKind;
use crate::domain::targeting;
use crate::platform::Platform;
use crate::types::{
    DateTime, ErrorCode, PackageUpdate, UpdateMediaBuyRequest, UpdateMediaBuySuccess,
};
use crate::{Error, Money, Result};

/// All that decides a change's steps. It is read in a step, so that every attempt makes the same.
#[derive(Serialize, Deserialize)]
struct Draft<I> {
    from: Booking<I>,
    to: Booking<I>,
    /// One for each package.
    edits: Vec<Edit>,
}

#[derive(Default, Serialize, Deserialize)]
struct Edit {
    /// The plan that the ad server has, if it is to get another.
    replaced: Option<Plan>,
    /// The creatives that the line item lacks, or has in an earlier version.
    added: Vec<Stored>,
    /// The ads that come off, each with its `creative_id`.
    removed: Vec<(String, u64)>,
    is_inactive: bool,
    /// Whether the line item is paused for as long as the change takes.
    needs_pause: bool,
}

fn update_of(request: &UpdateMediaBuyRequest, line: u64) -> Option<(usize, &PackageUpdate)> {
    let id = line.to_string();
    request.packages.iter().flatten().enumerate().find(|(_, own)| own.package_id == *id)
}

/// Whether a request cancels the package whose own update is `update`, alone or with its buy.
fn cancels(request: &UpdateMediaBuyRequest, update: Option<&PackageUpdate>) -> bool {
    request.canceled.is_some() || update.is_some_and(|own| own.canceled.is_some())
}

impl<P: Platform<Upstream = A>, A: AdServer> Trafficker<'_, P, A> {
    /// The body of `update_media_buy`, which needs `#[steps]`. A pause or a cancellation reads nothing upstream.
    pub async fn change(&self, request: &UpdateMediaBuyRequest) -> Result<UpdateMediaBuySuccess> {
        let (cx, server, catalog) = (self.cx, self.cx.upstream(), &*self.catalog);
        let Draft { from, mut to, edits } =
            cx.step("draft", || self.draft_change(request)).repeatable().may_stay().await?;
        for (index, (package, edit)) in to.packages.iter_mut().zip(&edits).enumerate() {
            if let Some(old) = &edit.replaced {
                self.replace_plan(
                    &request.media_buy_id,
                    index,
                    &package.line,
                    old,
                    edit.needs_pause,
                )
                .await?;
            }
            for creative in &edit.added {
                self.place(package, creative, false).await?;
            }
            for (creative, ad) in &edit.removed {
                self.rotate(&package.line, creative, *ad, false).await?;
            }
        }

        let (bookings, only_stops) = (self.bookings(), ChangeKind::of(request).stops);
        let store = |from, to| {
            bookings.update(&request.media_buy_id, move |stored| {
                let mut stored = stored.ok_or_else(not_found)?;
                stored.follow(from, to, only_stops);
                Ok(stored)
            })
        };
        let record = async || store(&from, &to).await.map(drop);
        cx.step("record", record).repeatable().undo(|()| store(&to, &from)).await?;

        // A pause may have come meanwhile, so what may serve is read now.
        let read = async || {
            let now = bookings.get(&request.media_buy_id).await?.ok_or_else(not_found)?;
            let mut states: [Vec<LineItem<A::Inventory>>; 3] = Default::default();
            for ((is, was), edit) in now.packages.into_iter().zip(&from.packages).zip(&edits) {
                let own = update_of(request, is.line.id).map(|(_, own)| own);
                let pauses =
                    request.paused == Some(true) || own.is_some_and(|own| own.paused == Some(true));
                let wakes = edit.is_inactive && !edit.added.is_empty();
                match is.canceled_at {
                    Some(_) if cancels(request, own) => states[2].push(is.line),
                    Some(_) => {}
                    None if is.line.paused && (pauses || wakes) => states[0].push(is.line),
                    // A buyer ends only its own pause, and not one that staff made.
                    None if is.is_paused_by_staff && !is.line.paused => {}
                    None if !is.line.paused && (was.line.paused || wakes || edit.needs_pause) => {
                        states[1].push(is.line)
                    }
                    None => {}
                }
            }
            Ok(states)
        };
        let [paused, running, canceled] = cx.step("states", read).repeatable().may_stay().await?;
        self.set_state("pause", &paused, State::Paused, &from).await?;
        self.set_state("resumption", &running, State::Running, &from).await?;
        if !canceled.is_empty() {
            cx.step("cancellation", || server.set_state(catalog, &canceled, State::Canceled))
                .repeatable()
                .await?;
        }
        Ok(UpdateMediaBuySuccess::new(&request.media_buy_id, 1))
    }

    /// Takes a line item from the `old` plan to its own. If it `needs_pause`, it is left paused.
    async fn replace_plan(
        &self,
        buy: &str,
        index: usize,
        line: &LineItem<A::Inventory>,
        old: &Plan,
        needs_pause: bool,
    ) -> Result<()> {
        let (cx, server, catalog) = (self.cx, self.cx.upstream(), &*self.catalog);
        let pause = || server.set_state(catalog, std::slice::from_ref(line), State::Paused);
        if needs_pause {
            // The buyer may have paused or canceled it meanwhile.
            let resume = async |()| {
                let now = self.bookings().get(buy).await?.ok_or_else(not_found)?;
                let own = now.packages.into_iter().nth(index);
                match own.filter(|own| !own.line.paused && own.canceled_at.is_none()) {
                    Some(own) => server.set_state(catalog, &[own.line], State::Running).await,
                    None => Ok(()),
                }
            };
            cx.step(("pause to change", index), pause).repeatable().undo(resume).await?;
        }
        let restore = async |()| {
            if needs_pause {
                pause().await?;
            }
            server.update_line(catalog, line, &line.plan, old).await
        };
        let replace = || server.update_line(catalog, line, old, &line.plan);
        cx.step(("line item", index), replace).repeatable().undo(restore).await
    }

    /// Pauses or resumes line items. Its undo puts back those that stood otherwise in `before`.
    async fn set_state(
        &self,
        step: &'static str,
        lines: &[LineItem<A::Inventory>],
        state: State,
        before: &Booking<A::Inventory>,
    ) -> Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        let (server, catalog, pauses) =
            (self.cx.upstream(), &*self.catalog, state == State::Paused);
        let is_changed = |line: &&LineItem<_>| {
            line.paused != pauses && lines.iter().any(|own| own.id == line.id)
        };
        let changed: Vec<_> = before.lines().filter(is_changed).cloned().collect();
        let undo = async |()| match changed.is_empty() {
            true => Ok(()),
            false => {
                server
                    .set_state(
                        catalog,
                        &changed,
                        if pauses { State::Running } else { State::Paused },
                    )
                    .await
            }
        };
        self.cx.step(step, || server.set_state(catalog, lines, state)).repeatable().undo(undo).await
    }

    async fn draft_change(&self, request: &UpdateMediaBuyRequest) -> Result<Draft<A::Inventory>> {
        let from = self.bookings().get(&request.media_buy_id).await?.ok_or_else(not_found)?;
        let (now, mut to, mut edits) = (Timestamp::now(), from.clone(), Vec::new());
        let reported = match ChangeKind::of(request).stops {
            true => Vec::new(),
            false => self.cx.upstream().read(&self.catalog, &Vec::from_iter(from.lines())).await?,
        };
        let start = request
            .start_time
            .as_deref()
            .and_then(|own| dates::start(own, now.min(from.flight.start)));
        let end = instant(&request.end_time)?;
        to.flight.start = start.unwrap_or(to.flight.start);
        to.flight.end = end.unwrap_or(to.flight.end);
        to.paused = request.paused.unwrap_or(to.paused);
        for package in &mut to.packages {
            let own = update_of(request, package.line.id);
            let update = own.map(|(_, update)| update);
            if !package.line.paused {
                package.is_paused_by_staff = self.was_seen_paused(package.line.id);
            }
            package.paused = update.and_then(|own| own.paused).unwrap_or(package.paused);
            if cancels(request, update) {
                package.canceled_at.get_or_insert(now);
            }
            let mut edit = Edit::default();
            let held = reported.iter().find(|held| held.id == package.line.id);
            if let Some(held) =
                held.filter(|held| package.canceled_at.is_none() && held.state != State::Canceled)
            {
                let start = start.filter(|start| !package.has_start && *start != from.flight.start);
                let end = end.filter(|_| !package.has_end);
                edit.replaced = self.replan(package, held, own, [start, end]).await?;
                edit.needs_pause = A::PAUSES_TO_CHANGE_GUARANTEES
                    && package.line.guaranteed
                    && held.state == State::Running
                    && held.plan.flight.start.duration_since(now).as_mins() < 5;
                edit.needs_pause &= edit.replaced.is_some();
                edit.is_inactive = held.state == State::Inactive;
                if let Some(assignments) = update.and_then(|own| own.creative_assignments.as_ref())
                {
                    edit.added = self.assigned(assignments).await?;
                    edit.removed = keep_ads(package, &mut edit.added);
                }
            }
            edits.push(edit);
        }
        let limit = self.catalog.approval_above;
        let [before, after] = [&from, &to].map(|own| own.exposure(&reported));
        if after?.amount() > before?.amount().max(limit.amount()) {
            let error = Error::new(
                ErrorCode::RequoteRequired,
                "the seller's staff must approve a budget of this size",
            );
            return Err(error.suggestion("Make a new buy for the larger budget."));
        }
        Ok(Draft { from, to, edits })
    }

    /// Gives a package its new plan, and gives back the ad server's if that differs. `start` and `end` are the
    /// buy's new dates, where the package follows them.
    async fn replan(
        &self,
        package: &mut Booked<A::Inventory>,
        held: &Reported,
        update: Option<(usize, &PackageUpdate)>,
        [mut start, mut end]: [Option<Timestamp>; 2],
    ) -> Result<Option<Plan>> {
        let at = update
            .map(|(index, _)| pointer!(UpdateMediaBuyRequest.packages[index]))
            .unwrap_or_default();
        let (line, mut plan) = (&mut package.line, held.plan.clone());
        let was = plan.clone();
        if let Some((_, update)) = update {
            start = instant(&update.start_time)?.or(start);
            end = instant(&update.end_time)?.or(end);
            package.has_start |= update.start_time.is_some();
            package.has_end |= update.end_time.is_some();
            if update.budget.is_null() {
                let error = Error::new(
                    ErrorCode::UnsupportedFeature,
                    "a package needs a budget of its own",
                );
                return Err(error.at(at + pointer!(PackageUpdate.budget)));
            }
            if let Some(budget) = update.budget.value() {
                line.budget = Money::new(*budget, line.budget.currency())?;
                plan.impressions = goal(line.budget, plan.cpm, &at)?;
            }
            plan.pacing = update.pacing.clone().or(plan.pacing);
            if let Some(patch) = &update.targeting_overlay {
                plan.targeting = targeting::merged(Some(&plan.targeting), patch);
            }
        }
        plan.flight.start = start.unwrap_or(plan.flight.start);
        plan.flight.end = end.unwrap_or(plan.flight.end);
        if plan == was {
            return Ok(None);
        }
        if plan.impressions > was.impressions && plan.flight.end <= Timestamp::now() {
            let error = Error::new(ErrorCode::InvalidState, "this package's flight has ended");
            return Err(error.at(at + pointer!(PackageUpdate.budget)));
        }
        // Targeting that stays as it is need not still be on offer.
        let kept = (plan.targeting == was.targeting).then(|| std::mem::take(&mut plan.targeting));
        self.cx.upstream().fit(&self.catalog, &mut plan, &at).await?;
        plan.targeting = kept.unwrap_or(plan.targeting);
        if end.is_some_and(|end| is_cut_short(end, plan.flight.end)) {
            let why = format!("the ad server cannot run a flight beyond {}", plan.flight.end);
            return Err(Error::invalid(at + pointer!(PackageUpdate.end_time), why));
        }
        line.plan = plan;
        Ok(Some(was))
    }
}

/// Leaves on a package the ads that are among `wanted`, and in `wanted` those that it lacks. It gives the ads that come off.
fn keep_ads<I>(package: &mut Booked<I>, wanted: &mut Vec<Stored>) -> Vec<(String, u64)> {
    let versions: std::collections::HashMap<_, _> =
        wanted.iter().map(|own| (own.id.clone(), own.version())).collect();
    package.versions.retain(|id, version| versions.get(id) == Some(version));
    wanted.retain(|own| !package.versions.contains_key(&own.id));
    let removed = package.line.ads.extract_if(.., |id, _| !package.versions.contains_key(id));
    let removed = Vec::from_iter(removed);
    package.line.removed_ads.extend(removed.iter().cloned());
    removed
}

fn instant(time: &Option<DateTime>) -> Result<Option<Timestamp>> {
    time.as_ref().map(DateTime::timestamp).transpose().map_err(Error::internal)
}

fn not_found() -> Error {
    Error::media_buy_not_found()
}
