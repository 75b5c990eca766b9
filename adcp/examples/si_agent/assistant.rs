//! The assistant platform's records, and what they are in AdCP. Replace this with your own platform's.

use adcp::types::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Deserialize)]
pub struct Offer {
    offering_id: String,
    name: String,
    summary: String,
    tagline: String,
    price_hint: String,
    hero_image_url: Url,
    landing_page_url: Url,
    available: bool,
    products: Vec<Item>,
    total_matching: i64,
    /// Names this showing of the offer, so that a conversation can refer to "the second one".
    offering_query_id: String,
    offering_query_ttl_seconds: i64,
}

#[derive(Deserialize)]
struct Item {
    sku: String,
    name: String,
    display_price: String,
    list_price: Option<String>,
    thumbnail_url: Url,
    pdp_url: Url,
    inventory_status: String,
}

impl Offer {
    pub fn answer(self) -> SiGetOfferingResponse {
        let offering = SiGetOfferingOffering::new()
            .offering_id(self.offering_id)
            .title(self.name)
            .summary(self.summary)
            .tagline(self.tagline)
            .price_hint(self.price_hint)
            .image_url(self.hero_image_url)
            .landing_url(self.landing_page_url);
        let products = self.products.into_iter().map(|item| {
            let mut product = SiGetOfferingMatchingProduct::new(item.sku, item.name)
                .price(item.display_price)
                .image_url(item.thumbnail_url)
                .url(item.pdp_url)
                .availability_summary(item.inventory_status);
            product.original_price = item.list_price;
            product
        });
        SiGetOfferingResponse::new(self.available)
            .offering(offering)
            .matching_products(products)
            .total_matching(self.total_matching)
            .offering_token(self.offering_query_id)
            .ttl_seconds(self.offering_query_ttl_seconds)
            .checked_at(DateTime::now())
    }
}

#[derive(Serialize)]
pub struct Opening<'a> {
    pub intent: String,
    pub identity: SiIdentity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offering_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offering_query_id: Option<String>,
    pub client_request_id: Option<&'a str>,
}

#[derive(Deserialize)]
pub struct Conversation {
    pub conversation_id: String,
    pub session_ttl_seconds: i64,
    pub turns: Vec<Turn>,
    pub close: Option<Close>,
}

#[derive(Deserialize)]
pub struct Close {
    /// The platform's members are those of AdCP.
    pub transaction_handoff: Option<Box<SiTerminateSessionAcpHandoff>>,
}

#[derive(Deserialize)]
pub struct Turn {
    pub assistant_message: String,
    components: Vec<Component>,
    close_recommended: Option<Advice>,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Component {
    ProductCard(Item),
    ActionButton {
        label: String,
        action: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Advice {
    TxnReady {
        payload: Value,
    },
    #[serde(other)]
    Done,
}

impl Turn {
    pub fn elements(&self) -> impl Iterator<Item = SiUiElement> {
        self.components.iter().filter_map(|component| match component {
            Component::ProductCard(item) => {
                Some(SiUiElement::new(SiUiElementType::ProductCard).data(json!({
                    "title": item.name,
                    "subtitle": item.inventory_status,
                    "price": item.display_price,
                    "image_url": item.thumbnail_url,
                })))
            }
            Component::ActionButton { label, action } => Some(
                SiUiElement::new(SiUiElementType::ActionButton)
                    .data(json!({ "label": label, "action": action })),
            ),
            Component::Other => None,
        })
    }

    /// What the host should do next, if the assistant thinks that the conversation is over.
    pub fn handoff(&self) -> Option<SiSendMessageHandoff> {
        Some(match self.close_recommended.as_ref()? {
            Advice::TxnReady { payload } => {
                let mut intent = SiSendMessageHandoffIntent::new().action("purchase");
                intent.product = payload.get("product").cloned();
                SiSendMessageHandoff::new()
                    .type_(SiSendMessageHandoffType::Transaction)
                    .intent(intent)
            }
            Advice::Done => SiSendMessageHandoff::new().type_(SiSendMessageHandoffType::Complete),
        })
    }
}

pub fn close_reason(reason: &SiTerminateSessionRequestReason) -> &'static str {
    use SiTerminateSessionRequestReason as Reason;
    match reason {
        Reason::HandoffTransaction => "txn_ready",
        Reason::HandoffComplete => "done",
        Reason::UserExit => "user_left",
        Reason::SessionTimeout => "idle_timeout",
        _ => "host_closed",
    }
}
