//! What the user agreed to share with the brand.

use crate::types::{SiIdentity, SiIdentityConsentScopeItem as Scope, SiIdentityUser};

/// Drops what the user did not agree to share, so that it cannot reach the upstream.
pub(crate) fn withhold(identity: &mut SiIdentity) {
    let Some(mut given) = identity.user.take().filter(|_| identity.consent_granted) else { return };
    let Some(scopes) = &identity.consent_scope else {
        identity.user = Some(given);
        return;
    };
    // Only what is named here is shared, so a fact that a release adds is withheld.
    let agreed = |scope| scopes.contains(&scope);
    let mut shared = SiIdentityUser::new();
    shared.name = given.name.take_if(|_| agreed(Scope::Name));
    shared.email = given.email.take_if(|_| agreed(Scope::Email));
    shared.phone = given.phone.take_if(|_| agreed(Scope::Phone));
    shared.locale = given.locale.take_if(|_| agreed(Scope::Locale));
    shared.shipping_address = given.shipping_address.take_if(|_| agreed(Scope::ShippingAddress));
    identity.user = Some(Box::new(shared));
}
