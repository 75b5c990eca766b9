//! A buy's record as the responses show it.

use super::record::fill;
use super::{BuyRecord, PackageRecord, status};
use crate::types::json::Doc;
use crate::types::{
    CreateMediaBuySuccess, MediaBuyHistoryEntry, MediaBuyState, Nullable, Package, PackageState,
    UpdateMediaBuySuccess, Wire,
};
use crate::{Error, Result};

impl PackageRecord {
    /// The package as a response to a create or an update has it.
    pub fn shown(&self, buy: &BuyRecord) -> Package {
        let mut package = self.package.clone();
        package.committed_metrics.take_if(|_| !buy.is_confirmed());
        if let Some(assigned) =
            package.creative_assignments.as_mut().filter(|_| self.placed.is_some())
        {
            assigned.retain(|own| self.has_placed(&own.creative_id));
            package.creative_assignments.take_if(|assigned| assigned.is_empty());
        }
        if let Some(policy) = &self.cancellation_policy {
            package.extra.insert(field!(Product.cancellation_policy).into(), policy.to_value());
        }
        package
    }

    /// The package as `get_media_buys` has it. It keeps the agreed price, terms and assignments, for
    /// which that response has no fields of its own.
    fn state(&self, buy: &BuyRecord) -> Result<PackageState> {
        let mut package = self.shown(buy);
        let released = status::is_called_off(buy.status());
        package.creative_assignments.take_if(|_| released || self.is_canceled());
        let text = package.to_vec();
        let doc = Doc::parse_written(&text).map_err(Error::internal)?;
        PackageState::read(doc.root()).map_err(Error::internal)
    }
}

/// Copies the terms of a buy between its record and a response to a create or an update.
macro_rules! exchange_terms {
    ($name:ident, $show:ident, $response:ty) => {
        /// Takes in the terms that a handler's response states.
        pub fn $name(&mut self, response: &$response) {
            let known = self.state.clone();
            let state = &mut self.state;
            macro_rules! each {
                ($field:ident) => { state.$field = response.$field.clone().or(known.$field); };
            }
            each!(name);
            each!(daily_budget_cap);
            each!(frequency_cap);
            each!(budget_cap_timezone);
            each!(budget_allocation);
            each!(pacing);
            each!(bidding);
            state.currency = response.currency.clone().unwrap_or(known.currency);
            state.total_budget = response.total_budget.unwrap_or(known.total_budget);
            self.actions = response.available_actions.clone().or(self.actions.take());
        }

        /// Gives a response the buy's terms.
        pub fn $show(&self, response: &mut $response) {
            let state = &self.state;
            response.name.clone_from(&state.name);
            response.daily_budget_cap = state.daily_budget_cap;
            response.frequency_cap.clone_from(&state.frequency_cap);
            response.budget_cap_timezone.clone_from(&state.budget_cap_timezone);
            response.budget_allocation.clone_from(&state.budget_allocation);
            response.pacing.clone_from(&state.pacing);
            response.bidding.clone_from(&state.bidding);
            response.media_buy_status = self.known_status().cloned();
            response.revision = Some(self.revision());
            response.currency = self.currency().map(str::to_owned);
            response.total_budget = self.currency().map(|_| state.total_budget).or(response.total_budget);
            fill!(response, self.billing; invoice_recipient);
        }
    };
}

impl BuyRecord {
    exchange_terms!(take_created, show_created, CreateMediaBuySuccess);
    exchange_terms!(take_updated, show_updated, UpdateMediaBuySuccess);

    /// The row of `get_media_buys`, with the latest `history` entries and what the handler `listed` for this response alone.
    pub fn row(&self, mut listed: MediaBuyState, history: usize) -> Result<MediaBuyState> {
        let mut row = self.state.clone();
        macro_rules! pass_on {
            ($to:expr, $from:expr; $($field:ident),+) => { $($to.$field = std::mem::take(&mut $from.$field);)+ };
        }
        pass_on!(row, listed; accepted_proposal_id, accepted_proposal_terms_digest, accepted_proposal,
            account, invoice_recipient, status_as_of, health, impairments, valid_actions,
            available_actions, webhook_activity, history, indicators, indicator_types_evaluated,
            indicators_as_of, indicators_evaluated_scope);
        fill!(row, self.billing; invoice_recipient);
        if row.confirmed_at.is_absent() {
            row.confirmed_at = Nullable::Null;
        }
        row.packages = self.packages.iter().map(|own| own.state(self)).collect::<Result<_>>()?;
        let places = self.places();
        for mut reported in listed.packages {
            let Some(own) = places.get(&reported.package_id).map(|at| &mut row.packages[*at])
            else {
                continue;
            };
            pass_on!(own, reported; currency, creative_approvals, snapshot, snapshot_unavailable_reason,
                indicators, indicator_types_evaluated, indicators_as_of, indicators_evaluated_scope);
        }
        if history > 0 && row.history.is_none() {
            let latest = self.history.iter().rev().take(history);
            let entry = |own: &super::Revision| {
                MediaBuyHistoryEntry::new(own.revision, &own.timestamp, &own.action)
                    .actor(&own.actor)
            };
            row.history = Some(latest.map(entry).collect());
        }
        Ok(row)
    }
}
