//! The tables of CPU per request.

use std::sync::Arc;

use adcp::wire::signing::{Algorithm, Signer, SigningKey};
use adcp_tests::postgres::Postgres;
use serde_json::{Value, json};

use crate::inputs::{self, Input};
use crate::load::{Figures, Load, in_turn};
use crate::servers::{Lab, Running};

const CONNECTIONS: usize = 16;
const FEW: usize = 4;
const COLUMNS: &str = "CPU µs | requests/s | p50 ms | p99 ms | peak MB |";

fn heading(first: &str, last: &str) {
    let line = format!("| {first} | {COLUMNS}{last}");
    println!("{line}\n{}|", "|---".repeat(line.matches('|').count() - 1));
}

fn cells(figures: &Figures) -> String {
    let Figures { micros, per_second, p50, p99, peak_megabytes } = figures;
    let [p50, p99] = [p50, p99].map(|time| time.as_secs_f64() * 1e3);
    format!("{micros:.0} | {per_second:.0} | {p50:.2} | {p99:.2} | {peak_megabytes:.0} |")
}

/// Each row on our seller and on the floor, and if `official`, on the two official SDKs.
pub async fn peers(lab: &Lab, official: bool) {
    let rows = [
        ("capabilities", inputs::capabilities(), 2),
        ("2 products", inputs::products(2), 2),
        ("50 products", inputs::products(50), 50),
        ("create, 1 package", inputs::buy(1), 2),
        ("create, 3 packages", inputs::buy(3), 2),
        ("replay", inputs::replay(), 2),
        ("tools/list", inputs::tools(), 2),
        ("refused request", inputs::refused(), 2),
        ("500 products", inputs::products(500), 500),
        ("create, 200 packages", inputs::buy(200), 2),
    ];
    let start_sdks = |catalogue: &str| {
        official
            .then(|| [("TypeScript", lab.typescript(catalogue)), ("Python", lab.python(catalogue))])
    };
    let sdks = start_sdks(&lab.catalogue(500, inputs::product));
    heading("request | server", " CPU against ours | CPU µs on 4 connections | against ours |");
    for (name, input, products) in rows.into_iter().filter(|row| lab.wants(row.0)) {
        // The Python SDK refuses to send an answer of over 10,000 values.
        let others = sdks.iter().flatten().filter(|(sdk, _)| *sdk != "Python" || products < 500);
        side_by_side(lab, name, &input, &lab.ours(products, None), others).await;
    }
    let name = "50 products, no two alike";
    if lab.wants(name) {
        let catalogue = lab.catalogue(50, inputs::unlike_product);
        let (seller, sdks) = (lab.ours_of(&catalogue, &[]), start_sdks(&catalogue));
        side_by_side(lab, name, &inputs::products(50), &seller, sdks.iter().flatten()).await;
    }
}

async fn side_by_side<'a>(
    lab: &Lab,
    name: &str,
    input: &Input,
    seller: &Running,
    others: impl Iterator<Item = &'a (&'static str, Running)>,
) {
    // The second answer is the one that a replay gets.
    let load = Load::new(seller, input);
    let (_, answer) = (load.once().await, load.once().await);
    let floor = lab.floor(&serde_json::from_str(&answer).expect("our answer is JSON"));
    let mut servers = vec![("ours", seller), ("floor", &floor)];
    others.for_each(|(sdk, server)| servers.push((sdk, server)));
    let (names, loads): (Vec<_>, Vec<_>) =
        servers.into_iter().map(|(name, server)| (name, Load::new(server, input))).unzip();
    let (all, few) = (in_turn(&loads, CONNECTIONS).await, in_turn(&loads, FEW).await);
    println!("| {name} | ours | {} | {:.0} | |", cells(&all[0]), few[0].micros);
    for ((other, theirs), on_few) in names.iter().zip(&all).zip(&few).skip(1) {
        let times = [theirs.micros / all[0].micros, on_few.micros / few[0].micros];
        let (cells, micros) = (cells(theirs), on_few.micros);
        println!("| | {other} | {cells} {:.1}x | {micros:.0} | {:.1}x |", times[0], times[1]);
    }
}

/// Each kind of discovery of 50 products, beside a plain one on the same seller.
pub async fn discoveries(lab: &Lab) {
    let targetable = |index| {
        let mut product = inputs::product(index);
        product["overlay_support"] = json!({"geo_countries": true});
        product
    };
    // Every product passes these at one of its two prices.
    let filters =
        json!({"channels": ["display"], "required_metrics": ["clicks"], "is_fixed_price": true});
    let with = |member, value| inputs::products_with(50, member, value);
    let rows = [
        ("plain", inputs::products(50)),
        ("filtered", with("filters", filters)),
        ("with `fields`", with("fields", json!(["channels"]))),
        ("with targeting", with("targeting_overlay", json!({"geo_countries": ["FR", "BE"]}))),
        ("`list_products`", inputs::listing(50)),
    ];
    let catalogue = lab.catalogue(50, targetable);
    let sellers = rows.each_ref().map(|_| lab.ours_of(&catalogue, &["--wholesale"]));
    let loads = rows.iter().zip(&sellers).map(|((_, input), seller)| Load::new(seller, input));
    let all = in_turn(&loads.collect::<Vec<_>>(), CONNECTIONS).await;
    heading("discovery", " CPU against plain |");
    for ((name, _), figures) in rows.iter().zip(&all) {
        println!("| {name} | {} {:.1}x |", cells(figures), figures.micros / all[0].micros);
    }
}

/// Each input at sizes ten times apart, on a fresh server with one connection.
pub async fn scale(lab: &Lab) {
    type Row = (&'static str, fn(usize) -> Input, &'static [usize]);
    let rows: [Row; 5] = [
        ("products", inputs::products, &[50, 500, 5_000]),
        ("packages", inputs::buy, &[2, 20, 200]),
        ("creatives", inputs::creatives, &[1, 10, 100]),
        ("buys' delivery", inputs::delivery, &[10, 100, 1_000]),
        ("audience members", inputs::audience, &[1_000, 10_000, 100_000]),
    ];
    let upstream = lab.upstream();
    heading("request", " CPU growth | memory growth |");
    for (name, input, sizes) in rows.into_iter().filter(|row| lab.wants(row.0)) {
        let seller = |size: &usize| match name {
            "products" => lab.ours(*size, None),
            "packages" => lab.ours(2, None),
            _ => lab.wide(&upstream, 1, &Value::Null),
        };
        let sellers: Vec<Running> = sizes.iter().map(seller).collect();
        let loads =
            sellers.iter().zip(sizes).map(|(seller, size)| Load::new(seller, &input(*size)));
        let mut smaller: Option<Figures> = None;
        for (size, figures) in sizes.iter().zip(in_turn(&loads.collect::<Vec<_>>(), 1).await) {
            let growth = smaller.map_or("| |".to_owned(), |smaller| {
                let memory = figures.peak_megabytes / smaller.peak_megabytes;
                format!("{:.1}x | {memory:.1}x |", figures.micros / smaller.micros)
            });
            println!("| {size} {name} | {} {growth}", cells(&figures));
            smaller = Some(figures);
        }
    }
}

/// Our seller behind each transport, store and kind of account.
pub async fn setups(lab: &Lab) {
    let row = async |name: &str, seller: &dyn Fn() -> Running, input: Input, connections| {
        if lab.wants(name) {
            let figures = Load::new(&seller(), &input).measure(connections).await;
            println!("| {name} | {}", cells(&figures));
        }
    };
    heading("setup", "");
    let ours = |products| move || lab.ours(products, None);
    let for_3_1 = || lab.ours(50, None).pinned("3.1");
    row("50 products, for a 3.1 buyer", &for_3_1, inputs::products(50), CONNECTIONS).await;
    let upstream = lab.upstream();
    let copying = || lab.wide(&upstream, 1, &Value::Null);
    row("50 products, copied for each answer", &copying, inputs::products(50), CONNECTIONS).await;
    row("A2A, capabilities", &ours(2), inputs::capabilities().over_a2a(), CONNECTIONS).await;
    row("A2A, 2 products", &ours(2), inputs::products(2).over_a2a(), CONNECTIONS).await;
    row("A2A, 50 products", &ours(50), inputs::products(50).over_a2a(), CONNECTIONS).await;
    row("A2A, create", &ours(2), inputs::buy(1).over_a2a(), CONNECTIONS).await;

    let key = Arc::new(SigningKey::generate(Algorithm::Ed25519).unwrap().0);
    let verifying = || lab.wide(&upstream, 1, &json!(key.public_key()));
    row("2 products, unsigned", &verifying, inputs::products(2), CONNECTIONS).await;
    let signed = Input { signer: Some(key.clone()), ..inputs::products(2) };
    row("2 products, signed with Ed25519", &verifying, signed, CONNECTIONS).await;
    for accounts in [10, 10_000] {
        let name = format!("2 products from an upstream, {accounts} accounts");
        let seller = || lab.wide(&upstream, accounts, &Value::Null);
        row(&name, &seller, inputs::fetched_products(0, accounts), CONNECTIONS).await;
    }

    let on_sqlite = || lab.ours(2, Some(&lab.sqlite()));
    row("SQLite, create, 64 clients", &on_sqlite, inputs::buy(1), 64).await;
    row("SQLite, replay", &on_sqlite, inputs::replay(), CONNECTIONS).await;
    if lab.wants("Postgres, create, 64 clients") || lab.wants("Postgres, replay") {
        let database = Postgres::start();
        let on_postgres = || lab.ours(2, Some(&database.url()));
        row("Postgres, replay", &on_postgres, inputs::replay(), CONNECTIONS).await;
        let on_postgres = || lab.ours(2, Some(&database.new_database()));
        row("Postgres, create, 64 clients", &on_postgres, inputs::buy(1), 64).await;
    }
}
