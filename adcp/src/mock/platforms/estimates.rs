//! The social platform's planning figures. The same question always gets the same answer.

use serde_json::{Value, json};

use super::dice::Dice;
use super::{FORECAST_TIME, flight_seed, targeting_seed};
use crate::mock::answer::{Outcome, ensure, ok};
use crate::mock::call::Call;
use crate::mock::js::{self, Members, cents};
use crate::mock::required::{need_filled, need_number, need_text};

/// Conversions credited for each one that follows a click.
const ATTRIBUTION: f64 = 8.0;
/// The share of impressions that count as a video view.
const VIEW_RATE: f64 = 0.35;

fn span(mid: f64, low: f64, high: f64) -> Value {
    json!({ "min": (mid * low).floor(), "max": (mid * high).floor() })
}

/// The audience, price and response that a campaign would meet.
struct Market {
    reachable: f64,
    cpm: f64,
    click_rate: f64,
    conversion_rate: f64,
}

impl Market {
    /// Varies the goal's typical figures by the dice.
    fn new(goal: &Value, mut dice: Dice) -> Market {
        Market {
            reachable: (5e5 + dice.roll(50_000_000)) * dice.factor(0.55, 4000),
            cpm: cents(goal.amount("cpm") * dice.factor(0.88, 2400)),
            click_rate: goal.amount("click_rate") * dice.factor(0.85, 3000),
            conversion_rate: goal.amount("conversion_rate") * dice.factor(0.85, 3000),
        }
    }

    fn impressions(&self, budget: f64) -> f64 {
        budget / self.cpm * 1e3
    }

    /// Reach saturates: each impression is likelier than the last to find someone already reached.
    fn reach(&self, budget: f64) -> Value {
        let share = 1.0 - (-self.impressions(budget) / self.reachable).exp();
        span((self.reachable * share).floor(), 0.78, 1.18)
    }

    /// The daily budget that buys `target` of an outcome.
    fn cost(&self, outcome: &str, target: f64) -> f64 {
        let impressions = match outcome {
            "reach" => {
                -self.reachable * (1.0 - target.min(self.reachable * 0.99) / self.reachable).ln()
            }
            "views" => target / VIEW_RATE,
            "clicks" => target / self.click_rate,
            _ => target / (self.click_rate * self.conversion_rate * ATTRIBUTION).max(1e-4),
        };
        impressions / 1e3 * self.cpm
    }

    fn curve(&self, budget: f64) -> [Value; 5] {
        [0.5, 1.0, 1.5, 2.5, 4.0].map(|multiple| {
            let budget = js::round(budget * multiple);
            let conversions =
                self.impressions(budget) * self.click_rate * self.conversion_rate * ATTRIBUTION;
            json!({
                "daily_budget": budget,
                "estimated_daily_reach": self.reach(budget),
                "estimated_daily_conversions": span(conversions, 0.78, 1.22),
            })
        })
    }
}

/// What a daily `budget` delivers, or else what a `target_outcome` costs.
pub(super) fn delivery(call: &mut Call) -> Outcome {
    let body = call.body()?;
    let name = need_text(&body, "optimization_goal")?;
    let amounts: Vec<_> =
        ["budget", "target_outcome"].iter().filter_map(|key| body.get(key)).collect();
    let usable = !amounts.is_empty() && amounts.iter().all(|amount| amount.as_f64() > Some(0.0));
    ensure(usable, "Send budget or target_outcome, as a number above zero.")?;

    let listed = call.fixture.list("goals").iter().find(|goal| goal.texts("names").contains(&name));
    let goal = listed.unwrap_or(&call.fixture["other_goal"]);
    let seed = format!(
        r#"{{"advertiserId":{},"flight":{},"goal":{},"targeting":{}}}"#,
        call.tenant["advertiser_id"],
        flight_seed(&body["flight_dates"]),
        body["optimization_goal"],
        targeting_seed(&body["targeting"]),
    );
    let market = Market::new(goal, Dice::new(&seed));
    let (least, outcome, cpm) = (goal.amount("least_budget"), goal.word("outcome"), market.cpm);
    let cost =
        body.get("budget").is_none().then(|| market.cost(outcome, body.amount("target_outcome")));
    let budget = cost.map_or(body.amount("budget"), |cost| cost.max(least));
    let impressions = market.impressions(budget).floor();
    let clicks = (impressions * market.click_rate).floor();
    let conversions = (clicks * market.conversion_rate * ATTRIBUTION).floor();
    let unit = if outcome == "clicks" { "clicks" } else { "conversions" };
    ok(js::defined(json!({
        "optimization_goal": name,
        "currency": call.tenant["currency"],
        "forecast_range_unit": cost.map_or("spend", |_| unit),
        "estimated_daily_reach": market.reach(budget),
        "estimated_daily_impressions": span(impressions, 0.78, 1.18),
        "estimated_daily_clicks": span(clicks, 0.78, 1.22),
        "estimated_daily_conversions": span(conversions, 0.75, 1.25),
        "estimated_cpm": { "min": cents(cpm * 0.7), "median": cpm, "max": cents(cpm * 1.45) },
        "bid_recommendation": { "low": cents(cpm * 0.75), "median": cpm, "high": cents(cpm * 1.35) },
        "daily_budget_recommendation": { "min": (budget * 0.5).floor().max(least), "max": (budget * 2.0).ceil() },
        "delivery_curve": market.curve(budget),
        "required_budget": cost.map(|_| json!({ "min": (budget * 0.85).floor(), "max": (budget * 1.2).ceil() })),
        "min_budget_warning": cost.filter(|cost| *cost > 0.0 && *cost < least).map(|cost| {
            let reason = format!("The target costs {cost:.2} a day, but this goal needs {least} to learn.");
            json!({ "floor": least, "reason": reason })
        }),
        "generated_at": FORECAST_TIME,
    })))
}

/// How many people the `targeting` describes.
pub(super) fn reach(call: &mut Call) -> Outcome {
    let targeting = &call.body()?["targeting"];
    ensure(targeting.is_object(), "Send targeting as an object.")?;
    let seed = json!({ "adv": call.tenant_id(), "kind": "audience_reach", "t": targeting_seed(targeting) });
    let mut dice = Dice::new(&js::sorted(&seed));
    let people = 5e4 + dice.roll(80_000_000);
    let quality = match people {
        ..1e6 => "narrow",
        ..1e7 => "specific",
        _ => "broad",
    };
    ok(json!({
        "estimated_audience_size": span(people, 0.8, 1.2),
        "matchable_size_at_platform": span((people * dice.factor(0.55, 3500)).floor(), 0.8, 1.2),
        "reach_quality": quality,
        "generated_at": FORECAST_TIME,
    }))
}

/// How many people in a country resemble an audience.
pub(super) fn lookalike(call: &mut Call) -> Outcome {
    let body = call.body()?;
    let members = call.record("audience", call.id)?.shown.amount("member_count");
    let percent = need_number(&body, "similarity_pct")?;
    ensure((1.0..=10.0).contains(&percent), "Send similarity_pct from 1 to 10.")?;
    let country = need_filled(&body, "country")?;
    let seed =
        json!({ "adv": call.tenant_id(), "aud": call.id, "country": country, "pct": percent });
    let (mut dice, country) = (Dice::new(&js::sorted(&seed)), country.to_uppercase());
    let users =
        call.fixture["users"].number(&country).unwrap_or(call.fixture.amount("users_elsewhere"));
    let ceiling = (users * (percent / 100.0)).floor() * 0.6;
    let similar = (members.max(1e3) * (8.0 + percent * 8.0)).floor().min(ceiling);
    ok(json!({
        "seed_audience_id": call.id,
        "similarity_pct": percent,
        "country": country,
        "estimated_size": span((similar * dice.factor(0.85, 3000)).floor(), 0.85, 1.15),
        "activation_eta_hours": 4.0 + dice.roll(21),
        "generated_at": FORECAST_TIME,
    }))
}
