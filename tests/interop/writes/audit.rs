//! Compares what a campaign was told, and what it is now shown, with the ad server's books.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use serde_json::{Value, json};

use crate::campaign::{Buyers, Campaign, Told, Wish, booked};
use crate::support::*;

/// The values that something may have: the last that the buyer was told of, or any later one that it heard nothing of.
fn allowed<T>(campaign: &Campaign, first: T, pick: impl Fn(&Wish) -> Option<T>) -> Vec<T> {
    let mut allowed = vec![first];
    for (value, told) in campaign.log.iter().filter_map(|(wish, told)| Some((pick(wish)?, told))) {
        match told {
            Told::Done(_) => allowed = vec![value],
            Told::Nothing => allowed.push(value),
            Told::Refused(_) => {}
        }
    }
    allowed
}

#[derive(Default)]
struct Faults(Vec<String>);

impl Faults {
    fn equal<T: PartialEq + Debug>(&mut self, what: &str, is: T, wanted: T) {
        self.among(what, is, vec![wanted]);
    }

    fn among<T: PartialEq + Debug>(&mut self, what: &str, is: T, allowed: Vec<T>) {
        if !allowed.contains(&is) {
            self.0.push(format!("{what}: {is:?}, and not one of {allowed:?}"));
        }
    }
}

pub async fn faults(campaign: &Campaign, ads: &AdServer, buyers: &Buyers) -> Vec<String> {
    let (mut faults, account) = (Faults::default(), &campaign.account);
    let is_own = |advertiser: &String| account["account_id"] == **advertiser;
    let mut orders = ads
        .books
        .lock()
        .orders
        .iter()
        .filter(|own| is_own(&own.advertiser))
        .cloned()
        .collect::<Vec<_>>();
    orders.retain(|own| own.status != "archived");
    let versions = ads
        .books
        .lock()
        .versions
        .iter()
        .filter(|own| is_own(&own.advertiser))
        .cloned()
        .collect::<Vec<_>>();
    let newest: BTreeMap<_, _> =
        versions.iter().map(|own| (own.name.as_str(), own.url.clone())).collect();

    let distinct = BTreeSet::from_iter(versions.iter().map(|own| &own.url));
    faults.equal("creative versions", versions.len(), distinct.len());
    for name in ["hero", "second"] {
        let synced = |wish: &Wish| match wish {
            Wish::Version(id, version) if *id == name => Some(Some(url_of(id, *version))),
            _ => None,
        };
        faults.among(
            "the newest version",
            newest.get(name).cloned(),
            allowed(campaign, None, synced),
        );
    }
    let library = buyers.read("list_creatives", json!({ "account": account })).await;
    let rows = library["creatives"].as_array().unwrap().iter();
    let shown = rows.map(|row| {
        (text(&row["creative_id"]), text(&row["assets"]["image_main"]["url"]).to_owned())
    });
    faults.equal("the library", &shown.collect(), &newest);

    for (wish, told) in &campaign.log {
        let Wish::Buy(name) = wish else { continue };
        let made: Vec<_> =
            orders.iter().filter(|own| own.name == *name).map(|own| own.id).collect();
        match told {
            Told::Nothing => {
                faults.among("the orders of an abandoned request", made.len(), vec![0, 1])
            }
            told => {
                faults.equal("the orders of a request", made, Vec::from_iter(booked(told.clone())))
            }
        }
    }
    for order in &orders {
        let ask = json!({ "account": account, "media_buy_ids": [format!("buy-{}", order.id)] });
        let shown = &buyers.read("get_media_buys", ask).await["media_buys"][0];
        audit_order(&mut faults, campaign, order, shown);
        // A cancellation leaves an interrupted change as it is.
        if order.status != "canceled" {
            audit_lines(&mut faults, campaign, (order, shown), ads, &newest);
        }
    }
    let log =
        campaign.log.iter().map(|(wish, told)| format!("{wish:?} {:.40}", format!("{told:?}")));
    let log = log.collect::<Vec<_>>().join(", ");
    faults
        .0
        .into_iter()
        .map(|fault| format!("{}: {fault}, after {log}", account["account_id"]))
        .collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn audit_order(faults: &mut Faults, campaign: &Campaign, order: &Order, shown: &Value) {
    faults.equal("an order", format!("{} line items", order.lines.len()), "2 line items".into());
    let asked = |wish: &Wish| match wish {
        Wish::Status(id, status) if *id == order.id => Some(*status),
        _ => None,
    };
    // A cancellation that the buyer heard nothing of may be made after a later pause.
    let mut statuses = allowed(campaign, "active", asked);
    let unheard = (Wish::Status(order.id, "canceled"), Told::Nothing);
    statuses.extend(campaign.log.contains(&unheard).then_some("canceled"));
    faults.among("the status", &*order.status, statuses);
    faults.equal("the status shown", text(&shown["status"]), &order.status);
    for (index, line) in order.lines.iter().enumerate() {
        let package = &shown["packages"][index];
        faults.equal("the budget shown", package["budget"].as_f64(), Some(line.budget));
        faults.equal("the price that the SDK entered", text(&package["pricing_option_id"]), "cpm");
    }
}

fn audit_lines(
    faults: &mut Faults,
    campaign: &Campaign,
    (order, shown): (&Order, &Value),
    ads: &AdServer,
    newest: &BTreeMap<&str, String>,
) {
    let asked = |wish: &Wish| match wish {
        Wish::Budget(id, budget) if *id == order.id => Some(vec![f64::from(*budget); 2]),
        _ => None,
    };
    let budgets = order.lines.iter().map(|line| line.budget).collect();
    faults.among("the budgets", budgets, allowed(campaign, vec![4000.0; 2], asked));

    for (index, line) in order.lines.iter().enumerate() {
        let assigns =
            |wish: &Wish| (index == 0 && *wish == Wish::Assignment(order.id)).then_some(true);
        let lineup = |has_second: bool| {
            let names = [
                order.name.starts_with("create").then_some("hero"),
                has_second.then_some("second"),
            ];
            names
                .into_iter()
                .flatten()
                .filter_map(|name| newest.get(name).cloned())
                .collect::<Vec<_>>()
        };
        let mut running = ads.running(line);
        running.sort();
        faults.among(
            "the creatives that run",
            running.clone(),
            allowed(campaign, false, assigns).into_iter().map(lineup).collect(),
        );

        let assigned =
            shown["packages"][index]["creative_assignments"].as_array().into_iter().flatten();
        let mut assigned: Vec<_> =
            assigned.filter_map(|own| newest.get(text(&own["creative_id"])).cloned()).collect();
        assigned.sort();
        faults.equal("the creatives shown", assigned, running);
    }
}
