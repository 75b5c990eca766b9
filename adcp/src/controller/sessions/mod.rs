//! `force_session_status`. It ends the session through the adapter, so the overlay keeps nothing.

use serde_json::Value;

use super::fixtures::transition;
use super::{Controller, Refusal, text};
use crate::server::{Call, Registry};
use crate::services::sessions::records;
use crate::types::json::Node;
use crate::types::tools::{SiInitiateSession, SiTerminateSession};
use crate::types::{
    SiSessionStatus, SiTerminateSessionRequest, SiTerminateSessionRequestReason as Reason, Tool,
};

pub(super) fn install(registry: &mut Registry, controller: &mut Controller) {
    if registry.handles(SiInitiateSession::INFO) && registry.handles(SiTerminateSession::INFO) {
        controller.scenario("force_session_status", |params, call| Box::pin(force(params, call)));
    }
}

async fn force(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let id = text(params, "session_id")?;
    let wanted = SiSessionStatus::from(text(params, "status")?);
    let reason = match wanted {
        SiSessionStatus::Complete => Reason::HandoffComplete,
        SiSessionStatus::Terminated => match Reason::from(text(params, "termination_reason")?) {
            reason @ (Reason::SessionTimeout | Reason::UserExit) => reason,
            _ => Reason::HostTerminated,
        },
        _ => {
            let message = "`params.status` must be `complete` or `terminated`";
            return Err(Refusal::invalid_params(message));
        }
    };
    let before = records::find(call, id).await?;
    if !before.is_over() {
        call.ask::<SiTerminateSession>(SiTerminateSessionRequest::new(id, reason)).await?;
    }
    let status = records::find(call, id).await?.status;
    if status != wanted {
        return Err(Refusal::invalid_transition(status.as_str(), wanted.as_str()));
    }
    Ok(transition(before.status.as_str(), status.as_str()))
}
