//! Whether the agent accepts what one entry of `sync_accounts` asks for.

use crate::types::{
    AccountCurrencyMode, AccountTimezoneCapability,
    AccountTimezoneCapabilityAccountSelection as Selection, AccountToSync,
    BillingNotPermittedForAgent, BillingNotSupported, BillingNotSupportedScope, BillingParty,
    ErrorCode, NotificationConfigEventType as Event, PaymentTerms, Wire,
};
use crate::{Error, Result};

/// What the agent grants to accounts.
#[derive(Clone)]
pub(crate) struct Policy {
    /// Whether the seller gives out account ids, so that a buyer cannot declare an account.
    pub assigns_ids: bool,
    pub billing: Vec<BillingParty>,
    pub currency_modes: Vec<AccountCurrencyMode>,
    pub timezone: Option<AccountTimezoneCapability>,
    /// None grants any.
    pub payment_terms: Option<Vec<PaymentTerms>>,
    /// The events that the agent sends. None leaves the choice to the adapter, which sends its own.
    pub events: Option<Vec<Event>>,
}

impl Policy {
    /// Checks an entry that declares an account. `permitted` is the parties that this caller may have invoiced.
    pub fn check_provisioning(
        &self,
        entry: &AccountToSync,
        permitted: Option<&[BillingParty]>,
        at: &str,
    ) -> Result<()> {
        if self.assigns_ids {
            let message = "this agent assigns account ids; find them with list_accounts";
            return Err(Error::new(ErrorCode::UnsupportedProvisioning, message).at(at));
        }
        if let Some(party) = &entry.billing {
            self.check_billing(party, permitted)
                .map_err(|error| error.at([at, pointer!(AccountToSync.billing)].concat()))?;
        }
        self.check_currency(entry.currency.is_some(), at)?;
        self.check_timezone(entry.timezone.as_ref(), at)
    }

    /// Accepts the entry's payment terms as they are, or refuses them.
    pub fn check_payment_terms(&self, entry: &AccountToSync, at: &str) -> Result<()> {
        match (&entry.payment_terms, &self.payment_terms) {
            (Some(asked), Some(granted)) if !granted.contains(asked) => {
                let message =
                    format!("these payment terms are not granted; choose from {granted:?}");
                Err(Error::new(ErrorCode::PaymentTermsNotSupported, message).at([
                    at,
                    pointer!(AccountToSync.payment_terms),
                ]
                .concat()))
            }
            _ => Ok(()),
        }
    }

    /// Whether a subscriber to `event` would be told of it.
    pub fn sends(&self, event: &Event) -> bool {
        match &self.events {
            Some(events) => events.contains(event),
            None => !matches!(event, Event::Unrecognized(_)),
        }
    }

    /// The time zone of every account, if the seller has one.
    pub fn fixed_timezone(&self) -> Option<&String> {
        self.timezone.as_ref()?.fixed_timezone.as_ref()
    }

    /// The agent's own limit comes first, and then that of the caller's commercial relationship.
    fn check_billing(
        &self,
        party: &BillingParty,
        permitted: Option<&[BillingParty]>,
    ) -> Result<()> {
        if !self.billing.contains(party) {
            let details = BillingNotSupported::new()
                .scope(BillingNotSupportedScope::Capability)
                .supported_billing(self.billing.clone());
            let message = "this agent does not invoice that party";
            return Err(
                Error::new(ErrorCode::BillingNotSupported, message).details(details.to_value())
            );
        }
        let Some(permitted) = permitted.filter(|permitted| !permitted.contains(party)) else {
            return Ok(());
        };
        // The spec allows one suggestion, and nothing else about the relationship.
        let mut details = BillingNotPermittedForAgent::new(party.clone());
        details.suggested_billing =
            permitted.iter().find(|one| self.billing.contains(one)).cloned();
        let message = "this caller may not have that party invoiced";
        Err(Error::new(ErrorCode::BillingNotPermittedForAgent, message).details(details.to_value()))
    }

    fn check_currency(&self, fixed: bool, at: &str) -> Result<()> {
        let (mode, message) = if fixed {
            (
                AccountCurrencyMode::Fixed,
                "an account of this agent has no fixed currency; leave it out",
            )
        } else {
            (AccountCurrencyMode::PerMediaBuy, "an account of this agent needs a fixed currency")
        };
        if self.currency_modes.contains(&mode) {
            return Ok(());
        }
        Err(Error::invalid([at, pointer!(AccountToSync.currency)].concat(), message))
    }

    fn check_timezone(&self, asked: Option<&String>, at: &str) -> Result<()> {
        let selected = |zones: &&AccountTimezoneCapability| {
            zones.account_selection == Some(Selection::BuyerSelected)
        };
        let message = match self.timezone.as_ref().filter(selected) {
            Some(zones) => {
                if zones.supported_timezones.iter().flatten().any(|zone| Some(zone) == asked) {
                    return Ok(());
                }
                "choose one of the time zones that the capabilities list"
            }
            None if asked.is_none() || asked == self.fixed_timezone() => return Ok(()),
            None => "this agent sets an account's time zone; leave it out",
        };
        Err(Error::invalid([at, pointer!(AccountToSync.timezone)].concat(), message))
    }
}
