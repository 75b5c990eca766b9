//! Sponsored Intelligence sessions: whose they are, their state machine, and the user's consent.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Flow, Next, Rules};
use crate::controller::{Refusal, text};
use crate::server::Call;
use crate::store::Table;
use crate::types::json::Node;
use crate::types::tools::{SiInitiateSession, SiSendMessage, SiTerminateSession};
use crate::types::{
    ErrorCode, SiIdentity, SiInitiateSessionRequest, SiSendMessageRequest, SiSessionStatus,
    SiTerminateSessionRequest, SiTerminateSessionRequestReason as Reason,
    SiTerminateSessionResponse, Tool, Wire,
};
use crate::{Error, Result};

#[derive(Clone, Serialize, Deserialize)]
struct Session {
    status: SiSessionStatus,
    /// The answer to the request that ended it, which a repeat gets again.
    ending: Option<SiTerminateSessionResponse>,
    /// Whether the test controller ended it.
    forced: bool,
}

impl Session {
    fn is_over(&self) -> bool {
        matches!(self.status, SiSessionStatus::Complete | SiSessionStatus::Terminated)
    }
}

pub(super) fn install(rules: &mut Rules) {
    if !rules.handles(SiInitiateSession::INFO) {
        return;
    }
    rules.declare(json!({ "experimental_features": ["sponsored_intelligence.core"] }));
    rules.around::<SiInitiateSession>(|request, next| Box::pin(initiate(request, next)));
    rules.around::<SiSendMessage>(|request, next| Box::pin(send(request, next)));
    rules.around::<SiTerminateSession>(|request, next| Box::pin(terminate(request, next)));
    rules.scenario("force_session_status", |params, call| Box::pin(force(params, call)));
}

fn sessions(call: Call<'_>) -> Table<'_, Session> {
    call.of_caller("session")
}

fn not_found() -> Error {
    Error::new(ErrorCode::SessionNotFound, "no such session").at("/session_id")
}

async fn find(call: Call<'_>, id: &str) -> Result<Session> {
    let session = sessions(call).get(id).await?.ok_or_else(not_found)?;
    if session.forced {
        call.touched_overlay();
    }
    Ok(session)
}

/// Changes a session, unless it ended meanwhile.
async fn advance(call: Call<'_>, id: &str, to: Session) -> Result<Session> {
    let change =
        |was: Option<Session>| Ok(was.filter(Session::is_over).unwrap_or_else(|| to.clone()));
    sessions(call).update(id, change).await
}

/// Drops what the user did not agree to share, so that it cannot reach the upstream.
fn withhold(identity: &mut SiIdentity) -> Result<()> {
    let Some(user) = identity.user.take().filter(|_| identity.consent_granted) else {
        return Ok(());
    };
    let mut user = user.to_value();
    if let (Some(scope), Some(facts)) = (&identity.consent_scope, user.as_object_mut()) {
        facts.retain(|fact, _| scope.iter().any(|agreed| agreed.as_str() == fact));
    }
    identity.user = Some(Box::new(Wire::from_value(&user)?));
    Ok(())
}

async fn initiate(
    mut request: SiInitiateSessionRequest,
    next: Next<'_, SiInitiateSession>,
) -> Result<Flow<SiInitiateSession>> {
    withhold(&mut request.identity)?;
    let (call, flow) = (next.call, next.run(request).await?);
    if let Flow::Done(opened) = &flow {
        let session =
            Session { status: opened.session_status.clone(), ending: None, forced: false };
        call.stage(sessions(call).write(&opened.session_id, &session)?);
    }
    Ok(flow)
}

async fn send(
    request: SiSendMessageRequest,
    next: Next<'_, SiSendMessage>,
) -> Result<Flow<SiSendMessage>> {
    let (call, id) = (next.call, request.session_id.clone());
    let session = find(call, &id).await?;
    if session.is_over() {
        return Err(
            Error::new(ErrorCode::SessionTerminated, "this session has ended").at("/session_id")
        );
    }
    let flow = next.run(request).await?;
    if let Flow::Done(reply) = &flow {
        if reply.session_status == SiSessionStatus::PendingHandoff && reply.handoff.is_none() {
            return Err(Error::config("si_send_message answered pending_handoff with no handoff"));
        }
        if reply.session_status != session.status {
            advance(call, &id, Session { status: reply.session_status.clone(), ..session }).await?;
        }
    }
    Ok(flow)
}

async fn terminate(
    request: SiTerminateSessionRequest,
    next: Next<'_, SiTerminateSession>,
) -> Result<Flow<SiTerminateSession>> {
    let (call, id) = (next.call, request.session_id.clone());
    let mut session = find(call, &id).await?;
    if session.ending.is_none() {
        let handed_off =
            matches!(request.reason, Reason::HandoffTransaction | Reason::HandoffComplete);
        let mut ending = next.run(request).await?.done()?;
        if !ending.terminated {
            return Ok(Flow::Done(ending));
        }
        let by_reason =
            if handed_off { SiSessionStatus::Complete } else { SiSessionStatus::Terminated };
        let status = ending.session_status.take().unwrap_or(by_reason);
        let end = |was: Option<Session>| {
            let mut session = was.ok_or_else(not_found)?;
            if !session.is_over() {
                session.status = status.clone();
            }
            session.ending.get_or_insert_with(|| ending.clone());
            Ok(session)
        };
        session = sessions(call).update(&id, end).await?;
    }
    Ok(Flow::Done(session.ending.ok_or_else(not_found)?.session_status(session.status)))
}

async fn force(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let (id, status) =
        (text(params, "session_id")?, SiSessionStatus::from(text(params, "status")?));
    match status {
        SiSessionStatus::Complete => {}
        SiSessionStatus::Terminated => drop(text(params, "termination_reason")?),
        _ => {
            return Err(Refusal::invalid_params(
                "`params.status` must be `complete` or `terminated`",
            ));
        }
    }
    let before = sessions(call).get(id).await?.ok_or_else(|| Refusal::not_found("session"))?;
    let now =
        advance(call, id, Session { status: status.clone(), ending: None, forced: true }).await?;
    if now.status != status {
        return Err(Refusal::invalid_transition(now.status.as_str(), status.as_str()));
    }
    Ok(json!({ "previous_state": before.status, "current_state": status }))
}
