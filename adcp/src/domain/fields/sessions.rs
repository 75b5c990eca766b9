//! The classes of the fields of the Sponsored Intelligence tools.

pub(super) const TOOLS: super::Tools =
    tools![SiGetOffering, SiInitiateSession, SiSendMessage, SiTerminateSession];

classes! {
    SiGetOfferingRequest {
        Hint: intent;
        Basic: include_products = false, product_limit;
    }
    SiInitiateSessionRequest {
        Sdk: supported_capabilities;
        Record: media_buy_id, placement, sponsored_context_receipt;
        Basic: offering_id, offering_token;
    }
    SiSendMessageRequest {
        Record: sponsored_context_receipt;
        Basic: message, action_response;
    }
    SiTerminateSessionRequest {
        Basic: termination_context(SiTerminateSessionRequestTerminationContext);
    }
    SiTerminateSessionRequestTerminationContext {
        Record: cause;
        Basic: summary, transaction_intent;
    }
}
