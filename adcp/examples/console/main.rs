//! The console, on a made-up publisher with buys in every state: `cargo run --example console [PORT]`.
//!
//! All of it is in memory and on loopback. Its calendar is run two weeks ahead, so that the buys have delivered.

mod buyers;
mod publisher;

use adcp::operator::{Console, Operator};
use adcp::prelude::*;
use adcp::server::WebhookSettings;
use adcp::store::Store;
use buyers::{BUYERS, Market};
use publisher::Publisher;
use tokio::net::TcpListener;

const OPERATOR: &str = "demo";
const KEY: &str = "open-the-demo-console";

#[tokio::main]
async fn main() -> Result<()> {
    let receiver = TcpListener::bind("127.0.0.1:0").await?;
    let hook = receiver.local_addr()?.to_string();
    let refusing = axum::Router::new().fallback(async || http::StatusCode::CONFLICT);
    tokio::spawn(axum::serve(receiver, refusing).into_future());

    let port = std::env::args().nth(1).unwrap_or_else(|| "3001".to_owned());
    let (publisher, store) = (Publisher::default(), Store::memory());
    let (calendar, keys) = (
        publisher.clone(),
        BUYERS.iter().fold(ApiKeys::new(), |keys, name| keys.key(*name, Caller::new(*name))),
    );
    let agent = Server::new(publisher.clone(), keys)
        .name("Harbor Media")
        .store(store.clone())
        .terms(publisher::terms())
        .clock(move || calendar.now())
        .webhooks(WebhookSettings::new().allow(Mode::Live, &hook))
        .console(Console::new().listen(port.as_str()).operator(OPERATOR, KEY))
        .spawn()
        .await?;

    println!("Running two weeks of buys, at a day a second.");
    let staff = Operator::new(store).named(OPERATOR);
    Market {
        url: agent.url(),
        broken_hook: format!("http://{hook}/hook"),
        publisher: &publisher,
        staff,
    }
    .trade()
    .await?;
    let address =
        agent.agent().console_address().ok_or_else(|| Error::internal("there is no console"))?;
    println!(
        "Buyers reach the agent at {} with their names as keys, such as {}.",
        agent.url(),
        BUYERS[0]
    );
    println!("Open http://{address} and sign in as {OPERATOR}, with the key {KEY}");
    Ok(tokio::signal::ctrl_c().await?)
}
