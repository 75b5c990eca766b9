//! Sponsored Intelligence: whose each session is, its state, and the user's consent.

pub(crate) mod records;
mod si_initiate_session;
mod si_send_message;
mod si_terminate_session;
mod v1;

use serde_json::json;

use crate::Result;
use crate::server::Registry;
use crate::types::Tool;
use crate::types::tools::{SiInitiateSession, SiSendMessage, SiTerminateSession};

const EXPERIMENT: &str = "sponsored_intelligence.core";

pub(super) fn install(registry: &mut Registry) -> Result<()> {
    if !registry.handles(SiInitiateSession::INFO) {
        return Ok(());
    }
    let experiments = field!(GetAdcpCapabilitiesResponse.experimental_features);
    registry.declare(json!({ experiments: [EXPERIMENT] }));
    registry.service::<si_initiate_session::Opening>();
    if registry.handles(SiSendMessage::INFO) {
        registry.service::<si_send_message::Turn>();
    }
    if registry.handles(SiTerminateSession::INFO) {
        registry.serve::<SiTerminateSession>(|request, call| {
            Box::pin(si_terminate_session::serve(request, call))
        });
    }
    Ok(())
}
