//! `create_media_buy`: every check of an order, in the order that they are made, and the entry of the buy.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::inline_creatives::Inline;
use super::ledger::Ledger;
use super::packages::{self, Purchase};
use super::{capabilities, current, invoicing, references, v1};
use crate::Result;
use crate::domain::buy::goals::Goals;
use crate::domain::buy::{
    BuyRecord, CREATED, budgets, dates, idle_values, purchase, shared_budget,
};
use crate::domain::flight::Dates;
use crate::domain::order::Order;
use crate::domain::reports::Subscription;
use crate::platform::Step;
use crate::server::envelope::parsed;
use crate::server::{Call, Service};
use crate::services::accounts;
use crate::services::compact::hooks::{self as proposals, Execution};
use crate::services::creatives::follow_up::{self, Versions};
use crate::services::creatives::inline;
use crate::services::governance::buys::{self as governance, Approval};
use crate::services::reports::{self, watch};
use crate::types::tools::CreateMediaBuy;
use crate::types::{
    CanceledBy, CreateMediaBuyRequest, CreateMediaBuySuccess, DateTime, MediaBuyStatus,
    StartTiming, Wire,
};

const PACKAGES: &str = pointer!(CreateMediaBuyRequest.packages);

pub(super) struct Create;

/// What was agreed, for the buy that the handler is to make.
#[derive(Serialize, Deserialize)]
pub(super) struct Agreed {
    /// The buy's own terms. It has no id or packages yet.
    pub buy: BuyRecord,
    pub order: Arc<Order>,
    pub proposal: Option<Execution>,
    pub approval: Option<Approval>,
    pub versions: Versions,
    #[serde(default)]
    pub subscription: Option<Subscription>,
}

impl Service for Create {
    type Tool = CreateMediaBuy;
    type Prepared = Agreed;
    type Outcome = CreateMediaBuySuccess;
    const CHECKS_FIELDS: bool = true;

    async fn prepare(request: &mut CreateMediaBuyRequest, call: Call<'_>) -> Result<Agreed> {
        let now = Timestamp::now();

        // A proposal becomes the packages that it stands for.
        let proposal = proposals::expand(request, call).await?;

        let flight = flight(request, now);
        flight.check(Dates::default(), Dates::default(), now).map_err(|fault| fault.at(""))?;

        // Whatever the handler does not declare is refused, unless it would change nothing.
        idle_values::of_create(request, flight, call.fields::<CreateMediaBuy>(), now);
        call.check_fields::<CreateMediaBuy>(request)?;
        invoicing::check::<CreateMediaBuy>(call, request.invoice_recipient.as_deref()).await?;

        let agreed = agree(request, call, proposal.clone(), Some(now)).await;
        let mut agreed = agreed.map_err(|error| match &proposal {
            Some(proposal) => proposal.relocate(error),
            None => error,
        })?;

        // Reports are sent only as every product offers them.
        agreed.subscription = reports::take_webhook(call, &mut request.reporting_webhook)?;
        reports::check(call, agreed.subscription.as_ref(), agreed.order.offers.iter())?;

        // The governance agent comes last, since its approval counts against the buyer's plan.
        agreed.approval = governance::purchase(call, request, &agreed.order).await?;
        Ok(agreed)
    }

    async fn execute(
        mut request: CreateMediaBuyRequest,
        agreed: &Agreed,
        call: Call<'_>,
    ) -> Result<Step> {
        let mut inline = Inline::default();
        for (index, package) in request.packages.iter_mut().flatten().enumerate() {
            inline.take(
                call,
                (PACKAGES, index),
                &mut package.creatives,
                &mut package.creative_assignments,
            );
        }
        call.scope().order.get_or_init(|| agreed.order.clone());

        // The inline creatives go into the library first, and are taken back if the booking fails.
        let (account, key) = (request.account.clone(), request.idempotency_key.clone());
        let handler = async {
            governance::renew_purchase(call, &request, &agreed.order).await?;
            let assigned =
                request.packages.iter().flatten().flat_map(|own| &own.creative_assignments);
            agreed.versions.note(call, assigned.flatten().collect()).await?;
            Ok(call.adapter::<CreateMediaBuy>(request).await?.step())
        };
        let booking = inline::with(call, (account, key), inline.0, handler);
        let mut step = match &agreed.proposal {
            Some(proposal) => Box::pin(proposal.once(call, booking)).await?,
            None => booking.await?,
        };
        if let Step::Deferred(deferred) = &mut step {
            let reached = Box::pin(follow_up::spread(call, HashSet::new())).await;
            reached.map_err(|error| call.too_late(error))?.tell_task(deferred);
        }
        Ok(step)
    }

    async fn finish(
        agreed: Agreed,
        mut made: CreateMediaBuySuccess,
        call: Call<'_>,
    ) -> Result<CreateMediaBuySuccess> {
        let Agreed { mut buy, order, proposal, approval, versions, subscription } = agreed;
        let now = DateTime::now();

        // What the handler states wins over what was asked for.
        buy.take_created(&made);
        packages::enter(&mut buy, &order, std::mem::take(&mut made.packages));
        buy.state.media_buy_id = made.media_buy_id.clone();
        buy.state.revision = made.revision.max(Some(1));
        buy.confirm(made.confirmed_at.value().cloned());
        buy.state.creative_deadline.clone_from(&made.creative_deadline);
        buy.state.created_at = Some(now.clone());
        let mut buy = enter(buy, made.media_buy_status.clone(), !versions.is_empty(), call).await?;

        // Other buys get the new versions of the inline creatives, and this one those that were synced meanwhile.
        if !versions.is_empty() {
            let mut reached =
                Box::pin(follow_up::spread(call, buy.places().into_keys().collect())).await?;
            Box::pin(reached.catch_up(call, &mut buy, &versions)).await?;
            reached.show(&mut made.ext);
        }

        watch::begin(call, &buy, subscription)?;
        buy.show_created(&mut made);
        made.confirmed_at.clone_from(&buy.state.confirmed_at);
        made.packages = buy.packages.iter().map(|own| own.shown(&buy)).collect();
        made.creative_deadline = made.creative_deadline.or(buy.state.end_time.clone());
        super::show_actions(call, &buy, &mut made.valid_actions, &mut made.available_actions);
        if let Some(approval) = approval {
            approval.keep(call, buy.id())?;
            let approved = approval.planned_delivery.to_vec();
            let planned = made.planned_delivery.get_or_insert_default();
            planned.complete(parsed(&approved)?.root(), &[])?;
        }
        if let Some(proposal) = proposal {
            Box::pin(proposal.executed(call, &mut made)).await?;
        }
        Ok(made)
    }

    /// The buy is made. If its products can no longer be bought, it is entered as it was asked for.
    async fn recover(call: Call<'_>) -> Result<Agreed> {
        let mut request = call.request::<CreateMediaBuy>()?;
        let proposal = proposals::recover(&mut request, call).await?;
        let subscription =
            reports::take_webhook(call, &mut request.reporting_webhook).unwrap_or_default();
        if let Some(agreed) = v1::agreed(call, &request)? {
            return Ok(Agreed { proposal, subscription, ..agreed });
        }
        match agree(&mut request.clone(), call, proposal.clone(), None).await {
            Err(error) if !error.is_transient() => {
                tracing::warn!(%error, "a settled buy is entered without its products' terms");
                let order = Arc::new(Order::unresolved(
                    request.packages.iter().flatten().map(purchase::package),
                ));
                Ok(Agreed {
                    buy: terms(&request, call),
                    order,
                    proposal,
                    approval: None,
                    versions: Versions::default(),
                    subscription,
                })
            }
            agreed => agreed.map(|agreed| Agreed { subscription, ..agreed }),
        }
    }

    fn resuming(agreed: Agreed, call: Call<'_>) {
        agreed.proposal.iter().for_each(|proposal| proposal.resuming(call));
        call.scope().order.get_or_init(|| agreed.order);
    }

    async fn failed(agreed: Agreed, call: Call<'_>) -> Result<()> {
        match agreed.proposal {
            Some(proposal) => proposal.release(call).await,
            None => Ok(()),
        }
    }
}

/// Enters a new buy in the ledger: with the response, or at once if it `has_creatives`, so that a sync of one finds it.
async fn enter(
    mut buy: BuyRecord,
    status: Option<MediaBuyStatus>,
    has_creatives: bool,
    call: Call<'_>,
) -> Result<BuyRecord> {
    let (journal, now) = (&call.scope().journal, DateTime::now());
    let is_late = journal.attempt().is_resumed;
    match if is_late { Ledger::of(call).get(buy.id()).await? } else { None } {
        Some(earlier) if earlier.has_entry(journal.id(), CREATED) => return Ok(earlier),
        // A read has found the buy upstream first.
        Some(earlier) if earlier.offers.is_empty() => buy.inherit(earlier),
        _ => {}
    }
    // An order that stood half made may have been changed since, which a handler that goes on does not see.
    let is_interrupted = is_late && call.scope().request.get().is_none();
    let listed =
        if is_interrupted { current::listed(call, buy.id()).await.ok().flatten() } else { None };
    let stopped = listed
        .map(|own| own.status)
        .filter(|own| matches!(own, MediaBuyStatus::Canceled | MediaBuyStatus::Paused));
    if let Some(status) = stopped.or(status) {
        buy.enter(status, CanceledBy::Seller, &now);
    }
    buy.log(call.scope().caller.name(), CREATED, &now);
    buy.sign(journal.id(), Default::default());
    let writes = Ledger::of(call).writes(&buy)?;
    match has_creatives {
        true => drop(call.engine.store.commit(writes).await?),
        false => writes.into_iter().for_each(|write| call.stage(write)),
    }
    Ok(buy)
}

fn flight(request: &CreateMediaBuyRequest, now: Timestamp) -> Dates {
    Dates { start: dates::start(&request.start_time, now), end: request.end_time.timestamp().ok() }
}

/// Holds the packages to their products and the total to the packages, and fills the total in.
async fn agree(
    request: &mut CreateMediaBuyRequest,
    call: Call<'_>,
    proposal: Option<Execution>,
    now: Option<Timestamp>,
) -> Result<Agreed> {
    let stated = budgets::stated(request.total_budget.as_deref())?;
    let mut currency = stated.map(|total| total.currency().to_owned());
    let dates = flight(request, now.unwrap_or_else(Timestamp::now));
    if now.is_some() {
        shared_budget::check_order(request, stated, capabilities::shared_budget(call))?;
    }

    // Each package: its product, price, dates, formats, minimum, bid, targeting, terms and creatives.
    let held = proposal.as_ref().map_or(&[][..], Execution::offers);
    let allocation = request.budget_allocation.as_deref();
    let purchase = Purchase {
        list: PACKAGES,
        dates,
        currency: &mut currency,
        allocation,
        total: stated,
        held,
        now,
    };
    let order =
        packages::resolve(call, request.packages.as_deref_mut().unwrap_or_default(), purchase)
            .await?;
    if now.is_some() {
        references::check_event_goals(call, Goals::of_order(request)).await?;
    }

    // The buy's own bid and frequency cap must suit every product.
    for line in order.lines().filter(|line| line.package.bidding.is_none()) {
        purchase::check_bid(line.price, None, request.bidding.as_deref(), "")?;
    }
    if let Some(cap) = &request.frequency_cap {
        purchase::check_shared_cap(cap, order.offers.iter())?;
    }

    // The money: one currency, whole minor units, and a total that equals the packages' budgets.
    if let Some(currency) = &currency {
        accounts::check_currency(call, currency)?;
        purchase::amount(
            request.daily_budget_cap,
            currency,
            "",
            pointer!(CreateMediaBuyRequest.daily_budget_cap),
        )?;
        if !budgets::is_shared(request.budget_allocation.as_deref()) && !order.packages.is_empty() {
            let total = budgets::total(
                stated,
                order.packages.iter().filter_map(|own| own.budget),
                currency,
            )?;
            request.total_budget = Some(budgets::on_wire(total));
        }
    }
    Ok(Agreed {
        buy: terms(request, call),
        order: Arc::new(order),
        proposal,
        approval: None,
        versions: Versions::default(),
        subscription: None,
    })
}

/// The buy's own terms, as they were asked for. Webhooks and bank details are secret, and are not kept.
pub(super) fn terms(request: &CreateMediaBuyRequest, call: Call<'_>) -> BuyRecord {
    let mut buy = BuyRecord::new("");
    macro_rules! copy {
        ($to:expr; $($field:ident),+) => { $($to.$field.clone_from(&request.$field);)+ };
    }
    copy!(buy.state; name, pacing, bidding, daily_budget_cap, budget_cap_timezone, budget_allocation, frequency_cap, context);
    buy.billing = invoicing::billing(request);
    buy.paused = request.paused == Some(true);
    buy.state.end_time = Some(request.end_time.clone());
    buy.state.start_time = Some(match &request.start_time {
        StartTiming::At(start) => start.clone(),
        _ => DateTime::now(),
    });
    if let Some(total) = &request.total_budget {
        (buy.state.total_budget, buy.state.currency) = (total.amount, total.currency.clone());
    }
    let mut packages = request.packages.iter().flatten();
    if request.budget_cap_timezone.is_none()
        && (request.daily_budget_cap.is_some()
            || packages.any(|own| own.daily_budget_cap.is_some()))
    {
        let zone = pointer!(GetAdcpCapabilitiesResponse.media_buy.budget_capping.fixed_timezone);
        buy.state.budget_cap_timezone =
            call.engine.registry.capability(zone).and_then(|own| own.as_str()).map(Into::into);
    }
    buy
}
