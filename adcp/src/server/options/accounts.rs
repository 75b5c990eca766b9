//! The builder's options for accounts.

use crate::platform::Platform;
use crate::server::Server;
use crate::types::PaymentTerms;

/// The payment terms that the adopter grants.
#[derive(Clone)]
pub(crate) struct GrantedPaymentTerms(pub Vec<PaymentTerms>);

impl<P: Platform> Server<P> {
    /// Sets the payment terms that `sync_accounts` accepts, such as `["prepay", "net_30"]`.
    ///
    /// Without this, an account gets at most `net_30`.
    pub fn payment_terms(mut self, terms: impl IntoIterator<Item: Into<PaymentTerms>>) -> Self {
        self.settings.insert(GrantedPaymentTerms(terms.into_iter().map(Into::into).collect()));
        self
    }
}
