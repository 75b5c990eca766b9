//! The adapters for Revive and Google Ad Manager, each on its fake.

mod ad_manager;
mod both;
mod formats;
mod revive;

use adcp::certify::{Certificate, Certifier};
use adcp::prelude::*;
use adcp_tests::ad_servers::{AD_MANAGER, REVIVE, Site};
use adcp_tests::net::{http, serve, until};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

fn in_days(days: i64) -> String {
    Timestamp::from_second((Timestamp::now() + SignedDuration::from_hours(24 * days)).as_second())
        .unwrap()
        .to_string()
}

fn account(brand: &str) -> Value {
    json!({ "brand": { "domain": brand }, "operator": "agency.example" })
}

/// A request of `brand.example`'s account, unless it names another. One that writes has a new key.
fn request<T: Tool>(mut request: Value) -> T::Request {
    request.as_object_mut().unwrap().entry("account").or_insert(account("brand.example"));
    if !T::INFO.name.starts_with("get_") && !T::INFO.name.starts_with("list_") {
        request["idempotency_key"] = format!("key-{:032x}", fastrand::u128(..)).into();
    }
    Wire::from_value(&request).unwrap()
}

fn package(product: &str, budget: f64, creatives: &[&str]) -> Value {
    let mut package =
        json!({ "product_id": product, "pricing_option_id": "cpm", "budget": budget });
    if !creatives.is_empty() {
        package["creative_assignments"] = assignments(creatives);
    }
    package
}

fn assignments(creatives: &[&str]) -> Value {
    creatives.iter().map(|id| json!({ "creative_id": id })).collect()
}

fn buy(packages: impl IntoIterator<Item = Value>) -> Value {
    let packages = Vec::from_iter(packages);
    json!({ "brand": { "domain": "brand.example" }, "start_time": "asap", "end_time": in_days(5), "packages": packages })
}

fn image(id: &str) -> Value {
    json!({ "creative_id": id, "name": id, "format_kind": "image", "assets": {
        "image_main": { "asset_type": "image", "url": format!("https://cdn.example/{id}.png"), "width": 300, "height": 250 },
        "landing_page_url": { "asset_type": "url", "url": "https://brand.example/?from={MEDIA_BUY_ID}" },
        "impression_tracker": {
            "asset_type": "pixel_tracker", "event": "impression",
            "url": "https://count.example/i?package={PACKAGE_ID}&cb={CACHEBUSTER}&city={CITY}",
        },
    }})
}

struct Buyer(Client);

impl Buyer {
    fn at(site: &Site) -> Buyer {
        Buyer::of(&site.url())
    }

    fn of(url: &str) -> Buyer {
        Buyer(
            adcp_tests::buyer::client(url, adcp::client::Protocol::Mcp)
                .bearer("certify-this-agent"),
        )
    }

    async fn call<T: Tool>(&self, arguments: Value) -> Result<Value> {
        Ok(self.0.call::<T>(&request::<T>(arguments)).await?.wait().await?.json())
    }

    async fn sync(&self, creatives: impl IntoIterator<Item = Value>) -> Value {
        self.call::<SyncCreatives>(json!({ "creatives": Vec::from_iter(creatives) })).await.unwrap()
    }

    /// The buy's id, and its first package's.
    async fn book(&self, buy: Value) -> (String, String) {
        let booked = self.call::<CreateMediaBuy>(buy).await.unwrap();
        let id = |at: &str| booked.pointer(at).unwrap().as_str().unwrap().to_owned();
        (id("/media_buy_id"), id("/packages/0/package_id"))
    }

    async fn change(&self, id: &str, mut change: Value) -> Result<Value> {
        change["media_buy_id"] = id.into();
        self.call::<UpdateMediaBuy>(change).await
    }

    async fn read(&self, id: &str) -> Value {
        self.call::<GetMediaBuys>(json!({ "media_buy_ids": [id] })).await.unwrap()["media_buys"][0]
            .take()
    }

    async fn delivery(&self, id: &str, mut asked: Value) -> Result<Value> {
        asked["media_buy_ids"] = json!([id]);
        Ok(self.call::<GetMediaBuyDelivery>(asked).await?["media_buy_deliveries"][0].take())
    }

    async fn certify(&self) -> Certificate {
        let certificate = Certifier::new(&self.0).run().await.unwrap();
        println!("{certificate}");
        certificate.assert_holds();
        certificate
    }
}

async fn fake_post(site: &Site, path: &str) -> String {
    let response = http().post(format!("{}/fake/{path}", site.upstream)).send().await.unwrap();
    response.error_for_status().unwrap().text().await.unwrap()
}

async fn fake_list(site: &Site, path: &str) -> Vec<String> {
    http().get(format!("{}/fake/{path}", site.upstream)).send().await.unwrap().json().await.unwrap()
}

/// How many line items or campaigns that are not archived have this in their name.
async fn lines_named(site: &Site, name: &str) -> usize {
    site.lines_named(name).await
}
