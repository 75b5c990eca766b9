//! A Sponsored Intelligence agent: it lets an AI host hand a user over to a brand's own assistant.
//!
//! The SDK keeps each session's state and owner, and withholds what the user did not agree to share.
//!
//! ```sh
//! adcp mock-server sponsored-intelligence &
//! cargo run --example si_agent -- --config adcp/examples/si_agent.toml
//! ```

mod assistant;

use std::collections::HashMap;

use adcp::prelude::*;
use serde::Deserialize;
use serde_json::json;

use assistant::{Conversation, Offer, Turn};

struct BrandAgent {
    directory: Directory,
    sponsors: HashMap<String, Sponsor>,
}

/// Who pays for a brand's conversations, from `[adapter.BRAND]` in the configuration.
#[derive(Deserialize)]
struct Sponsor {
    domain: String,
    name: String,
}

#[adcp::platform]
impl Platform for BrandAgent {
    /// The assistant platform's id of the brand.
    type Account = String;

    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let found = self.directory.find(who, key)?;
        Ok(Account::new(found.account_id, found.mode, found.tenant))
    }

    /// Each write carries the request's key, by which the upstream spots a repeat, so a lost one can be sent again.
    async fn reconcile(&self, _: &HeldClaim<'_>, _: &Ctx<Self>) -> Result<Settlement> {
        Ok(Settlement::repeatable())
    }
}

#[adcp::platform]
impl SponsoredIntelligence for BrandAgent {
    async fn si_get_offering(
        &self,
        req: SiGetOfferingRequest,
        cx: &Ctx<Self>,
    ) -> Reply<SiGetOffering> {
        let offer: Offer = cx
            .upstream()
            .get(path(cx, &["offerings", &req.offering_id]))
            .query("include_products", req.include_products.unwrap_or(false))
            .query("product_limit", req.product_limit.unwrap_or(5))
            .await?;
        let mut answer = offer.answer();
        answer.sponsored_context = self.sponsorship(cx);
        done(answer)
    }

    async fn si_initiate_session(
        &self,
        req: SiInitiateSessionRequest,
        cx: &Ctx<Self>,
    ) -> Reply<SiInitiateSession> {
        let mut opening = assistant::Opening {
            intent: req.intent,
            identity: req.identity,
            offering_id: req.offering_id,
            offering_query_id: req.offering_token,
            client_request_id: cx.idempotency_key(),
        };
        let open = |opening: &assistant::Opening<'_>| {
            cx.upstream().post(path(cx, &["conversations"]), opening)
        };
        let (conversation, warning): (Conversation, _) = match open(&opening).await {
            // An offer that has lapsed is no reason to turn the user away.
            Err(error) if error.upstream_status() == Some(404) => {
                (opening.offering_id, opening.offering_query_id) = (None, None);
                let lapsed = Error::new(
                    ErrorCode::ReferenceNotFound,
                    "the session is open, but without this offering",
                );
                (open(&opening).await?, Some(vec![lapsed.at("/offering_id").into()]))
            }
            opened => (opened?, None),
        };
        let mut answer =
            SiInitiateSessionResponse::new(conversation.conversation_id, SiSessionStatus::Active)
                .session_ttl_seconds(conversation.session_ttl_seconds);
        if let Some(greeting) = conversation.turns.first() {
            answer = answer.response(
                SiOpeningMessage::new()
                    .message(&greeting.assistant_message)
                    .ui_elements(greeting.elements()),
            );
        }
        (answer.errors, answer.sponsored_context) = (warning, self.sponsorship(cx));
        done(answer)
    }

    async fn si_send_message(
        &self,
        req: SiSendMessageRequest,
        cx: &Ctx<Self>,
    ) -> Reply<SiSendMessage> {
        let said = json!({
            "message": req.message,
            "action_response": req.action_response,
            "client_request_id": cx.idempotency_key(),
        });
        let sent =
            cx.upstream().post(path(cx, &["conversations", &req.session_id, "turns"]), &said);
        let turn: Turn = sent.await.map_err(|error| match error.upstream_status() {
            Some(404) => Error::new(ErrorCode::SessionNotFound, "this session has expired"),
            Some(409) => {
                Error::new(ErrorCode::SessionTerminated, "the brand has ended this session")
            }
            _ => error,
        })?;
        let handoff = turn.handoff();
        let status = if handoff.is_some() {
            SiSessionStatus::PendingHandoff
        } else {
            SiSessionStatus::Active
        };
        let mut answer = SiSendMessageResponse::new(req.session_id, status).response(
            SiAgentMessage::new().message(&turn.assistant_message).ui_elements(turn.elements()),
        );
        (answer.handoff, answer.sponsored_context) = (handoff.map(Box::new), self.sponsorship(cx));
        done(answer)
    }

    /// The platform makes its checkout from the conversation, and cannot be told what to put in it.
    #[refuses(termination_context(transaction_intent))]
    async fn si_terminate_session(
        &self,
        req: SiTerminateSessionRequest,
        cx: &Ctx<Self>,
    ) -> Reply<SiTerminateSession> {
        let ending = json!({
            "reason": assistant::close_reason(&req.reason),
            "summary": req.termination_context.and_then(|context| context.summary),
        });
        let closed: Conversation = cx
            .upstream()
            .post(path(cx, &["conversations", &req.session_id, "close"]), &ending)
            .await?;
        let mut answer = SiTerminateSessionResponse::new(req.session_id, true);
        answer.acp_handoff = closed.close.and_then(|close| close.transaction_handoff);
        done(answer)
    }
}

impl BrandAgent {
    /// Tells the host who paid for these words, and that it must show them as they are, with a label.
    fn sponsorship(&self, cx: &Ctx<Self>) -> Option<Box<SiSponsoredContext>> {
        let sponsor = self.sponsors.get(cx.account().as_str())?;
        let payer = SiSponsoredContextPayingPrincipal::new(BrandRef::new(&sponsor.domain))
            .display_name(&sponsor.name);
        let label = SiSponsoredContextDisclosureObligation::new(true)
            .label_text(format!("Sponsored by {}", sponsor.name));
        let context = SiSponsoredContext::new(payer, SiContextUse::PresentationOnly, label)
            .declared_by(SiSponsoredContextDeclaredBy::new(
                SiSponsoredContextDeclaredByRole::BrandAgent,
            ))
            .declared_at(DateTime::now());
        Some(Box::new(context))
    }
}

fn path<'a>(cx: &'a Ctx<BrandAgent>, rest: &[&'a str]) -> Vec<&'a str> {
    [&["v1", "brands", cx.account().as_str()], rest].concat()
}

#[tokio::main]
async fn main() -> Result<()> {
    use GetAdcpCapabilitiesSponsoredIntelligenceEndpointTransportType as Transport;
    use SiCapabilitiesComponentsStandardItem as Component;

    let config = Config::from_args()?;
    let agent = BrandAgent { directory: config.directory(), sponsors: config.adapter()? };
    Server::new(agent, config.api_keys())
        .claim(adcp::platform::specialisms::SponsoredIntelligence)
        .capabilities(json!({ "sponsored_intelligence": {
            "endpoint": { "transports": [{ "type": Transport::Mcp, "url": format!("{}/mcp", config.public_url()) }] },
            "capabilities": {
                "modalities": { "conversational": true },
                "components": { "standard": [Component::ProductCard, Component::ActionButton] },
                "commerce": { "acp_checkout": true },
            },
        }}))
        .configure(&config)
        .serve(config.listen())
        .await
}
