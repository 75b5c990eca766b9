//! Who may cache a response, and the version of the wholesale feed.

use ring::digest;

use crate::types::{
    Deployment, GetSignalsCacheScope, GetSignalsRequest, GetSignalsResponse, Signal, Wire,
};

/// Sets `cache_scope`. Buyers share a public response among accounts, so it is public only if the handler
/// says so and it shows no seat and no activation key. A response to nobody in particular is public by default.
pub(crate) fn set_scope(found: &mut GetSignalsResponse, is_anonymous: bool) {
    let says_public = match &found.cache_scope {
        Some(scope) => *scope == GetSignalsCacheScope::Public,
        None => is_anonymous,
    };
    let mut deployments = found.signals.iter().flatten().flat_map(|signal| &signal.deployments);
    let is_public = says_public && !deployments.any(is_private);
    if says_public && !is_public {
        // The handler's versions are those of its public feed.
        (found.wholesale_feed_version, found.pricing_version) = (None, None);
    }
    found.cache_scope =
        Some(if is_public { GetSignalsCacheScope::Public } else { GetSignalsCacheScope::Account });
}

fn is_private(deployment: &Deployment) -> bool {
    match deployment {
        Deployment::Platform(at) => at.account.is_some() || at.activation_key.is_some(),
        Deployment::Agent(at) => at.account.is_some() || at.activation_key.is_some(),
        _ => true,
    }
}

/// Gives a whole feed its version, and leaves its signals out if the buyer already has that version.
pub(crate) fn set_version(found: &mut GetSignalsResponse, request: &GetSignalsRequest) {
    let Some(signals) = &found.signals else { return };
    let scope = found.cache_scope.as_ref();
    let version = found.wholesale_feed_version.get_or_insert_with(|| version_of(signals, scope));
    // An agent with no version of its prices has them in the feed's version.
    let prices = request.if_pricing_version.as_ref().zip(found.pricing_version.as_ref());
    if request.if_wholesale_feed_version.as_ref() == Some(version)
        && prices.is_none_or(|(known, current)| known == current)
    {
        (found.signals, found.unchanged) = (None, Some(true));
    }
}

/// A version of one scope never matches that of the other.
fn version_of(signals: &[Signal], scope: Option<&GetSignalsCacheScope>) -> String {
    let mut hash = digest::Context::new(&digest::SHA256);
    hash.update(scope.map_or("", GetSignalsCacheScope::as_str).as_bytes());
    signals.iter().for_each(|signal| hash.update(&signal.to_vec()));
    hex::encode(&hash.finish().as_ref()[..16])
}
