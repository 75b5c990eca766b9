//! The whole check of a token: its issuer's keys, its claims, its revocation and its earlier use.

use serde::{Deserialize, Serialize};

use super::keys;
use crate::Result;
use crate::governance::{Claims, Expected, Phase, Redemption, Rejection, Token, request_hash};
use crate::platform::{Caller, scope_of};
use crate::server::Call;
use crate::wire::Version;
use crate::wire::signing::{Failure, Standing};

/// From this release on, each commitment has an approval of its own, which names its request and amount.
pub(super) const BOUND_SINCE: Version = Version::new(3, 2);

/// The request that the buyer sent, which a compact tool hands on as another.
#[derive(Serialize, Deserialize)]
pub(super) struct Sent {
    tool: String,
    hash: String,
}

impl Sent {
    /// Its name in the journal.
    pub const NAME: &str = "governed request";

    /// The first call of this in a request decides, so the gate makes it. The journal keeps it for a later attempt.
    pub async fn of(call: Call<'_>) -> Result<Sent> {
        let own =
            async { Ok(Sent { tool: call.tool.name.into(), hash: request_hash(call.input) }) };
        call.scope().journal.once(Sent::NAME, own).await
    }
}

/// The URL by which a caller is known to its governance agent, if the seller knows it.
fn url_of(caller: &Caller) -> Option<&str> {
    match caller.attribute(field!(FormatId.agent_url)) {
        Some(url) => Some(url.as_str().unwrap_or_default()),
        None => Some(caller.name()).filter(|name| name.starts_with("https://")),
    }
}

/// Verifies the approval that came with the request.
pub(super) async fn intent(call: Call<'_>, issuer: &str, token: &str) -> Result<Claims> {
    let (sent, endpoint) = (Sent::of(call).await?, call.engine.agent_url()?);
    // The agent is also reached at its base URL.
    let base = endpoint.trim_end_matches("mcp");
    let audiences = [endpoint.as_str(), base, base.trim_end_matches('/')];
    let mut expected = Expected::new(issuer, &audiences, Phase::Intent);
    expected.caller = url_of(&call.scope().caller);
    expected.request = Some((&sent.tool, &sent.hash));
    expected.allows_unbound = call.scope().version < BOUND_SINCE;
    verify(call, token, &expected).await
}

/// Verifies a token and takes it for this request. It is spent when the response is stored.
pub(super) async fn verify(
    call: Call<'_>,
    compact: &str,
    expected: &Expected<'_>,
) -> Result<Claims> {
    let token = Token::parse(compact)?;
    let keys = keys::of(call, expected.issuer).await?;
    let key = keys.get(token.kid()).await.map_err(|failure| match failure {
        Failure::JwksUnavailable => Rejection::KeysUnavailable,
        _ => Rejection::KeysUntrusted,
    })?;
    let claims = token.verify(&key.ok_or(Rejection::KeyUnknown)?, expected)?;

    // The spec lets a brief intent pass without a current list, but not one that any list revokes.
    let is_brief = claims.phase == Phase::Intent
        && claims.exp.saturating_sub(claims.iat) <= Phase::Intent.lifetime();
    match keys.standing(token.kid(), Some(&claims.jti)) {
        Standing::Revoked => return Err(Rejection::Revoked.into()),
        Standing::Stale if !is_brief => return Err(Rejection::RevocationsStale.into()),
        Standing::Good | Standing::Stale => {}
    }
    let request = scope_of(&[&call.scope().of_account(), &Sent::of(call).await?.hash]);
    call.stage(Redemption::take(&call.engine.store, compact, &claims, &request).await?.spend()?);
    Ok(claims)
}

/// Succeeds if an approval covers `price`. Only one of an earlier release may name no amount.
pub(super) fn check_price(claims: &Claims, price: crate::Money) -> Result<(), Rejection> {
    match (&claims.authorized_task, &claims.authorized_commitment) {
        (None, None) => Ok(()),
        _ => claims.covers(price),
    }
}
