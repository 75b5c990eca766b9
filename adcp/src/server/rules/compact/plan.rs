//! A stored proposal, and the states that it passes through.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::mapping::{digest_of, narrowed};
use super::{control, feed, listed};
use crate::server::Call;
use crate::server::rules::values::{Object, now, typed};
use crate::store::{Commit, Table, Write, decode};
use crate::types::{ErrorCode, GetMediaBuysResponse, Wire};
use crate::wire::Version;
use crate::{Error, Result};

/// How long a draft's prices are good for, and how long after its end a proposal is still known.
const DRAFT: SignedDuration = SignedDuration::from_hours(24);
const TOMBSTONE: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Plan {
    /// As the compact tools show it.
    pub proposal: Value,
    /// The [fingerprint](listed::fingerprint) of each purchase's offer. A buy that exists needs none.
    pub offers: Vec<String>,
    /// It came from `get_products`, so the buyer chooses the total and the flight.
    pub scalable: bool,
    /// The buyer's first decline.
    pub declined: Option<Value>,
    /// Until when a successor of this draft holds its terms.
    pub held_until: Option<Timestamp>,
    /// The idempotency key of the request that is executing it, or has.
    pub taken_by: Option<String>,
    /// The package of each purchase, once there is a buy.
    pub packages: Vec<String>,
    /// The test controller has ended its hold.
    pub lapsed: bool,
}

/// An instant `later` from now, to the second.
pub(super) fn from_now(later: SignedDuration) -> Value {
    format!("{:.0}", Timestamp::now().saturating_add(later).unwrap_or(Timestamp::MAX)).into()
}

pub(super) fn invalid_state(at: &str, message: &str) -> Error {
    Error::new(ErrorCode::InvalidState, message).at(at)
}

fn table(call: Call<'_>) -> Table<'_, Plan> {
    call.of_holder("proposal")
}

fn accepted(call: Call<'_>) -> Table<'_, Value> {
    call.of_holder("accepted_proposal")
}

impl Plan {
    pub fn draft(name: &str, terms: Value, offers: Vec<String>) -> Result<Plan> {
        let name: String = name.chars().take(500).collect();
        let proposal = json!({
            "proposal_id": format!("prop_{}", uuid::Uuid::new_v4().simple()),
            "proposal_kind": "new_media_buy",
            "proposal_status": "draft",
            "name": if name.is_empty() { "Proposal" } else { &name },
            "expires_at": from_now(DRAFT),
        });
        let mut plan = Plan { proposal, offers, ..Plan::default() };
        plan.set_terms(terms)?;
        Ok(plan)
    }

    /// A new draft that follows from this proposal.
    pub fn successor(&self, terms: Value, offers: Vec<String>) -> Result<Plan> {
        let mut next = Plan::draft(self.proposal.word("name"), terms, offers)?;
        let kept = [
            "proposal_kind",
            "description",
            "opportunity_id",
            "media_buy_id",
            "base_media_buy_revision",
        ];
        next.proposal.patch(&self.proposal.only(&kept));
        next.proposal.set("parent_proposal_id", self.id());
        next.packages.clone_from(&self.packages);
        Ok(next)
    }

    pub fn id(&self) -> &str {
        self.proposal.word("proposal_id")
    }

    pub fn status(&self) -> &str {
        self.proposal.word("proposal_status")
    }

    pub fn terms(&self) -> &Value {
        &self.proposal["commercial_terms"]
    }

    pub fn set_terms(&mut self, terms: Value) -> Result<()> {
        self.proposal.set("terms_digest", digest_of(&terms)?);
        self.proposal.set("commercial_terms", terms);
        Ok(())
    }

    pub fn product_ids(&self) -> impl Iterator<Item = &str> {
        self.terms().list("purchases").iter().map(|purchase| purchase.word("product_id"))
    }

    /// Whether it is about a buy that exists.
    pub fn has_buy(&self) -> bool {
        self.proposal.has("media_buy_id")
    }

    /// Refuses a proposal that was declined, has been executed or has expired. It is named at `at`.
    pub fn check_open(&self, at: &str) -> Result<()> {
        if self.declined.is_some() {
            Err(invalid_state(at, "the proposal was declined"))
        } else if self.status() == "accepted" || self.taken_by.is_some() {
            Err(invalid_state(at, "the proposal has been executed already"))
        } else if self.lapsed
            || self.proposal.instant("expires_at").is_some_and(|end| end < Timestamp::now())
        {
            Err(Error::new(ErrorCode::ProposalExpired, "the proposal has expired")
                .at(at)
                .suggestion("ask for a new proposal"))
        } else {
            Ok(())
        }
    }

    /// Refuses a proposal that cannot be finalized.
    pub fn check_draft(&self, at: &str) -> Result<()> {
        self.check_open(at)?;
        if self.status() != "draft" || self.held_until.is_some_and(|end| end >= Timestamp::now()) {
            return Err(invalid_state(at, "the proposal has been finalized already"));
        }
        Ok(())
    }

    /// Fixes the terms for `hold`, under an insertion order.
    pub fn commit(&mut self, hold: SignedDuration) {
        let order =
            json!({ "io_id": self.id().replacen("prop_", "io_", 1), "requires_signature": false });
        self.proposal.patch(&json!({ "proposal_status": "committed", "expires_at": from_now(hold), "insertion_order": order }));
    }

    /// Notes the packages of a new buy.
    pub fn bind(&mut self, made: &Value) {
        self.packages = made
            .list("packages")
            .iter()
            .map(|package| package.word("package_id").to_owned())
            .collect();
    }

    /// Makes this the accepted proposal of a buy, together with the answer.
    pub fn accept(&mut self, call: Call<'_>, buy: &str) -> Result<()> {
        self.proposal.patch(
            &json!({ "proposal_status": "accepted", "media_buy_id": buy, "accepted_at": now() }),
        );
        call.stage(self.write(call)?);
        call.stage(accepted(call).write(buy, &self.proposal)?);
        call.remember("proposal_id", self.id());
        Ok(())
    }

    pub fn write(&self, call: Call<'_>) -> Result<Write> {
        let write = table(call).write(self.id(), self)?;
        let unused = self.status() != "accepted" && self.taken_by.is_none();
        Ok(match self.proposal.instant("expires_at").filter(|_| unused) {
            Some(end) => write.expires(end.as_millisecond() + TOMBSTONE.as_millis() as i64),
            None => write,
        })
    }
}

/// The id of a proposal, and where the request names it.
pub(super) type Named<'r> = (&'r str, String);

/// The proposals that the entries of the request's list `member` name.
pub(super) fn named<'r>(request: &'r Value, member: &str) -> Vec<Named<'r>> {
    let entries = request.list(member).iter().enumerate();
    entries
        .filter_map(|(index, entry)| {
            Some((entry["proposal_id"].as_str()?, format!("/{member}/{index}/proposal_id")))
        })
        .collect()
}

/// Refuses a proposal that is named twice.
pub(super) fn check_distinct(named: &[Named<'_>]) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    named
        .iter()
        .find(|(id, _)| !seen.insert(*id))
        .map_or(Ok(()), |(_, at)| Err(Error::invalid(at, "this proposal is named twice")))
}

fn not_found(at: &str) -> Error {
    Error::new(ErrorCode::ProposalNotFound, "no such proposal").at(at)
}

pub(super) async fn find(call: Call<'_>, id: &str) -> Result<Option<Plan>> {
    table(call).get(id).await
}

pub(super) async fn load(call: Call<'_>, named: &[Named<'_>]) -> Result<Vec<Plan>> {
    let ids: Vec<&str> = named.iter().map(|(id, _)| *id).collect();
    let found = table(call).get_many(&ids).await?;
    found.into_iter().zip(named).map(|(plan, (_, at))| plan.ok_or_else(|| not_found(at))).collect()
}

/// Changes the `named` proposals and adds any that `change` pushes, all or none, and gives them all.
/// `change` runs again if another writer came first.
pub(super) async fn change(
    call: Call<'_>,
    named: &[Named<'_>],
    mut change: impl FnMut(&mut Vec<Plan>) -> Result<()>,
) -> Result<Vec<Plan>> {
    let keys: Vec<_> = named.iter().map(|(id, _)| table(call).key(id)).collect();
    loop {
        let read = call.engine.store.get_many(&keys).await?;
        let plans = read
            .iter()
            .zip(named)
            .map(|(record, (_, at))| decode(record.as_ref().ok_or_else(|| not_found(at))?));
        let mut plans = plans.collect::<Result<Vec<Plan>>>()?;
        change(&mut plans)?;
        let writes = plans.iter().enumerate().map(|(index, plan)| {
            Ok(plan.write(call)?.if_unchanged(read.get(index).and_then(Option::as_ref)))
        });
        let writes = writes.collect::<Result<Vec<_>>>()?;
        if call.engine.store.commit(writes).await? == Commit::Done {
            return Ok(plans);
        }
    }
}

/// The place among `plans` of the first one with an offer that has changed or gone.
pub(super) async fn first_stale(call: Call<'_>, plans: &[Plan]) -> Result<Option<usize>> {
    let ids: Vec<&str> =
        plans.iter().filter(|plan| !plan.has_buy()).flat_map(Plan::product_ids).collect();
    if ids.is_empty() {
        return Ok(None);
    }
    let products = feed::current(call, &ids).await?;
    let holds = |(purchase, then): (&Value, &String)| {
        let product = products.get(purchase.word("product_id"));
        let offer = product.and_then(|product| {
            Some((product, feed::option(product, purchase.word("pricing_option_id"))?))
        });
        offer.is_some_and(|(product, option)| {
            listed::fingerprint(product, option).is_ok_and(|now| now == *then)
        })
    };
    Ok(plans.iter().position(|plan| {
        !plan.has_buy() && !plan.terms().list("purchases").iter().zip(&plan.offers).all(holds)
    }))
}

pub(super) fn unavailable(at: &str) -> Error {
    let error = Error::new(
        ErrorCode::ProductUnavailable,
        "a product of the proposal is no longer offered on its terms",
    );
    error.at(at).suggestion("ask for a new proposal")
}

/// Adds to each buy the proposal that it stands on, with its actions in the compact form.
pub(super) async fn show_accepted(
    mut answer: GetMediaBuysResponse,
    call: Call<'_>,
) -> Result<GetMediaBuysResponse> {
    if call.scope().version < Version::new(3, 2) || answer.media_buys.is_empty() {
        return Ok(answer);
    }
    let ids: Vec<&str> = answer.media_buys.iter().map(|buy| buy.media_buy_id.as_str()).collect();
    let proposals = accepted(call).get_many(&ids).await?;
    for (buy, proposal) in answer.media_buys.iter_mut().zip(proposals) {
        let Some(proposal) = proposal else { continue };
        let actions = control::actions(&buy.to_value(), &call.engine.registry);
        let actions = actions.iter().filter_map(|action| {
            narrowed("core/canonical-media-buy-action.json", action).transpose()
        });
        buy.available_actions = Some(actions.map(|action| typed(&action?)).collect::<Result<_>>()?);
        buy.accepted_proposal_id = Some(proposal.word("proposal_id").into());
        buy.accepted_proposal_terms_digest = Some(proposal.word("terms_digest").into());
        buy.accepted_proposal = Some(Box::new(typed(&proposal)?));
    }
    Ok(answer)
}
