//! What a certification buys, and the budgets, dates and creatives that suit it.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

use super::Certifier;
use crate::domain::formats::{self, Accepted};
use crate::domain::offer::Rates;
use crate::domain::reports::Calendar;
use crate::domain::studio::AssetMap;
use crate::terms::has_tracker_slot;
use crate::types::{
    AssetUnion, BaseSlotAssetType as Slot, CreativeToSync, FormatOptionRefProduct, PackageRequest,
    PixelTrackerAsset, PixelTrackingEvent, PricingOption, Product, TextAsset, UrlAsset,
    UrlAssetType, Wire,
};

/// The budget of a product that has no higher minimum, in its currency.
const BUDGET: f64 = 1000.0;
const FILES: &str = "https://creative.example/adcp-certify";

pub(super) struct Purchase {
    product: Product,
    price: PricingOption,
    budget: f64,
    /// A creative of the caller's own, in place of a made-up one.
    model: Option<CreativeToSync>,
    /// It makes the run's creative ids its own.
    run: String,
}

/// The floor of a price that is bid on.
fn floor(price: &PricingOption) -> Option<f64> {
    let Rates { fixed_price, floor_price, .. } = Rates::of(price);
    floor_price.filter(|_| fixed_price.is_none())
}

impl Purchase {
    /// The first product that a creative can be made for, at an auction if the agent `takes_bids`.
    pub fn choose(
        products: Vec<Product>,
        takes_bids: bool,
        options: &Certifier,
    ) -> Option<Purchase> {
        let offers = products
            .iter()
            .flat_map(|product| product.pricing_options.iter().map(move |own| (product, own)));
        let priced = offers
            .filter(|(_, price)| price.pricing_option_id().is_some() && price.currency().is_some());
        let (product, price) = priced.min_by_key(|(product, price)| {
            (
                format_of(product).is_none(),
                floor(price).is_some() != takes_bids,
                !matches!(price, PricingOption::Cpm(_)),
            )
        })?;
        let least = Rates::of(price).min_spend_per_package.unwrap_or_default().ceil();
        Some(Purchase {
            product: product.clone(),
            price: price.clone(),
            budget: options.budget.unwrap_or(least.max(BUDGET)),
            model: options.creative.clone(),
            run: uuid::Uuid::new_v4().simple().to_string()[..12].to_owned(),
        })
    }

    /// The package of each buy. An agent that declares no fields gets the bid that an auction may need.
    pub fn package(&self, may_need_bid: bool) -> Value {
        let price = self.price.pricing_option_id().map_or("", |id| id.as_str());
        let mut package =
            PackageRequest::new(self.product.product_id.clone(), price).budget(self.budget);
        package.bid_price =
            floor(&self.price).filter(|_| may_need_bid).map(|floor| floor.ceil() + 1.0);
        package.to_value()
    }

    /// The values of the probes' tokens. A token that does not suit the product has none.
    pub fn values(&self) -> Map<String, Value> {
        let mut values = Map::new();
        let mut set = |name: &str, number: i64, value: Value| {
            values.insert(format!("{name}_{number}"), value)
        };
        for step in 1..=4 {
            let tenths = (self.budget / 10.0).ceil() * step as f64;
            set("budget", step, (self.budget + tenths).into());
            set("cap", step, tenths.into());
            floor(&self.price)
                .map(|floor| set("bid", step, (floor.ceil() + 1.0 + step as f64).into()));
            self.creative(step + 10, 1).map(|creative| set("inline", step, creative.to_value()));
        }
        // Many ad servers keep only the day, so each date is the start of one where the product is reported.
        let calendar = Calendar::named(&self.product.reporting_capabilities.timezone);
        let calendar = calendar.unwrap_or_else(|_| Calendar::utc());
        for days in (20..=70).step_by(5) {
            let day = calendar.date(Timestamp::now() + SignedDuration::from_hours(24 * days));
            calendar.start_of(day).map(|start| set("day", days, start.to_string().into()));
        }
        values.insert("currency".into(), json!(self.price.currency()));
        values
    }

    /// Whether creatives with another `file` differ.
    pub fn varies_files(&self) -> bool {
        self.model.is_none()
    }

    /// The run's creative with this `number`, which shows one of its files.
    pub fn creative(&self, number: i64, file: i64) -> Option<CreativeToSync> {
        let id = format!("certify-{}-{number}", self.run);
        if let Some(model) = &self.model {
            let mut creative = model.clone();
            creative.creative_id = id.as_str().into();
            return Some(creative);
        }
        let format = format_of(&self.product)?;
        let extension = match format.sample(FILES)?.1 {
            AssetUnion::Video(_) => "mp4",
            AssetUnion::Audio(_) => "mp3",
            _ => "png",
        };
        let (slot, main) = format.sample(&format!("{FILES}/file-{file}.{extension}"))?;
        let assets = AssetMap::from([(slot, main.into())]);
        let mut creative = CreativeToSync::new(id.as_str(), &id, assets);
        match format.option {
            Some(option) => {
                creative.format_kind = format.kind().cloned();
                let id = option.format_option_id().filter(|_| option.publisher_domain().is_none());
                creative.format_option_ref =
                    id.map(|id| Box::new(FormatOptionRefProduct::new(id).into()));
            }
            None => creative.format_id = format.ids.first().cloned().map(Box::new),
        }
        self.fill_slots(&format, &mut creative);
        Some(creative)
    }

    /// Adds the words and links that the format has places for, and a tracker of each vendor that measures the product.
    fn fill_slots(&self, format: &Accepted<'_>, creative: &mut CreativeToSync) {
        let standards = self.product.performance_standards.iter().flatten();
        let trackers = standards.map(|own| format!("https://{}/adcp-certify", own.vendor.domain));
        let mut trackers: Vec<String> = trackers.collect();
        trackers.dedup();
        for slot in format.slots() {
            let is_tracker = slot.asset_group_id.contains("track");
            let assets: Vec<AssetUnion> = match slot.asset_type {
                Slot::PixelTracker => {
                    let pixel = |url| {
                        AssetUnion::PixelTracker(PixelTrackerAsset::new(
                            PixelTrackingEvent::Impression,
                            url,
                        ))
                    };
                    trackers.drain(..).map(pixel).collect()
                }
                Slot::Url if is_tracker => {
                    let pixel = |url| {
                        AssetUnion::Url(UrlAsset::new(url).url_type(UrlAssetType::TrackerPixel))
                    };
                    trackers.drain(..).map(pixel).collect()
                }
                Slot::Url if slot.required == Some(true) => {
                    vec![AssetUnion::Url(UrlAsset::new(format!("{FILES}/page")))]
                }
                Slot::Text if slot.required == Some(true) => {
                    vec![AssetUnion::Text(TextAsset::new("Test"))]
                }
                _ => Vec::new(),
            };
            let assets = match <[AssetUnion; 1]>::try_from(assets) {
                Ok([only]) => only.into(),
                Err(none) if none.is_empty() => continue,
                Err(several) => several.into(),
            };
            creative.assets.insert(slot.asset_group_id.clone(), assets);
        }
    }
}

/// A format of the product's that takes one file. One that needs no trackers is preferred.
fn format_of(product: &Product) -> Option<Accepted<'_>> {
    let formats =
        formats::of_product(product).into_iter().filter(|own| own.sample(FILES).is_some());
    formats.min_by_key(|own| own.option.is_some_and(has_tracker_slot))
}
