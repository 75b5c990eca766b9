//! `query_account_governance_binding`.

use serde_json::{Value, json};

use super::status::test_account;
use crate::controller::Refusal;
use crate::platform::AccountKey;
use crate::server::Call;
use crate::services::accounts::Registered;
use crate::types::json::Node;

/// Gives the address of the governance agent that a test account has, and never its credentials.
pub(super) async fn query(params: Node<'_>, home: Call<'_>) -> Result<Value, Refusal> {
    let key = params.get("account").and_then(AccountKey::read);
    let key =
        key.ok_or_else(|| Refusal::invalid_params("`params.account` must name an account"))?;
    let session = test_account(home, key).await?;
    let bound = Registered::of(home.within(&session)).await?.and_then(|record| record.governance);
    let agents: Vec<_> = bound.iter().map(|agent| json!({ "url": agent.url })).collect();
    Ok(json!({ "simulated": { "governance_agents": agents } }))
}
