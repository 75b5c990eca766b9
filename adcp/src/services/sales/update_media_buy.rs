//! `update_media_buy`: every check of a change, in the order that they are made.

use std::sync::Arc;

use jiff::Timestamp;

use super::change_checks::{check_controls, check_packages, check_reports, check_spend};
use super::change_entry::{enter_if_made, is_new};
use super::checked_change::{Change, NEW_PACKAGES, PACKAGES};
use super::inline_creatives::Inline;
use super::ledger::Ledger;
use super::packages::{self, Purchase};
use super::{buy_lock, capabilities, current, invoicing, references, v1, waiting};
use crate::domain::buy::goals::Goals;
use crate::domain::buy::precedence::{ChangeKind, Stopping};
use crate::domain::buy::{
    BuyRecord, actions, budgets, change, dates, idle_values, places, shared_budget,
};
use crate::domain::targeting;
use crate::domain::terms::CancellationCharge;
use crate::platform::Step;
use crate::server::{Call, Service, Subject};
use crate::services::compact::hooks as proposals;
use crate::services::creatives::follow_up::{self};
use crate::services::creatives::inline;
use crate::services::governance::buys::{self as governance};
use crate::services::reports::{self, watch};
use crate::services::terms;
use crate::types::tools::{GetMediaBuys, UpdateMediaBuy};
use crate::types::{DateTime, ErrorCode, Package, UpdateMediaBuyRequest, UpdateMediaBuySuccess};
use crate::wire::Version;
use crate::{Error, Result};

pub(super) struct Update;

impl Service for Update {
    type Tool = UpdateMediaBuy;
    type Prepared = Change;
    type Outcome = UpdateMediaBuySuccess;
    const CHECKS_FIELDS: bool = true;

    async fn prepare(request: &mut UpdateMediaBuyRequest, call: Call<'_>) -> Result<Change> {
        let now = Timestamp::now();
        CancellationCharge::show(&mut request.ext, None);
        let warnings = change::give_cancellation_precedence(request);
        let kind = ChangeKind::of(request);
        if kind.stops {
            call.scope().handed_on.lock().insert(Stopping);
        }
        let found = match current(call, &request.media_buy_id).await {
            // Spending can be stopped while the upstream's reads are down.
            Err(error) if kind.stops && error.is_transient() => {
                Some(Ledger::of(call).get(&request.media_buy_id).await?.ok_or(error)?)
            }
            found => found?,
        };
        let Some(buy) = found else {
            if call.handles::<GetMediaBuys>() {
                let error = Error::media_buy_not_found();
                return Err(error.at(pointer!(UpdateMediaBuyRequest.media_buy_id)));
            }
            // Only the handler can know of this buy.
            check_not_empty(request, call)?;
            call.check_fields::<UpdateMediaBuy>(request)?;
            let subscription = reports::take_webhook(call, &mut request.reporting_webhook)?;
            reports::check(call, subscription.as_ref(), std::iter::empty())?;
            governance::unknown_buy(call, request).await?;
            return Ok(Change::of(request, call));
        };

        // The buy must be open to this change, at the revision that the buyer read.
        change::check_state(&buy, request, now)?;
        terms::refuse_changes(call, &buy)?;
        check_not_empty(request, call)?;
        if call.scope().version < Version::new(3, 2) {
            replace_targeting_whole(request, &buy);
        }
        actions::check(&buy, request)?;

        // Whatever the handler does not declare is refused, unless it would change nothing.
        pin_places(request, &buy, call);
        let (fields, flight) =
            (call.fields::<UpdateMediaBuy>(), dates::moved(&buy, request, now).or(buy.dates()));
        idle_values::of_update(request, &buy, flight, fields);
        let kind = ChangeKind::of(request);
        call.check_fields::<UpdateMediaBuy>(request)?;
        invoicing::check::<UpdateMediaBuy>(call, request.invoice_recipient.as_deref()).await?;
        dates::check(
            &buy,
            request,
            fields.accepts(pointer!(UpdateMediaBuyRequest.packages.end_time)),
            now,
        )?;

        // The money, and each package against its product. A total alone is first shared among the packages.
        shared_budget::check_change(&buy, request, capabilities::shared_budget(call))?;
        let scales = request.packages.is_none();
        let at_total = |error: Error| match scales {
            true => error.at(pointer!(UpdateMediaBuyRequest.total_budget.amount)),
            false => error,
        };
        let mut currency = buy.currency().map(str::to_owned);
        let purchase = Purchase {
            list: NEW_PACKAGES,
            dates: flight,
            currency: &mut currency,
            allocation: request
                .budget_allocation
                .as_deref()
                .or(buy.state.budget_allocation.as_deref()),
            total: budgets::stated(request.total_budget.as_deref())?.or(buy.total()),
            held: &[],
            now: Some(now),
        };
        let order = packages::resolve(
            call,
            request.new_packages.as_deref_mut().unwrap_or_default(),
            purchase,
        )
        .await?;
        budgets::settle(&buy, request, jiff::Timestamp::now())?;
        check_controls(request, &buy, &order)?;
        check_packages(request, &buy, call).await.map_err(at_total)?;
        references::check_event_goals(call, Goals::of_change(request)).await?;
        check_spend(request, &buy, call)
            .await
            .map_err(|error| if error.is_transient() { error } else { at_total(error) })?;

        let subscription = reports::take_webhook(call, &mut request.reporting_webhook)?;
        check_reports(subscription.as_ref(), &buy, &order, call).await?;

        let mut change = Change {
            order: Arc::new(order),
            warnings,
            kind,
            subscription,
            ..Change::of(request, call)
        };
        let mut after = buy.clone();
        change::apply(&mut after, &change.request, &DateTime::now());
        if request.new_packages.is_some() {
            change.earlier = buy
                .packages
                .iter()
                .chain(&buy.gone)
                .map(|own| own.package.package_id.clone())
                .collect();
            packages::enter(
                &mut after,
                &change.order,
                vec![Package::new(""); change.order.packages.len()],
            );
        }
        change.approval = governance::modification(call, &buy, &after, request).await?;
        change.charge = terms::cancellation::estimate(call, &buy, request).await;
        CancellationCharge::show(&mut request.ext, change.charge.as_ref());
        let subject = Subject {
            media_buy_id: Some(buy.id().to_string()),
            brand: buy.billing.brand.as_ref().map(|brand| brand.domain.clone()),
            budget: buy.total(),
        };
        call.scope().journal.keep(Subject::NAME, &subject)?;
        (change.is_idle, change.revision) = (is_idle(request, call), Some(buy.revision()));
        (change.footings, change.buy) = (buy.footings(), Some(buy));
        Ok(change)
    }

    async fn execute(
        request: UpdateMediaBuyRequest,
        change: &Change,
        call: Call<'_>,
    ) -> Result<Step> {
        if change.is_idle {
            return Ok(Step::done(UpdateMediaBuySuccess::new(request.media_buy_id, 1)));
        }
        call.scope().order.get_or_init(|| change.order.clone());
        if let Some(revision) = change.revision {
            buy_lock::take(call, change, revision).await?;
        }
        let mut step = make(request, change, call).await?;
        if let Step::Deferred(deferred) = &mut step {
            let id = &change.request.media_buy_id;
            let submitted = async {
                waiting::submit(call, &change.request, change.kind).await?;
                buy_lock::unlock(call, id).await?;
                follow_up::spread(call, change.assigned_packages()).await
            };
            submitted.await.map_err(|error| call.too_late(error))?.tell_task(deferred);
        }
        Ok(step)
    }

    async fn finish(
        mut change: Change,
        mut made: UpdateMediaBuySuccess,
        call: Call<'_>,
    ) -> Result<UpdateMediaBuySuccess> {
        let known = match change.buy.take() {
            Some(checked) => checked,
            None => match Ledger::of(call).get(&change.request.media_buy_id).await? {
                Some(stored) => stored,
                None => return Ok(made),
            },
        };
        let mut buy = known;
        let mut reached = follow_up::Report::default();
        if !change.is_idle {
            buy = enter_if_made(&buy, &change, &made, call).await?;
            waiting::void(call, &buy, change.kind).await?;
            if !change.versions.is_empty() {
                // The buy is let go first, so that two changes never wait for each other's buys.
                buy_lock::unlock(call, buy.id()).await?;
                let mut own = change.assigned_packages();
                own.extend(buy.places().into_keys().filter(|id| is_new(&change, id)));
                reached = Box::pin(follow_up::spread(call, own)).await?;
                Box::pin(reached.catch_up(call, &mut buy, &change.versions)).await?;
            }
        }

        watch::renew(call, &buy, change.subscription.as_ref()).await?;
        if change.charge.is_some() {
            buy = Box::pin(terms::cancellation::settle(call, buy)).await?;
        }
        proposals::updated(call, &buy).await?;
        buy.show_updated(&mut made);
        let places = buy.places();
        let named =
            change.request.packages.iter().flatten().filter_map(|own| places.get(&own.package_id));
        let added = buy.packages.iter().filter(|own| is_new(&change, &own.package.package_id));
        let affected = named.map(|at| &buy.packages[*at]).chain(added);
        made.affected_packages = Some(affected.map(|own| own.shown(&buy)).collect());
        super::show_actions(call, &buy, &mut made.valid_actions, &mut made.available_actions);
        if !change.warnings.is_empty() {
            made.warnings.get_or_insert_default().append(&mut change.warnings);
        }
        // Of two cancellations that waited together, only the first is charged for.
        let is_own = |entered: &&CancellationCharge| {
            change.charge.as_ref().is_some_and(|own| own.notice_given_at == entered.notice_given_at)
        };
        CancellationCharge::show(&mut made.ext, buy.cancellations.iter().rfind(is_own));
        reached.show(&mut made.ext);
        change.approval.iter().try_for_each(|approval| approval.keep(call, buy.id()))?;
        Ok(made)
    }

    async fn recover(call: Call<'_>) -> Result<Change> {
        let mut request = call.request::<UpdateMediaBuy>()?;
        if let Some(change) = v1::change(call, &request).await? {
            return Ok(change);
        }
        let warnings = change::give_cancellation_precedence(&mut request);
        if let Some(buy) = Ledger::of(call).get(&request.media_buy_id).await? {
            if call.scope().version < Version::new(3, 2) {
                replace_targeting_whole(&mut request, &buy);
            }
            pin_places(&mut request, &buy, call);
            // The change is made, so budgets that no longer add up are left for the upstream to report.
            let _ = budgets::settle(&buy, &mut request, jiff::Timestamp::now());
        }
        let subscription =
            reports::take_webhook(call, &mut request.reporting_webhook).unwrap_or_default();
        Ok(Change { warnings, subscription, ..Change::of(&request, call) })
    }

    fn resuming(change: Change, call: Call<'_>) {
        call.scope().order.get_or_init(|| change.order);
    }

    async fn failed(change: Change, call: Call<'_>) -> Result<()> {
        waiting::withdraw(call, &change.request.media_buy_id).await
    }
}

/// Puts the inline creatives in the library, and calls the handler.
async fn make(mut request: UpdateMediaBuyRequest, change: &Change, call: Call<'_>) -> Result<Step> {
    let mut inline = Inline::default();
    for (index, own) in request.packages.iter_mut().flatten().enumerate() {
        inline.take(call, (PACKAGES, index), &mut own.creatives, &mut own.creative_assignments);
    }
    for (index, own) in request.new_packages.iter_mut().flatten().enumerate() {
        inline.take(call, (NEW_PACKAGES, index), &mut own.creatives, &mut own.creative_assignments);
    }
    let (account, key) = (request.account.clone(), request.idempotency_key.clone());
    let handler = async {
        governance::renew_modification(call).await?;
        let changed = request.packages.iter().flatten().map(|own| &own.creative_assignments);
        let added = request.new_packages.iter().flatten().map(|own| &own.creative_assignments);
        change.versions.note(call, changed.chain(added).flatten().flatten().collect()).await?;
        Ok(call.adapter::<UpdateMediaBuy>(request).await?.step())
    };
    inline::with(call, (account, key), inline.0, handler).await
}

/// Whether a request has nothing for the handler. One that declares `ext` may find a change there.
fn is_idle(request: &UpdateMediaBuyRequest, call: Call<'_>) -> bool {
    let reads_ext = call.fields::<UpdateMediaBuy>().declares(pointer!(UpdateMediaBuyRequest.ext));
    change::is_empty(request) && !(reads_ext && request.ext.is_some())
}

fn check_not_empty(request: &UpdateMediaBuyRequest, call: Call<'_>) -> Result<()> {
    if !is_idle(request, call) {
        return Ok(());
    }
    Err(Error::new(
        ErrorCode::InvalidRequest,
        "the request has no field that this release defines as a change",
    )
    .suggestion("Send `paused`, `canceled`, a budget, a date or a change to a package."))
}

/// Gives each place that a change names the version of its catalog that is applied.
fn pin_places(request: &mut UpdateMediaBuyRequest, buy: &BuyRecord, call: Call<'_>) {
    for update in request.packages.iter_mut().flatten() {
        if let Some(patch) = update.targeting_overlay.as_deref_mut()
            && places::has_places(patch)
        {
            let offer = buy.package(&update.package_id).and_then(|own| buy.offer(own));
            places::pin(patch, offer.map(|own| &*own.product), &capabilities::place_catalogs(call));
        }
    }
}

/// Before 3.2 a package's `targeting_overlay` replaces the old one whole. The handler gets that as a patch.
fn replace_targeting_whole(request: &mut UpdateMediaBuyRequest, buy: &BuyRecord) {
    let places = buy.places();
    for update in request.packages.iter_mut().flatten() {
        let was = places
            .get(&update.package_id)
            .and_then(|at| buy.packages[*at].package.targeting_overlay.as_deref());
        if let Some(new) = &mut update.targeting_overlay {
            **new = targeting::replacing(was, new);
        }
    }
}
