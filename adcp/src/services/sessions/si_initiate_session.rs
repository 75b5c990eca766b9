//! `si_initiate_session`.

use super::{records, v1};
use crate::Result;
use crate::domain::sessions::{Session, capabilities, consent};
use crate::server::Call;
use crate::server::service::Service;
use crate::types::tools::SiInitiateSession;
use crate::types::{SiCapabilities, SiInitiateSessionRequest, SiInitiateSessionResponse, Wire};

pub(super) struct Opening;

impl Service for Opening {
    type Tool = SiInitiateSession;
    type Prepared = ();
    type Outcome = SiInitiateSessionResponse;

    async fn prepare(request: &mut SiInitiateSessionRequest, call: Call<'_>) -> Result<()> {
        consent::withhold(&mut request.identity);
        v1::expire_some(call).await
    }

    async fn finish(
        (): (),
        mut opened: SiInitiateSessionResponse,
        call: Call<'_>,
    ) -> Result<SiInitiateSessionResponse> {
        let request = call.request::<SiInitiateSession>()?;
        let host = request.supported_capabilities.as_deref();
        if let (Some(host), None) = (host, &opened.negotiated_capabilities) {
            let both = own_capabilities(call).map(|own| capabilities::negotiate(own, host));
            opened.negotiated_capabilities = both.map(Box::new);
        }
        let session = Session {
            ttl_seconds: opened.session_ttl_seconds,
            components: host.and_then(capabilities::components_of).cloned(),
            media_buy_id: request.media_buy_id,
            placement: request.placement,
            ..Session::new(opened.session_status.clone())
        };
        if let Some(greeting) = &mut opened.response {
            capabilities::keep_shown(&mut greeting.ui_elements, session.components.as_deref());
        }
        records::open(call, &opened.session_id, &session)?;
        let receipt = request.sponsored_context_receipt.as_deref();
        records::keep_receipt(call, (&opened.session_id, &request.idempotency_key), receipt)?;
        Ok(opened)
    }
}

fn own_capabilities(call: Call<'_>) -> Option<SiCapabilities> {
    let at = pointer!(GetAdcpCapabilitiesResponse.sponsored_intelligence.capabilities);
    SiCapabilities::from_value(call.engine.registry.capability(at)?).ok()
}
