//! `sponsored-intelligence`: a brand's agent, which talks about an offering and hands off to checkout.

use std::sync::LazyLock;

use regex::RegexSet;
use serde_json::{Value, json};

use crate::mock::answer::{Answer, Outcome, ensure, error};
use crate::mock::call::{Call, Hidden, Receipt};
use crate::mock::js::{self, Members};
use crate::mock::required::{need_choice, need_filled, need_text};
use crate::mock::route::{Dialect, NamedBy, Platform, Tenancy};
use crate::mock::state::new_id;

pub(in crate::mock) static PLATFORM: Platform = Platform {
    name: "sponsored-intelligence",
    fixture: include_str!("../fixtures/sponsored-intelligence.json"),
    tenancy: Tenancy {
        kind: "brand",
        id: "brand_id",
        domain: "adcp_brand",
        named_by: NamedBy::Path("/v1/brands/"),
    },
    dialect: Dialect::TRACED,
    counted: &["conversation", "offering_query"],
    folders: &[],
    open: &[],
    routes: &[
        ("GET /v1/brands/{brand}/offerings/{id}", offering),
        ("POST /v1/brands/{brand}/conversations", |call| call.once(start)),
        ("GET /v1/brands/{brand}/conversations/{id}", |call| call.show("conversation")),
        ("POST /v1/brands/{brand}/conversations/{id}/turns", |call| {
            call.record("conversation", call.id)?;
            call.once(take_turn)
        }),
        ("POST /v1/brands/{brand}/conversations/{id}/close", close),
    ],
};

const HIDDEN: Hidden = Hidden(404, "not_in_brand");
const CLOSE_REASONS: &[&str] = &["txn_ready", "done", "user_left", "idle_timeout", "host_closed"];
const QUERY_SECONDS: i64 = 900;
const CHECKOUT_SECONDS: i64 = 3600;

/// Shows an offering, and remembers which products were shown, for the conversation that follows.
fn offering(call: &mut Call) -> Outcome {
    let offering = call.visible("offering", call.id, HIDDEN)?;
    let all = offering.list("products");
    let limit = match call.query("product_limit") {
        _ if call.query("include_products").as_deref() != Some("true") => 0,
        Some(limit) => js::number(&limit).unwrap_or_default() as usize,
        None => all.len(),
    };
    let (shown, id) = (&all[..limit.min(all.len())], new_id("oqt", 16));
    let query = json!({ "offering_query_id": id, "offering_id": call.id, "products": shown });
    call.store("offering_query", query);
    Ok(Answer::new(200, offering.clone())
        .with("available", true)
        .with("products", shown)
        .with("total_matching", all.len())
        .with("offering_query_id", id)
        .with("offering_query_expires_at", js::stamp(QUERY_SECONDS * 1000))
        .with("offering_query_ttl_seconds", QUERY_SECONDS)
        .with("privacy_policy", call.tenant["privacy_policy"].clone()))
}

/// What a new conversation is about: an earlier query, a whole offering, or nothing.
fn subject(call: &mut Call, body: &Value) -> Outcome<Value> {
    for key in
        ["offering_id", "offering_query_id"].into_iter().filter(|key| body.get(key).is_some())
    {
        need_text(body, key)?;
    }
    if let Some(id) = body.filled("offering_query_id") {
        let query = call.owned("offering_query", id, HIDDEN)?.shown.clone();
        if body.get("offering_id").is_some_and(|named| *named != query["offering_id"]) {
            let message = format!("That query was about {}.", query["offering_id"]);
            return Err(error(400, "offering_query_mismatch", message));
        }
        return Ok(query);
    }
    let Some(id) = body.filled("offering_id") else { return Ok(Value::Null) };
    call.entry("offering", id).cloned().ok_or_else(|| HIDDEN.answer("offering", id))
}

fn start(call: &mut Call, body: &Value) -> Outcome {
    let (intent, subject) = (need_filled(body, "intent")?, subject(call, body)?);
    let (id, now, products) = (new_id("conv", 16), js::stamp(0), subject.list("products"));
    let host =
        call.entry("offering", subject.word("offering_id")).map(|offering| offering.word("name"));
    let greeting =
        format!("Hello from {}. How can I help?", host.unwrap_or(call.tenant.word("display_name")));
    let opening = Reply { text: greeting, components: cards(products.first()), close: Value::Null };
    let conversation = json!({
        "conversation_id": id,
        "brand_id": call.tenant_id(),
        "status": "active",
        "offering_id": subject["offering_id"],
        "offering_query_id": subject["offering_query_id"],
        "shown_product_skus": products.iter().map(|product| product.word("sku")).collect::<Value>(),
        "intent": intent,
        "turns": [opening.into_turn(&id, None)],
        "close": null,
        "session_ttl_seconds": call.tenant["session_ttl_seconds"],
        "created_at": now,
        "updated_at": now,
    });
    let compared =
        json!([intent, subject["offering_id"], body["offering_query_id"], body["identity"]]);
    call.create(Receipt::new("conversation", body, &compared), conversation)
}

fn take_turn(call: &mut Call, body: &Value) -> Outcome {
    let about = call.record("conversation", call.id)?.shown.pick(&[
        "status",
        "offering_id",
        "shown_product_skus",
    ]);
    if about["status"] != "active" {
        return Err(error(409, "conversation_closed", "This conversation has ended."));
    }
    let action = &body["action_response"];
    ensure(
        body.filled("message").is_some() || action.is_object(),
        "Send a message or an action_response.",
    )?;
    // What was shown is the start of the offering's list. If nothing was, all of it is in play.
    let all = call
        .entry("offering", about.word("offering_id"))
        .map_or(&[][..], |own| own.list("products"));
    let shown = all.get(..about.list("shown_product_skus").len()).filter(|shown| !shown.is_empty());
    let turn = Reply::to(body, shown.unwrap_or(all)).into_turn(call.id, body.text("message"));

    let receipt = Receipt::new("turn", body, &json!([body.text("message"), action]));
    let answer = call.create(Receipt { within: call.id, ..receipt }, turn.clone())?;
    if answer.created {
        let conversation = call.record("conversation", call.id)?;
        js::push(&mut conversation.shown["turns"], turn);
        conversation.touch();
    }
    let lifetime = call.tenant["session_ttl_seconds"].clone();
    Ok(answer
        .status(200)
        .with("conversation_status", "active")
        .with("session_ttl_seconds", lifetime))
}

/// What the agent says, shows, and advises about ending the conversation.
struct Reply {
    text: String,
    components: Vec<Value>,
    close: Value,
}

impl Reply {
    /// Answers by keyword: to buy, to leave, or to see the second product.
    fn to(request: &Value, products: &[Value]) -> Reply {
        static KEYWORDS: LazyLock<RegexSet> = LazyLock::new(|| {
            let lists = [
                "buy|purchase|checkout|order",
                "thanks|thank you|bye|goodbye|done|that's all",
                "second|other one|next",
            ];
            RegexSet::new(lists.map(|words| format!(r"(?-u)\b({words})\b")))
                .expect("fixed patterns")
        });
        let said = KEYWORDS.matches(&request.word("message").to_lowercase());
        let (buys, leaves, browses) = (said.matched(0), said.matched(1), said.matched(2));
        let sale = |product: Option<&Value>| json!({ "type": "txn_ready", "payload": js::defined(json!({ "product": product, "action": "purchase" })) });
        let first = products.first();
        let (text, components, close) = if request["action_response"]["action"] == "checkout" {
            ("On to checkout.", Vec::new(), sale(first.or(Some(&json!({})))))
        } else if buys {
            let button =
                json!({ "kind": "action_button", "label": "Checkout", "action": "checkout" });
            ("Press the button to check out.", [vec![button], cards(first)].concat(), sale(first))
        } else if leaves {
            ("Glad to help. Come back any time.", Vec::new(), json!({ "type": "done" }))
        } else if browses && products.len() > 1 {
            ("This is the other choice.", cards(products.get(1)), Value::Null)
        } else {
            (
                first.map_or("What matters most to you?", |_| "I would start with this one."),
                cards(first),
                Value::Null,
            )
        };
        Reply { text: text.into(), components, close }
    }

    fn into_turn(self, conversation: &str, message: Option<&str>) -> Value {
        json!({
            "turn_id": new_id("turn", 12),
            "conversation_id": conversation,
            "user_message": message,
            "assistant_message": self.text,
            "components": self.components,
            "close_recommended": self.close,
            "created_at": js::stamp(0),
        })
    }
}

fn cards(product: Option<&Value>) -> Vec<Value> {
    let mut cards = Vec::from_iter(product.cloned());
    cards.iter_mut().for_each(|card| card["kind"] = "product_card".into());
    cards
}

/// Ends a conversation. A second call changes nothing.
fn close(call: &mut Call) -> Outcome {
    let about = call.record("conversation", call.id)?.shown.pick(&["status", "offering_id"]);
    let body = call.body()?;
    let reason = match body.text("reason") {
        Some(_) => need_choice(&body, "reason", CLOSE_REASONS, "invalid_close_reason")?,
        None => "host_closed",
    };
    if about["status"] == "active" {
        let handoff =
            (reason == "txn_ready").then(|| handoff(call, about.text("offering_id"), &body));
        let ending =
            json!({ "reason": reason, "closed_at": js::stamp(0), "transaction_handoff": handoff });
        let conversation = call.record("conversation", call.id)?;
        conversation.update("status", "closed");
        conversation.update("close", ending);
    }
    call.show("conversation")
}

fn handoff(call: &Call, offering: Option<&str>, request: &Value) -> Value {
    let page = match offering.and_then(|id| call.entry("offering", id)) {
        Some(offering) => offering.word("landing_page_url").to_owned(),
        None => format!("https://{}/checkout", call.tenant.word("adcp_brand")),
    };
    json!({
        "checkout_url": format!("{page}?conv={}", call.id),
        "checkout_token": new_id("acp_tok", 16),
        "expires_at": js::stamp(CHECKOUT_SECONDS * 1000),
        "payload": {
            "conversation_summary": request.filled("summary").unwrap_or("The shopper is ready to pay."),
            "applied_offers": offering.as_slice(),
        },
    })
}
