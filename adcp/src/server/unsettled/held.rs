//! What an operator is shown of an unfinished request.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Setback;
use crate::mode::Mode;
use crate::platform::journal::{Journal, StepState, Target};
use crate::store::Store;
use crate::types::json::{Doc, Node};
use crate::{Error, Money, Result};

/// A request that is neither finished nor undone.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Held {
    /// Names the claim. It is the key that the upstream was offered, [`Ctx::idempotency_key`](crate::platform::Ctx::idempotency_key).
    pub id: String,
    /// The tool that was called, or the name of a timer.
    pub tool: String,
    /// The caller's name.
    pub caller: String,
    /// The account's mode, which says which upstream to look at.
    pub mode: Mode,
    /// The account's id.
    pub account: String,
    /// The account's tenant. It is none if the caller used the account before it had one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    /// When the first attempt began.
    pub began: Timestamp,
    /// The buyer's task, if the request has become one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
    /// The buy that it changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub media_buy_id: Option<String>,
    /// The domain of the buy's brand.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub brand: Option<String>,
    /// The buy's total budget.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<Money>,
    /// Its steps, oldest first.
    pub steps: Vec<HeldStep>,
    /// Why the last attempt failed. It may hold the buyer's or the upstream's text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Whether the SDK has stopped expecting to settle it by itself. It goes on trying all the same.
    pub needs_operator: bool,
}

/// One step of an unfinished request.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct HeldStep {
    /// The name that the handler gave it.
    pub name: String,
    /// `done`, `unknown`, `refused` or `undone`.
    pub state: &'static str,
    /// What it gave the handler, such as an order's id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub result: Option<serde_json::Value>,
}

/// The buy that a request is about, which its service keeps in the journal.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Subject {
    pub media_buy_id: Option<String>,
    pub brand: Option<String>,
    pub budget: Option<Money>,
}

impl Subject {
    pub const NAME: &str = "subject";

    /// As much as a request states itself.
    #[cfg(feature = "media-buy")]
    fn of_request(input: Node<'_>) -> Subject {
        let text = |node: Option<Node<'_>>| Some(node?.as_str()?.to_owned());
        let budget = input.get(field!(CreateMediaBuyRequest.total_budget)).and_then(|total| {
            let total: crate::types::TotalBudget = crate::types::Wire::read(total).ok()?;
            Money::rounded(total.amount, &total.currency).ok()
        });
        let brand = input.get(field!(CreateMediaBuyRequest.brand));
        Subject {
            media_buy_id: text(input.get(field!(UpdateMediaBuyRequest.media_buy_id))),
            brand: text(brand.and_then(|brand| brand.get(field!(BrandRef.domain)))),
            budget,
        }
    }

    #[cfg(not(feature = "media-buy"))]
    fn of_request(_: Node<'_>) -> Subject {
        Subject::default()
    }
}

impl Held {
    /// A request of which only the place is known.
    pub(super) fn new(
        id: String,
        tool: String,
        whose: (String, Mode, String),
        began: i64,
    ) -> Result<Held> {
        let (caller, mode, account) = whose;
        Ok(Held {
            id,
            tool,
            caller,
            mode,
            account,
            tenant: None,
            began: Timestamp::from_millisecond(began).map_err(Error::internal)?,
            task_id: None,
            media_buy_id: None,
            brand: None,
            budget: None,
            steps: Vec::new(),
            reason: None,
            needs_operator: true,
        })
    }

    /// Adds what the request, its journal and its last failure say.
    pub(super) async fn describe(
        &mut self,
        store: &Store,
        (journal, input): (&str, &[u8]),
        setback: Option<&Setback>,
    ) -> Result<()> {
        let journal = Journal::read(store, journal).await?;
        // A handler's own request has the packages of a proposal, and their total.
        let calls = journal.calls();
        let handed = calls.iter().filter_map(|(_, call)| match &call.target {
            Target::Handler(frame) => Some(frame.input.as_bytes()),
            Target::Job(_) => None,
        });
        let stated = handed
            .chain([input])
            .filter_map(|text| Some(Subject::of_request(Doc::parse(text).ok()?.root())));
        for subject in journal.recall(Subject::NAME)?.into_iter().chain(stated) {
            self.media_buy_id = self.media_buy_id.take().or(subject.media_buy_id);
            self.brand = self.brand.take().or(subject.brand);
            self.budget = self.budget.or(subject.budget);
        }
        for (name, step) in journal.steps(None) {
            let (state, result) = match &step.state {
                StepState::Begun { .. } => ("unknown", None),
                StepState::Done(result) => ("done", Some(result)),
                StepState::Refused(_) => ("refused", None),
                StepState::Undone(result) => ("undone", Some(result)),
            };
            let name = name.get(step.call.len() + 2..).unwrap_or(&name).to_owned();
            let result = result.map(|own| serde_json::from_str(own.get())).transpose()?;
            self.steps.push(HeldStep { name, state, result });
        }
        self.reason = setback.map(|own| own.reason.clone());
        self.needs_operator = setback.is_some_and(|own| own.needs_operator);
        Ok(())
    }
}
