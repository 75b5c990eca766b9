//! `si_terminate_session`. It has no idempotency key: a repeat gets the first response.

use super::records;
use crate::Result;
use crate::server::Call;
use crate::types::tools::SiTerminateSession;
use crate::types::{SiTerminateSessionRequest, SiTerminateSessionResponse};

pub(super) async fn serve(
    request: SiTerminateSessionRequest,
    call: Call<'_>,
) -> Result<SiTerminateSessionResponse> {
    if let Some(first) = records::find(call, &request.session_id).await?.termination() {
        return Ok(first);
    }
    let ending = call.adapter::<SiTerminateSession>(request.clone()).await?.done()?;
    if !ending.terminated {
        return Ok(ending);
    }
    let cause = request.termination_context.and_then(|context| context.cause);
    let ended = records::update(call, &request.session_id, |session| {
        session.end(&request.reason, &ending);
        session.cause = session.cause.take().or_else(|| cause.clone());
    });
    ended.await?.termination().ok_or_else(records::not_found)
}
