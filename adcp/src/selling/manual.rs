//! A queue of changes that a person makes in the upstream.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Error;
use crate::domain::buy::change::{CONFIRMED_AT_ONCE, NO_CHANGE};
use crate::operator::tickets::{Ticket, Verdict, tickets};
use crate::platform::{Ctx, HasJob, Platform, Reply, Resume, done};
use crate::services::sales::ledger::Ledger;
use crate::services::sales::waiting::ticket_of;
use crate::terms::CancellationCharge;
use crate::types::secrets;
use crate::types::tools::UpdateMediaBuy;
use crate::types::{
    DateTime, ErrorCode, MediaBuyStatus, Recovery, UpdateMediaBuyRequest, UpdateMediaBuySuccess,
    Wire,
};

/// Takes the changes that an upstream has no route for. Each stays `submitted` until an [`Operator`](super::Operator) confirms it.
#[derive(Clone, Copy, Debug, Default)]
pub struct ManualQueue {
    confirms_tests: bool,
}

impl ManualQueue {
    /// A queue in which every change waits for an operator, but for those of a storyboard that runs on an overlay.
    pub fn new() -> ManualQueue {
        ManualQueue::default()
    }

    /// Confirms at once the changes of the test accounts that have an overlay, which then holds them.
    ///
    /// Those are mock accounts, and with [`sandbox_overlay`](crate::server::Server::sandbox_overlay) sandbox ones. A live change always waits.
    pub fn confirming_tests_at_once(self) -> ManualQueue {
        ManualQueue { confirms_tests: true }
    }

    /// Opens a ticket for the whole of `request`, and gives the handler's reply.
    ///
    /// It refuses `new_packages`, since their ids could not be told to the buyer.
    pub async fn hand_over<P>(
        &self,
        request: &UpdateMediaBuyRequest,
        cx: &Ctx<P>,
    ) -> Reply<UpdateMediaBuy>
    where
        P: HasJob<ManualWork> + Resume<ManualWork, Tool = UpdateMediaBuy>,
    {
        if request.new_packages.is_some() {
            let error = Error::new(
                ErrorCode::UnsupportedFeature,
                "this buy cannot get new packages; make a new buy",
            );
            return Err(error.at(pointer!(UpdateMediaBuyRequest.new_packages)));
        }
        let buy = request.media_buy_id.to_string();
        if cx.scope().runs_storyboards || (self.confirms_tests && cx.scope().pool.is_some()) {
            let mut confirmed = UpdateMediaBuySuccess::new(buy, 1);
            confirmed.extra.insert(CONFIRMED_AT_ONCE.to_owned(), true.into());
            return done(confirmed);
        }
        let known = Ledger::within(cx.scope()).get(&buy).await?;
        let (name, billing) = known.map(|buy| (buy.state.name, buy.billing)).unwrap_or_default();
        let ticket = Ticket {
            id: ticket_of(cx.task()),
            opened_at: DateTime::now().to_string(),
            mode: cx.mode(),
            caller: cx.caller().name().to_owned(),
            account_id: cx.account().id().to_owned(),
            tenant: cx.scope().account.tenant.clone(),
            media_buy_id: buy,
            name,
            billing,
            change: for_staff(request),
            cancellation: CancellationCharge::of(request.ext.as_ref()),
            task: cx.task().clone(),
            verdict: None,
            ledger: Some(cx.scope().holder_scope(&[])),
        };
        // A second attempt at one request finds the ticket of the first.
        let open = async || {
            cx.scope().trail.writes_record()?;
            let write = tickets(&cx.scope().store).write(&ticket.id, &ticket)?;
            cx.scope().store.commit(vec![write.due(crate::store::now()).if_absent()]).await?;
            Ok(())
        };
        cx.step("ticket for staff", open).repeatable().optional().await?;
        ManualWork { ticket: ticket.id }.wait(cx)
    }
}

/// What a request changes, without credentials. It has the bank details that staff are to enter.
fn for_staff(request: &UpdateMediaBuyRequest) -> Value {
    let mut change = request.to_value();
    if let Some(members) = change.as_object_mut() {
        members.retain(|key, _| {
            key == field!(UpdateMediaBuyRequest.cancellation_reason)
                || !NO_CHANGE.contains(&key.as_str())
        });
    }
    secrets::mask(&mut change);
    if let Some(recipient) = &request.invoice_recipient {
        change[field!(UpdateMediaBuyRequest.invoice_recipient)] = recipient.to_value();
    }
    change
}

/// The job that waits for a ticket. List it in `jobs(..)`, and resume it with [`outcome`](Self::outcome).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ManualWork {
    ticket: String,
}

impl ManualWork {
    /// Completes the task if the ticket is confirmed, fails it if declined, and otherwise waits on.
    pub async fn outcome<P>(self, cx: &Ctx<P>) -> Reply<UpdateMediaBuy>
    where
        P: HasJob<ManualWork> + Resume<ManualWork, Tool = UpdateMediaBuy>,
    {
        let ticket = tickets(&cx.scope().store)
            .get(&self.ticket)
            .await?
            .ok_or_else(|| Error::config("a ticket of manual work is gone"))?;
        let Some(verdict) = &ticket.verdict else {
            let buy = Ledger::within(cx.scope()).get(&ticket.media_buy_id).await?;
            if ticket.cancels() || buy.is_none_or(|buy| *buy.status() != MediaBuyStatus::Canceled) {
                return self.wait(cx);
            }
            tickets(&cx.scope().store).delete(&self.ticket).await?;
            let message = "the buy has been canceled, so this change is void";
            return Err(Error::new(ErrorCode::InvalidState, message));
        };
        match verdict {
            Verdict::Confirmed => done(UpdateMediaBuySuccess::new(ticket.media_buy_id, 1)),
            Verdict::Declined(reason) => {
                let code = if ticket.cancels() {
                    ErrorCode::NotCancellable
                } else {
                    ErrorCode::PolicyViolation
                };
                Err(Error::new(code, format!("the seller declined the change: {reason}"))
                    .recovery(Recovery::Correctable))
            }
        }
    }

    fn wait<P>(self, cx: &Ctx<P>) -> Reply<UpdateMediaBuy>
    where
        P: Platform + HasJob<ManualWork> + Resume<ManualWork, Tool = UpdateMediaBuy>,
    {
        cx.later(self)
            .message("The seller's staff will make this change. Until then the buy runs as it was.")
            .reply()
    }
}
