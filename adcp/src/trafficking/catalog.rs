//! A products file: what one ad server sells, and whose advertisers it has.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;

use jiff::tz::TimeZone;
use serde::Deserialize;
use toml::Spanned;

use super::formats::has_video;
use super::{AdServer, Format};
use crate::Money;
use crate::mode::Mode;
use crate::schema::Schemas;
use crate::server::config::syntax;
use crate::terms::Policy;
use crate::types::json::Doc;
use crate::types::{
    BrandRef, Channel, CpmOption, DeliveryType, Product, PublisherPropertySelectorAll,
    ReportingCapabilities, Shared, Wire,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File<S, I> {
    publisher_domain: Spanned<String>,
    currency: Spanned<String>,
    time_zone: Spanned<String>,
    approval_above: Spanned<f64>,
    ad_server: Spanned<S>,
    product: Vec<Spanned<Listing<I>>>,
    #[serde(default)]
    brand: Vec<Spanned<Brand>>,
}

/// A `[[product]]` of the file. `I` is the [inventory](AdServer::Inventory).
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Listing<I> {
    id: Spanned<String>,
    name: String,
    description: Option<String>,
    channel: Option<Spanned<String>>,
    /// Whether its delivery is guaranteed.
    pub guaranteed: bool,
    cpm: Spanned<f64>,
    min_spend: Option<Spanned<f64>>,
    formats: Spanned<Vec<Format>>,
    inventory: Spanned<I>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Brand {
    caller: String,
    domain: String,
    brand_id: Option<String>,
    advertiser: u64,
}

/// A place in a products file, and what is wrong there.
#[derive(Debug)]
pub struct Fault(Range<usize>, String);

impl Fault {
    /// The fault with its line, in the file that has this text.
    pub(super) fn locate(self, text: &str) -> String {
        let before = text.get(..self.0.start).unwrap_or_default();
        format!("line {}: {}", before.matches('\n').count() + 1, self.1)
    }
}

fn require<T>(holds: bool, value: &Spanned<T>, why: &str) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault(value.span(), why.to_owned())) }
}

/// A products file that has passed its checks.
pub struct Catalog<A: AdServer> {
    /// The table `[ad_server]`.
    pub settings: A::Settings,
    /// The ad server's time zone.
    pub time_zone: TimeZone,
    /// The mode whose ad server it describes.
    pub mode: Mode,
    settings_at: Range<usize>,
    pub(super) publisher_domain: String,
    pub(super) approval_above: Money,
    products: Vec<(Listing<A::Inventory>, Shared<Product>)>,
    places: HashMap<String, usize>,
    advertisers: HashMap<(String, String, Option<String>), u64>,
}

impl<A: AdServer> Catalog<A> {
    /// Reads a file's text, or names the line at fault.
    pub(super) fn parse(text: &str, mode: Mode, terms: &Policy) -> Result<Self, String> {
        Catalog::check(syntax::parse(text)?, mode, terms).map_err(|fault| fault.locate(text))
    }

    fn check(
        file: File<A::Settings, A::Inventory>,
        mode: Mode,
        terms: &Policy,
    ) -> Result<Self, Fault> {
        let (domain, currency, zone) = (&file.publisher_domain, &file.currency, &file.time_zone);
        let is_domain = url::Host::parse(domain.as_ref())
            .is_ok_and(|host| host.to_string() == *domain.as_ref());
        require(
            is_domain,
            domain,
            "`publisher_domain` must be a domain in lower case, such as news.example",
        )?;
        require(
            Money::new(0.0, currency.as_ref()).is_ok(),
            currency,
            "`currency` must be a code such as USD",
        )?;
        let unknown = |_| {
            Fault(zone.span(), "`time_zone` must be a name such as America/New_York".to_owned())
        };
        let mut catalog = Catalog {
            time_zone: TimeZone::get(zone.as_ref()).map_err(unknown)?,
            approval_above: amount(&file.approval_above, currency.as_ref())?,
            publisher_domain: file.publisher_domain.into_inner(),
            settings_at: file.ad_server.span(),
            settings: file.ad_server.into_inner(),
            mode,
            products: Vec::new(),
            places: HashMap::new(),
            advertisers: HashMap::new(),
        };
        for listing in file.product {
            let listing = listing.into_inner();
            let product = catalog.product_of(&listing)?;
            let product = if listing.guaranteed { terms.declare(product) } else { product };
            validate(&product).map_err(|why| {
                Fault(listing.id.span(), format!("this product would not be valid: {why}"))
            })?;
            let earlier =
                catalog.places.insert(listing.id.as_ref().clone(), catalog.products.len());
            require(earlier.is_none(), &listing.id, "an earlier product has this `id`")?;
            catalog.products.push((listing, product.into()));
        }
        for entry in &file.brand {
            let Brand { caller, domain, brand_id, advertiser } = entry.as_ref();
            let key = (caller.clone(), domain.to_lowercase(), brand_id.clone());
            let earlier = catalog.advertisers.insert(key, *advertiser);
            require(earlier.is_none(), entry, "this caller's brand is listed twice")?;
        }
        Ok(catalog)
    }

    fn product_of(&self, listing: &Listing<A::Inventory>) -> Result<Product, Fault> {
        let Listing { id, name, cpm, formats, .. } = listing;
        let (rate, all) = (*cpm.as_ref(), listing.formats());
        require(!id.as_ref().trim().is_empty(), id, "`id` is empty")?;
        let is_exact = ((rate * 1e4).round() / 1e4 - rate).abs() < 1e-9;
        require(
            rate > 0.0 && rate < 1e6 && is_exact,
            cpm,
            "`cpm` must be above 0 and below a million, with at most four decimal places",
        )?;
        let is_distinct = BTreeSet::from_iter(all).len() == all.len();
        require(
            !all.is_empty() && is_distinct,
            formats,
            "`formats` must have one or more formats, each once",
        )?;
        let is_video = listing.is_video();
        require(A::HAS_VIDEO || !is_video, formats, "this ad server takes no video")?;
        let is_mixed = is_video && all.iter().any(|format| format.size().is_some());
        require(
            !is_mixed,
            formats,
            "a product has video formats or display formats, and not both",
        )?;
        let mut channel = if is_video { Channel::Olv } else { Channel::Display };
        if let Some(named) = &listing.channel {
            channel = named.as_ref().as_str().into();
            require(
                !matches!(channel, Channel::Unrecognized(_)),
                named,
                "`channel` must be one of AdCP's, such as display, olv or ctv",
            )?;
        }

        let mut price = CpmOption::new("cpm", self.currency()).fixed_price(rate);
        if let Some(least) = &listing.min_spend {
            price.min_spend_per_package = Some(amount(least, self.currency())?.to_f64());
        }
        let metrics = ["impressions", "spend", "clicks"]
            .into_iter()
            .chain(is_video.then_some("completed_views"));
        let zone = self.time_zone.iana_name().unwrap_or("UTC");
        let reports = ReportingCapabilities::new(
            ["daily", "monthly"],
            A::REPORT_DELAY_MINUTES,
            zone,
            true,
            metrics,
            "date_range",
        );
        let domain = &self.publisher_domain;
        let site = PublisherPropertySelectorAll::new().publisher_domain(domain);
        let kind =
            if listing.guaranteed { DeliveryType::Guaranteed } else { DeliveryType::NonGuaranteed };
        let options: Result<Vec<_>, _> = all.iter().map(|format| format.option(domain)).collect();
        let about = listing.description.as_ref().unwrap_or(name);
        let mut product = Product::new(id.as_ref(), name, about, [site], kind, [price], reports)
            .channels([channel])
            .format_ids(all.iter().map(|format| format.id(domain)))
            .format_options(options.map_err(|why| Fault(formats.span(), why.to_string()))?);
        A::offer(&self.settings, listing, &mut product).map_err(|why| listing.fault(why))?;
        Ok(product)
    }

    /// The currency of its prices.
    pub fn currency(&self) -> &str {
        self.approval_above.currency()
    }

    /// A fault of the table `[ad_server]`.
    pub fn fault(&self, why: impl Into<String>) -> Fault {
        Fault(self.settings_at.clone(), why.into())
    }

    /// Each `[[product]]`.
    pub fn listings(&self) -> impl Iterator<Item = &Listing<A::Inventory>> {
        self.products.iter().map(|(listing, _)| listing)
    }

    /// The `[[product]]` that has this id.
    pub fn listing(&self, id: &str) -> Option<&Listing<A::Inventory>> {
        self.places.get(id).map(|place| &self.products[*place].0)
    }

    pub(super) fn product(&self, id: &str) -> Option<&Shared<Product>> {
        self.places.get(id).map(|place| &self.products[*place].1)
    }

    pub(super) fn products(&self) -> impl Iterator<Item = &Shared<Product>> {
        self.products.iter().map(|(_, product)| product)
    }

    /// The advertiser of a caller's brand. An entry with no `brand_id` covers every brand of its domain.
    pub(super) fn advertiser(&self, caller: &str, brand: &BrandRef) -> Option<u64> {
        let find = |id| self.advertisers.get(&(caller.to_owned(), brand.domain.to_lowercase(), id));
        find(brand.brand_id.clone()).or_else(|| find(None)).copied()
    }
}

fn validate(product: &Product) -> Result<(), String> {
    let (schema, text) = (Schemas::pinned().get("core/product.json"), product.to_vec());
    let product = Doc::parse_written(&text).map_err(|why| why.to_string())?;
    let issues = schema.map_err(|why| why.to_string())?.validate(product.root());
    issues.map_err(|issues| issues.first().map(ToString::to_string).unwrap_or_default())
}

fn amount(value: &Spanned<f64>, currency: &str) -> Result<Money, Fault> {
    let money = Money::new(*value.as_ref(), currency).ok().filter(|money| money.minor() >= 0);
    money.ok_or_else(|| Fault(value.span(), format!("this is not an amount of {currency}")))
}

impl<I> Listing<I> {
    /// The price of a thousand impressions.
    pub fn cpm(&self) -> f64 {
        *self.cpm.as_ref()
    }

    /// The formats that it takes.
    pub fn formats(&self) -> &[Format] {
        self.formats.as_ref()
    }

    /// Where it runs.
    pub fn inventory(&self) -> &I {
        self.inventory.as_ref()
    }

    /// A fault of its inventory.
    pub fn fault(&self, why: impl Into<String>) -> Fault {
        Fault(self.inventory.span(), why.into())
    }

    /// Whether its formats are video.
    pub fn is_video(&self) -> bool {
        has_video(self.formats())
    }
}
