//! What the two publishers' examples have in common: the site, its formats and its creatives.

pub mod creatives;
pub mod formats;

use adcp::types::*;
use serde::Deserialize;

/// The publisher's own domain.
pub const DOMAIN: &str = "publisher.example";

/// What both sellers declare beyond what the SDK derives from their handlers.
pub fn capabilities() -> MediaBuyCapabilities {
    use MediaBuyCapabilitiesBuyingMode::{Brief, Refine, Wholesale};
    MediaBuyCapabilities::new()
        .buying_modes([Brief, Wholesale, Refine])
        .supported_pricing_models([PricingModel::Cpm])
        .creative_approval_mode(MediaBuyCapabilitiesCreativeApprovalMode::AutoApprove)
}

/// A product in the upstream's catalog. Each platform has its own kind of `pricing`.
#[derive(Deserialize)]
pub struct Listing<Pricing> {
    pub product_id: String,
    pub name: String,
    pub delivery_type: DeliveryType,
    pub channel: String,
    pub format_ids: Vec<String>,
    pub pricing: Pricing,
}

#[derive(Deserialize)]
pub struct Catalog<Pricing> {
    products: Vec<Listing<Pricing>>,
}

impl<Pricing> Catalog<Pricing> {
    /// Every product, with those first whose channel the brief mentions.
    ///
    /// The upstream cannot be asked for a product by its id, so a lookup gets them all too, and the SDK
    /// keeps them for a minute. Where yours can be, read only `cx.wanted_products()`.
    pub fn ranked(mut self, brief: Option<&str>) -> Vec<Listing<Pricing>> {
        let brief = brief.unwrap_or_default().to_lowercase();
        self.products.sort_by_key(|listing| !brief.contains(&listing.channel));
        self.products
    }
}

impl<Pricing> Listing<Pricing> {
    /// The product as buyers see it, at these prices and with these metrics.
    pub fn offer(
        &self,
        prices: Vec<CpmOption>,
        metrics: &[AvailableMetric],
    ) -> adcp::Result<Product> {
        let site = PublisherPropertySelectorAll::new().publisher_domain(DOMAIN);
        let about = format!("{}, sold by the thousand impressions.", self.name);
        let reports = ReportingCapabilities::builder()
            .available_reporting_frequencies([ReportingFrequency::Daily])
            .expected_delay_minutes(60)
            .timezone("UTC")
            .supports_webhooks(true)
            .available_metrics(metrics.to_vec())
            .date_range_support(DateRangeSupport::LifetimeOnly)
            .build();
        let (id, kind) = (self.product_id.as_str(), self.delivery_type.clone());
        let formats =
            || formats::all().filter(|own| self.format_ids.iter().any(|id| id == own.upstream));
        Ok(Product::new(id, &self.name, about, [site], kind, prices, reports)
            .channels([if self.channel == "video" {
                Channel::Olv
            } else {
                Channel::from(&*self.channel)
            }])
            .format_ids(formats().map(|format| format.id()))
            .format_options(
                formats().map(|format| format.option()).collect::<Result<Vec<_>, _>>()?,
            ))
    }
}
