//! The call by which a handler asks staff for approval.

use jiff::Timestamp;

use crate::domain::creatives::CreativeRecord;
use crate::domain::order::Order;
use crate::operator::{Approval, AskedBuy, PackageSummary, Subject, approvals};
use crate::platform::approval::Awaited;
use crate::platform::{Ctx, Hold, Pass, Platform, Scope, scope_of};
use crate::services::creatives::library::Library;
use crate::services::sales::invoicing;
use crate::types::tools::{CreateMediaBuy, SyncCreatives};
use crate::types::{
    CreateMediaBuyRequest, CreativeToSync, ErrorCode, Recovery, SyncCreativesRequest, Tool, Wire,
    secrets,
};
use crate::upstream::Tally;
use crate::wire::digest::short_digest;
use crate::{Error, Flight, Money, Result};

/// A request that staff can approve. A reference to either kind converts to it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum ForApproval<'a> {
    /// The request of a `create_media_buy` handler.
    Buy(&'a CreateMediaBuyRequest),
    /// The request of a `sync_creatives` handler.
    Creatives(&'a SyncCreativesRequest),
}

impl<'a> From<&'a CreateMediaBuyRequest> for ForApproval<'a> {
    fn from(request: &'a CreateMediaBuyRequest) -> Self {
        ForApproval::Buy(request)
    }
}

impl<'a> From<&'a SyncCreativesRequest> for ForApproval<'a> {
    fn from(request: &'a SyncCreativesRequest) -> Self {
        ForApproval::Creatives(request)
    }
}

impl<P: Platform> Ctx<P> {
    /// Goes on only once staff have approved this buy, or the new and changed creatives of this sync.
    ///
    /// Call it before any write, and pass its error on with `?`. The buyer gets a task, and staff get
    /// an [`Approval`] with your `reason`. When they approve, the handler runs again from its start
    /// and this succeeds. When they decline, the task fails and the handler does not run.
    pub async fn approval(
        &self,
        request: impl Into<ForApproval<'_>>,
        reason: impl Into<String>,
    ) -> Result<()> {
        ask(self.scope(), self.order(), request.into(), reason.into()).await
    }
}

async fn ask(scope: &Scope, order: &Order, request: ForApproval<'_>, reason: String) -> Result<()> {
    let (journal, pass) = (&*scope.journal, Pass::current());
    let (tool, code, terms) = match request {
        ForApproval::Creatives(sync) if sync.dry_run == Some(true) => return Ok(()),
        ForApproval::Creatives(_) => {
            (SyncCreatives::INFO, ErrorCode::CreativeRejected, String::new())
        }
        ForApproval::Buy(_) => (CreateMediaBuy::INFO, ErrorCode::PolicyViolation, terms_of(order)),
    };
    let Some(pass) = pass.filter(|pass| pass.call.starts_with(tool.name)) else {
        return Err(Error::config(format!(
            "only the handler of {} can ask for this approval",
            tool.name
        )));
    };
    if pass.undoes.is_some() || journal.attempt().is_restoring {
        return Ok(());
    }
    match journal.recall::<String>(&Awaited::memo(&pass.call))? {
        Some(approved) if approved == terms => return Ok(()),
        Some(_) => {
            let message = "a price changed while the buy waited for approval";
            return Err(
                Error::new(ErrorCode::ProductUnavailable, message).recovery(Recovery::Correctable)
            );
        }
        None => {}
    }
    let (subject, expires_at) = match request {
        ForApproval::Buy(request) => {
            let hold = scope.handed_on.lock().get::<Hold>().map(|own| own.expires_at);
            let end = request.end_time.timestamp().into_iter().chain(hold).min();
            (Subject::Buy(Box::new(asked_buy(request, order))), end)
        }
        ForApproval::Creatives(request) => match changed(scope, request).await? {
            creatives if creatives.is_empty() => return Ok(()),
            creatives => (Subject::Creatives(creatives), None),
        },
    };
    let has_written = Tally::current().is_some_and(|own| own.counts().applied > 0)
        || journal.steps(Some(&pass.call)).iter().any(|(_, step)| step.stands());
    if has_written {
        return Err(Error::config("a handler asked for approval after it had written"));
    } else if scope.pool.is_some() {
        journal.attempt().is_approved_at_once = true;
        return journal.keep(&Awaited::memo(&pass.call), &terms);
    }

    let approval = Approval {
        id: format!(
            "approval_{}",
            short_digest(scope_of(&[&scope.task().to_string(), &pass.call]).as_bytes(), 8)
        ),
        opened_at: Timestamp::now(),
        expires_at,
        mode: scope.account.mode,
        caller: scope.caller.name().to_owned(),
        account_id: scope.account.id.clone(),
        tenant: scope.account.tenant.clone(),
        reason,
        subject,
        task: scope.task().clone(),
        request: journal.id().unwrap_or_default().to_owned(),
    };
    let deadline = expires_at.map(Timestamp::as_millisecond);
    let mut write = approvals::table(&scope.store).write(&approval.id, &approval)?;
    (write.due, write.expires) = (Some(approval.opened_at.as_millisecond()), deadline);
    let (tool, call) = (tool.name.to_owned(), pass.call.clone());
    let awaited = Awaited { id: approval.id, tool, call, terms, deadline, code };
    journal.attempt().awaits = Some((Box::new(awaited), write));
    Err(pass.interrupt(Error::internal("the request waits for approval").wrote_nothing()))
}

/// An agent with no upstream and no steps checks a request again when it goes on, and may then find other prices.
fn terms_of(order: &Order) -> String {
    let lines = order.lines().map(|line| format!("{} {}", line.budget, line.price.to_value()));
    short_digest(String::from_iter(lines).as_bytes(), 8)
}

fn asked_buy(request: &CreateMediaBuyRequest, order: &Order) -> AskedBuy {
    let mut whole = request.to_value();
    secrets::mask(&mut whole);
    let mut settings = whole.as_object_mut().map(std::mem::take).unwrap_or_default();
    macro_rules! leave_out {
        ($($field:ident),+) => { $(settings.shift_remove(field!(CreateMediaBuyRequest.$field));)+ };
    }
    leave_out!(
        idempotency_key,
        account,
        adcp_version,
        adcp_major_version,
        context,
        governance_context,
        push_notification_config,
        name,
        brand,
        po_number,
        agency_estimate_number,
        advertiser_industry,
        invoice_recipient,
        total_budget,
        start_time,
        end_time
    );
    // With no products there are no lines, and staff see the packages as they were sent.
    if !order.packages.is_empty() {
        leave_out!(packages);
    }

    let flights = || order.packages.iter().filter_map(|own| own.flight);
    let span = flights().map(|own| own.start).min().zip(flights().map(|own| own.end).max());
    let summaries = order
        .packages
        .iter()
        .map(|own| PackageSummary::new(&own.record, &order.offers, (own.budget, own.flight)));
    AskedBuy {
        name: request.name.clone(),
        billing: invoicing::billing(request),
        total: request
            .total_budget
            .as_ref()
            .and_then(|own| Money::rounded(own.amount, &own.currency).ok()),
        flight: span.map(|(start, end)| Flight { start, end }),
        packages: summaries.collect(),
        settings,
    }
}

/// The creatives of a sync that the library does not have as they are.
async fn changed(scope: &Scope, request: &SyncCreativesRequest) -> Result<Vec<CreativeToSync>> {
    let sent = request.creatives.as_deref().unwrap_or_default();
    let library = Library::table_in(&scope.store, scope.holder_scope(&[]));
    let stored = library.get_many(sent.iter().map(|own| &own.creative_id)).await?;
    let is_new = |(own, stored): &(&CreativeToSync, Option<CreativeRecord>)| {
        stored
            .as_ref()
            .is_none_or(|kept| !kept.can_be_assigned() || kept.creative.synced() != Some(own))
    };
    Ok(sent.iter().zip(stored).filter(is_new).map(|(own, _)| own.clone()).collect())
}
