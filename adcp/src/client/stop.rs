//! Holds the response to a cancellation or a pause to what was asked.

use adcp_types::{
    ErrorCode, Recovery,
    json::{Node, Value},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::wire::members::{items, text};
use crate::{Error, Result};

/// The statuses in which a buy spends, or will with no further request.
const RUNNING: [&str; 4] = ["active", "pending_start", "pending_creatives", "pending_activation"];

/// What a request stops. Each is `canceled` or `paused`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stops {
    media_buy_id: Option<String>,
    buy: Option<String>,
    /// By package id.
    packages: Vec<(String, String)>,
}

fn stop_in(change: Node<'_>) -> Option<String> {
    let is_set = |key: &&str| change.get(key).and_then(Node::as_bool) == Some(true);
    ["canceled", "paused"].into_iter().find(is_set).map(str::to_owned)
}

impl Stops {
    pub(super) fn of(tool: &str, request: Node<'_>) -> Option<Stops> {
        let of_package = |own| Some((text(own, "package_id")?.to_owned(), stop_in(own)?));
        ["update_media_buy", "control_media_buy"]
            .contains(&tool)
            .then(|| Stops {
                media_buy_id: text(request, "media_buy_id").map(str::to_owned),
                buy: stop_in(request),
                packages: items(request, "packages").filter_map(of_package).collect(),
            })
            .filter(|own| own.buy.is_some() || !own.packages.is_empty())
    }

    /// Fails if the `response` shows any of it as still running.
    pub(super) fn check(&self, response: Node<'_>) -> Result<()> {
        // Under 3.0, `status` is the buy's.
        let status = text(response, "media_buy_status").or(text(response, "status"));
        let status = status.map(str::to_lowercase);
        let status = status.as_deref();
        if let Some(other) =
            text(response, "media_buy_id").filter(|own| Some(*own) != self.media_buy_id.as_deref())
        {
            return Err(not_applied(format!("for the other buy {other:?}"), response.to_value()));
        }
        // An error is only a warning if the answer shows that the buy has stopped.
        if self.buy.is_some() && status != self.buy.as_deref() {
            super::step::refusal(response).map_or(Ok(()), Err)?;
        }
        let contradicts = |status: &&str| match self.buy.as_deref() {
            Some("canceled") => RUNNING.contains(status) || *status == "paused",
            // A buy that has not begun may keep its status under a pause.
            Some(_) => *status == "active",
            None => false,
        };
        if let Some(status) = status.filter(contradicts) {
            return Err(not_applied(format!("the buy is still `{status}`"), response.to_value()));
        }
        for package in items(response, "affected_packages") {
            let id = text(package, "package_id");
            if let Some((id, stop)) = self.packages.iter().find(|own| Some(&*own.0) == id)
                && package.get(stop).and_then(Node::as_bool) == Some(false)
            {
                return Err(not_applied(
                    format!("package {id:?} is not {stop}"),
                    response.to_value(),
                ));
            }
        }
        Ok(())
    }
}

fn not_applied(fact: String, response: Value) -> Error {
    let message = format!("the agent answered success, but {fact}, and may go on spending");
    Error::new(ErrorCode::from("CHANGE_NOT_APPLIED"), message)
        .recovery(Recovery::Terminal)
        .details(json!({ "answer": response }))
}
