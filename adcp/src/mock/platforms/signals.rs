//! `signal-marketplace`: audience cohorts, priced for each operator and activated at destinations.

use serde_json::{Value, json};

use crate::mock::answer::{Outcome, error, ok};
use crate::mock::call::{Call, Hidden, Receipt};
use crate::mock::js::{self, Members};
use crate::mock::required::need_texts;
use crate::mock::route::{Dialect, NamedBy, Platform, Tenancy};
use crate::mock::state::new_id;

pub(in crate::mock) static PLATFORM: Platform = Platform {
    name: "signal-marketplace",
    fixture: include_str!("../fixtures/signal-marketplace.json"),
    tenancy: Tenancy {
        kind: "operator",
        id: "operator_id",
        domain: "adcp_operator",
        named_by: NamedBy::Header("X-Operator-Id"),
    },
    dialect: Dialect::TRACED,
    counted: &["activation"],
    folders: &[],
    open: &[],
    routes: &[
        ("GET /v2/cohorts", cohorts),
        ("GET /v2/cohorts/{id}", |call| ok(priced(call, call.visible("cohort", call.id, HIDDEN)?))),
        ("GET /v2/destinations", |call| ok(json!({ "destinations": call.catalog("destination") }))),
        ("POST /v2/activations", |call| call.once(activate)),
        ("GET /v2/activations/{id}", poll_activation),
    ],
};

const HIDDEN: Hidden = Hidden(403, "not_visible");
const DEFAULT_DAYS: f64 = 90.0;

/// A cohort at this operator's prices.
fn priced(call: &Call, cohort: &Value) -> Value {
    let mut cohort = cohort.clone();
    if let Some(own) = call.tenant["rate_card"].get(cohort.word("cohort_id")) {
        cohort["pricing"] = own.clone();
    }
    cohort
}

fn cohorts(call: &mut Call) -> Outcome {
    let wanted = call.filter(&["category", "data_provider_domain"]);
    let search = call.query("q").unwrap_or_default().to_lowercase();
    let mentions = |cohort: &Value| {
        ["name", "description"].iter().any(|key| cohort.word(key).to_lowercase().contains(&search))
    };
    let found =
        call.catalog("cohort").into_iter().filter(|cohort| wanted(cohort) && mentions(cohort));
    ok(json!({ "cohorts": found.map(|cohort| priced(call, cohort)).collect::<Value>() }))
}

/// An agent has the cohort at once. Any other destination takes two polls.
fn activate(call: &mut Call, body: &Value) -> Outcome {
    let terms = ["cohort_id", "destination_id", "pricing_id"];
    need_texts(body, &terms)?;
    let mut activation = body.pick(&terms);
    let receipt = Receipt::new("activation", body, &activation);
    if let Some(repeat) = call.repeat(&receipt) {
        return repeat;
    }
    let cohort = priced(call, call.visible("cohort", body.word("cohort_id"), HIDDEN)?);
    let destination = call.visible("destination", body.word("destination_id"), HIDDEN)?;
    if !cohort.list("pricing").iter().any(|tier| tier["pricing_id"] == body["pricing_id"]) {
        return Err(error(
            400,
            "invalid_pricing",
            "This operator has no such pricing_id for the cohort.",
        ));
    }
    let (now, days) = (js::now(), body.number("duration_days").unwrap_or(DEFAULT_DAYS));
    let expiry = js::iso((now as f64 + days * js::DAY as f64) as i64);
    let expiry =
        expiry.ok_or_else(|| error(500, "internal_error", "duration_days is out of range."))?;
    activation["activation_id"] = new_id("act", 16).into();
    activation["status"] = "pending".into();
    activation["created_at"] = js::iso(now).into();
    activation["updated_at"] = js::iso(now).into();
    activation["expires_at"] = expiry.into();
    if destination["platform_type"] == "agent" {
        activation["status"] = "active".into();
        activation["agent_activation_key"] = json!({ "agent_segment": cohort["data_provider_id"] });
        activation["match_rate"] = destination["expected_match_rate"].clone();
        activation["member_count_matched"] = cohort["member_count"].clone();
    }
    Ok(call.insert(receipt, activation))
}

/// Each poll moves an activation on: `pending`, `in_progress`, `active`.
fn poll_activation(call: &mut Call) -> Outcome {
    let id = call.id;
    let before = call.owned("activation", id, HIDDEN)?.shown.clone();
    let members = call.visible("cohort", before.word("cohort_id"), HIDDEN)?.amount("member_count");
    let destination = call.visible("destination", before.word("destination_id"), HIDDEN)?;
    let activation = call.record("activation", id)?;
    match before.word("status") {
        "pending" => activation.update("status", "in_progress"),
        "in_progress" => {
            let rate = destination.amount("expected_match_rate");
            activation.update("status", "active");
            activation.update("match_rate", rate);
            activation.update("member_count_matched", (members * rate).floor());
            activation.update("platform_segment_id", id.replacen("act", "seg", 1));
        }
        _ => {}
    }
    ok(activation.shown.clone())
}
