//! Which account and brand the runner uses where a step leaves that open.

use serde_json::{Value, json};

use super::conventions::TABLE;
use super::{Runner, Turn};

impl Runner {
    pub(super) fn domain(&self) -> Value {
        self.brand.as_deref().map_or_else(|| TABLE["brand"].clone(), Value::from)
    }

    /// The sandbox account for which the runner seeds fixtures and completes requests.
    pub(crate) fn account(&self) -> Value {
        json!({ "brand": { "domain": self.domain() }, "operator": self.domain(), "sandbox": true })
    }
}

impl Turn<'_> {
    /// The account that the storyboard is written for, if it says.
    pub(super) fn home_account(&self) -> Option<&Value> {
        let story = self.step.story;
        let named = story.index().named_account.as_ref().filter(|_| story.has_released_reading());
        story.index().own_account.as_ref().or(named)
    }

    /// The sandbox account that holds the fixtures: the storyboard's, or else the runner's.
    pub fn fixture_account(&self) -> Value {
        let mut account = self.home_account().cloned().unwrap_or_else(|| self.runner.account());
        account["sandbox"] = true.into();
        account
    }

    /// The account that the storyboard has synced or is written for, or else the runner's.
    pub fn account(&self) -> Value {
        let synced = self.context.get("account").filter(|account| account.is_object());
        synced.or(self.home_account()).cloned().unwrap_or_else(|| self.runner.account())
    }

    /// Whether a request is for the account that it names. The others are moved to one account for the whole run.
    pub(super) fn keeps_account(&self, request: &Value) -> bool {
        let (story, account) = (self.step.story, &request["account"]);
        if story.has_earlier_reading() {
            return account["operator_unit"].is_object();
        }
        // A call of the controller may say only `sandbox: true`, which names no account.
        let is_named = |members: &serde_json::Map<_, _>| members.keys().any(|key| key != "sandbox");
        account.as_object().is_some_and(|members| is_named(members) || !story.is_official())
    }

    /// The brand for a request that has none: that of its account.
    pub(super) fn brand(&self, request: &Value) -> Value {
        let accounts = [&request["account"], &self.account()];
        let of_account = accounts.iter().find_map(|account| account.get("brand"));
        let of_account = of_account.filter(|_| !self.step.story.has_earlier_reading());
        of_account.cloned().unwrap_or_else(|| self.runner.account()["brand"].take())
    }
}
