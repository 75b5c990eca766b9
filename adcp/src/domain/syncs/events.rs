//! Event sources, and the events that each may carry.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Definition, Outcome, Synced};
use crate::types::{
    ActionSource, Event, EventSourceToSync, EventSurface, EventType, LogEventSuccess,
    SyncedEventSource, SyncedEventSourceAction as Action,
};

/// What the buyer has said of an event source.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SourceDefinition {
    name: Option<String>,
    event_types: Option<Vec<EventType>>,
    value_currencies: Option<Vec<String>>,
    allowed_domains: Option<Vec<String>>,
    action_source: Option<ActionSource>,
    surface: Option<Box<EventSurface>>,
}

impl From<&EventSourceToSync> for SourceDefinition {
    fn from(source: &EventSourceToSync) -> Self {
        SourceDefinition {
            name: source.name.clone(),
            event_types: source.event_types.clone(),
            value_currencies: source.value_currencies.clone(),
            allowed_domains: source.allowed_domains.clone(),
            action_source: source.action_source.clone(),
            surface: source.surface.clone(),
        }
    }
}

impl Definition for SourceDefinition {
    fn over(self, earlier: Self) -> Self {
        SourceDefinition {
            name: self.name.or(earlier.name),
            event_types: self.event_types.or(earlier.event_types),
            value_currencies: self.value_currencies.or(earlier.value_currencies),
            allowed_domains: self.allowed_domains.or(earlier.allowed_domains),
            action_source: self.action_source.or(earlier.action_source),
            surface: self.surface.or(earlier.surface),
        }
    }
}

impl Synced for SyncedEventSource {
    type Definition = SourceDefinition;

    const LIST: &'static str = field!(SyncEventSourcesRequest.event_sources);
    const ID: &'static str = field!(EventSourceToSync.event_source_id);

    fn id(&self) -> &str {
        &self.event_source_id
    }

    fn outcome(&self) -> Outcome {
        super::audiences::outcome(&self.action)
    }

    fn at_rest(mut self) -> Self {
        self.action = Action::Unchanged;
        self.health = None;
        self.errors = None;
        self
    }

    fn show(&mut self, definition: &SourceDefinition, changed: bool) {
        let own = definition.clone();
        self.name = self.name.take().or(own.name);
        self.event_types = self.event_types.take().or(own.event_types);
        self.value_currencies = self.value_currencies.take().or(own.value_currencies);
        self.action_source = self.action_source.take().or(own.action_source);
        self.surface = self.surface.take().or(own.surface);
        if changed && self.action == Action::Unchanged {
            self.action = Action::Updated;
        }
    }
}

/// What a source lets through. An empty set allows anything.
pub(crate) struct Screen {
    types: HashSet<EventType>,
    currencies: HashSet<String>,
    domains: HashSet<String>,
}

impl Screen {
    /// The screen of a source. One that names no types takes those that the agent `supports`.
    pub fn of(source: SourceDefinition, supported: Option<Vec<EventType>>) -> Screen {
        let lowercase = |list: Option<Vec<String>>| {
            list.into_iter().flatten().map(|text| text.to_lowercase()).collect()
        };
        Screen {
            types: source.event_types.or(supported).into_iter().flatten().collect(),
            currencies: lowercase(source.value_currencies),
            domains: lowercase(source.allowed_domains),
        }
    }

    /// Why the event may not be logged.
    pub fn fault(&self, event: &Event) -> Option<&'static str> {
        if !self.types.is_empty() && !self.types.contains(&event.event_type) {
            Some("the source does not take events of this type")
        } else if !self.allows_currency(event) {
            Some("custom_data.currency is not among the source's value_currencies")
        } else if !self.allows_page(event) {
            Some("event_source_url is not on one of the source's allowed_domains")
        } else {
            None
        }
    }

    fn allows_currency(&self, event: &Event) -> bool {
        let Some(data) = event.custom_data.as_deref().filter(|data| data.value.is_some()) else {
            return true;
        };
        let listed = |currency: &String| self.currencies.contains(&currency.to_lowercase());
        self.currencies.is_empty() || data.currency.as_ref().is_some_and(listed)
    }

    fn allows_page(&self, event: &Event) -> bool {
        let Some(url) = event.event_source_url.as_ref().filter(|_| !self.domains.is_empty()) else {
            return true;
        };
        let page = url.parse().ok();
        let host = page.as_ref().and_then(|page| page.host_str()).unwrap_or_default();
        let mut parents = host.match_indices('.').map(|(dot, _)| &host[dot + 1..]);
        self.domains.contains(host) || parents.any(|parent| self.domains.contains(parent))
    }
}

/// Whether the upstream is known to have taken each of the events whose ids were `sent`.
///
/// If it took fewer than those that it did not name as failed, nobody knows which, so none is known.
pub(crate) fn taken(sent: &[&str], logged: &LogEventSuccess) -> Vec<bool> {
    let failures = logged.partial_failures.iter().flatten();
    let failed: HashSet<&str> = failures.map(|failure| &*failure.event_id).collect();
    let unfailed = sent.iter().filter(|id| !failed.contains(*id)).count();
    let all_counted = usize::try_from(logged.events_processed).is_ok_and(|count| count >= unfailed);
    sent.iter().map(|id| all_counted && !failed.contains(id)).collect()
}
