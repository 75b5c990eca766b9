//! `si_send_message`.

use super::records;
use crate::domain::sessions::capabilities;
use crate::server::Call;
use crate::server::service::Service;
use crate::types::tools::SiSendMessage;
use crate::types::{ErrorCode, SiSendMessageRequest, SiSendMessageResponse, SiSessionStatus};
use crate::{Error, Result};

pub(super) struct Turn;

impl Service for Turn {
    type Tool = SiSendMessage;
    type Prepared = ();
    type Outcome = SiSendMessageResponse;

    async fn prepare(request: &mut SiSendMessageRequest, call: Call<'_>) -> Result<()> {
        if records::find(call, &request.session_id).await?.is_over() {
            return Err(Error::new(ErrorCode::SessionTerminated, "this session has ended")
                .at(pointer!(SiSendMessageRequest.session_id)));
        }
        Ok(())
    }

    async fn finish(
        (): (),
        mut reply: SiSendMessageResponse,
        call: Call<'_>,
    ) -> Result<SiSendMessageResponse> {
        if reply.session_status == SiSessionStatus::PendingHandoff && reply.handoff.is_none() {
            return Err(Error::config("si_send_message answered pending_handoff with no handoff"));
        }
        let request = call.request::<SiSendMessage>()?;
        let id = &request.session_id;
        let session = records::update(call, id, |own| own.follow(&reply.session_status)).await?;
        if let Some(message) = &mut reply.response {
            capabilities::keep_shown(&mut message.ui_elements, session.components.as_deref());
        }
        let receipt = request.sponsored_context_receipt.as_deref();
        records::keep_receipt(call, (id, &request.idempotency_key), receipt)?;
        Ok(reply)
    }

    /// The message was delivered, even if the session has ended since.
    async fn recover(_: Call<'_>) -> Result<()> {
        Ok(())
    }
}
