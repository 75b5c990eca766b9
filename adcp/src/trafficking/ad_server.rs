//! The calls that differ from one ad server to the next, and what they are given.

use std::collections::{BTreeMap, HashMap};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Ad, Catalog, Fault, Format, Listing};
use crate::creative::Macros;
use crate::types::{Pacing, Product, Targeting};
use crate::upstream::Upstream;
use crate::{Flight, Money, Result};

/// A media buy, as the ad server is to have it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Order {
    /// It is the same on every attempt, and no other order has it.
    pub reference: String,
    /// The ad server's advertiser.
    pub advertiser: u64,
    /// The buyer's text.
    pub name: String,
    /// The buyer's text.
    pub po_number: Option<String>,
}

/// A package, as the ad server is to have it. `I` is the [inventory](AdServer::Inventory).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LineItem<I> {
    /// The ad server's id, which is also the `package_id`. It is 0 until the line item is made.
    pub id: u64,
    /// Its order's id, which is also the `media_buy_id`.
    pub order: String,
    /// The ad server's advertiser.
    pub advertiser: u64,
    /// It is the same on every attempt, and no other line item has it.
    pub reference: String,
    /// It has the buyer's text.
    pub name: String,
    /// Where it runs, as the products file had it when it was bought.
    pub inventory: I,
    /// Its product's formats.
    pub formats: Vec<Format>,
    /// Whether its delivery is guaranteed.
    pub guaranteed: bool,
    /// The most that it may spend.
    pub budget: Money,
    /// What it is to deliver.
    pub plan: Plan,
    /// Whether the buyer has paused it, or its buy.
    pub paused: bool,
    /// The ad server's id for each creative that is on it, by `creative_id`.
    pub ads: BTreeMap<String, u64>,
    /// The same for the last ad of each creative that was taken off it. Those are read too, to see that they have stopped.
    #[serde(default)]
    pub removed_ads: BTreeMap<String, u64>,
}

/// What a line item delivers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// When it runs.
    pub flight: Flight,
    /// The price of a thousand impressions.
    pub cpm: f64,
    /// Its goal, which is what its budget buys.
    pub impressions: u64,
    /// It is none for the default, and from an ad server that has no choice of pacing.
    pub pacing: Option<Pacing>,
    /// The buyer's targeting.
    pub targeting: Targeting,
}

/// Whether a line item may serve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    /// It serves during its flight.
    Running,
    /// It waits for creatives, and can be neither paused nor resumed until it has one.
    Inactive,
    /// It does not serve.
    Paused,
    /// It has met its goal or its end.
    Completed,
    /// It will not serve again.
    Canceled,
}

/// What the ad server says of a line item.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reported {
    /// The line item.
    pub id: u64,
    /// What it is set to deliver.
    pub plan: Plan,
    /// Whether it may serve.
    pub state: State,
    /// Its lifetime figures, if they come with it.
    pub delivered: Option<Figures>,
    /// The ways in which it runs otherwise than `plan` can say. The buyer is warned of each.
    #[serde(default)]
    pub differences: Vec<Difference>,
}

/// A setting of a line item that makes one of its package's fields untrue.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Difference {
    /// The field's pointer within the package.
    pub field: String,
    /// What the ad server has, for the buyer.
    pub setting: String,
}

impl Difference {
    /// The goal or the price is in other units than were agreed, so the budget cannot be worked out.
    pub fn of_budget(setting: impl Into<String>) -> Difference {
        Difference { field: pointer!(PackageState.budget).into(), setting: setting.into() }
    }

    /// The targeting has values that AdCP has no code for.
    pub fn of_targeting(setting: impl Into<String>) -> Difference {
        Difference {
            field: pointer!(PackageState.targeting_overlay).into(),
            setting: setting.into(),
        }
    }
}

/// What the ad server has made of an ad.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Review {
    /// It has found nothing wrong.
    Approved,
    /// It has found this wrong, which the buyer is told.
    Rejected(String),
}

/// Delivery over some time.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Figures {
    /// Impressions.
    pub impressions: f64,
    /// Clicks.
    pub clicks: f64,
    /// Spend, in the line item's currency.
    pub spend: f64,
    /// Videos that were played to their end.
    pub completed_views: f64,
}

/// A publisher's ad server. The SDK makes each write a [step](crate::guide::steps).
///
/// Each `create_` method has a `find_` method, which looks for its write when the outcome was lost. Every
/// other write must be safe to repeat.
pub trait AdServer: Upstream {
    /// The products file's table `[ad_server]`.
    type Settings: DeserializeOwned + Send + Sync;
    /// A product's `inventory` in that file.
    type Inventory: Serialize + DeserializeOwned + Clone + Send + Sync;

    /// Whether it takes video creatives.
    const HAS_VIDEO: bool;
    /// Whether a guaranteed line item that has started must be paused while its plan is changed.
    const PAUSES_TO_CHANGE_GUARANTEES: bool = false;
    /// How long after an impression its figures are whole.
    const REPORT_DELAY_MINUTES: i64;
    /// The most advertisers on a page of buys, for an ad server that is read one advertiser at a time.
    const ADVERTISERS_PER_PAGE: usize = usize::MAX;
    /// The token that counts a click and then goes to the address that follows it.
    const CLICK_PREFIX: &'static str;

    /// Its own tokens for AdCP's universal macros. The SDK adds the ids of the buy, package and creative.
    fn macros() -> Macros;

    /// Checks a product of the file, and adds the targeting that it offers. The error is for ad operations.
    ///
    /// Set `product.overlay_support` to tell buyers which targeting this product takes, and the SDK refuses any other.
    /// If you leave it unset, the product takes all the targeting that your handlers declare.
    ///
    /// ```
    /// # fn offer(product: &mut adcp::types::Product) {
    /// product.overlay_support.get_or_insert_default().device_type = Some(true);
    /// # }
    /// ```
    fn offer(
        settings: &Self::Settings,
        listing: &Listing<Self::Inventory>,
        product: &mut Product,
    ) -> Result<(), String>;

    /// Looks up what a products file names, when the agent starts and when the file changes. It writes nothing.
    /// It gives the first fault, and an error if the ad server could not be asked.
    fn audit(&self, catalog: &Catalog<Self>) -> impl Future<Output = Result<Option<Fault>>> + Send;

    /// Refuses a creative that is beyond its limits, when the creative is synced.
    fn check_ad(ad: &Ad) -> Result<()> {
        let _ = ad;
        Ok(())
    }

    /// Refuses a plan that it cannot run, before any write, and rounds the plan to what it can hold.
    /// `at` is the package's pointer in the request.
    fn fit(
        &self,
        catalog: &Catalog<Self>,
        plan: &mut Plan,
        at: &str,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Makes an advertiser.
    fn create_advertiser(
        &self,
        catalog: &Catalog<Self>,
        name: &str,
    ) -> impl Future<Output = Result<u64>> + Send;

    /// The advertiser of this name.
    fn find_advertiser(
        &self,
        catalog: &Catalog<Self>,
        name: &str,
    ) -> impl Future<Output = Result<Option<u64>>> + Send;

    /// Makes an order, which does not serve until it is [activated](Self::activate).
    fn create_order(
        &self,
        catalog: &Catalog<Self>,
        order: &Order,
    ) -> impl Future<Output = Result<String>> + Send;

    /// The order that has this one's reference.
    fn find_order(
        &self,
        catalog: &Catalog<Self>,
        order: &Order,
    ) -> impl Future<Output = Result<Option<String>>> + Send;

    /// Takes back the order `id` and its line items, when its booking has failed.
    fn discard_order(
        &self,
        catalog: &Catalog<Self>,
        order: &Order,
        id: String,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Makes a line item.
    fn create_line(
        &self,
        catalog: &Catalog<Self>,
        line: &LineItem<Self::Inventory>,
    ) -> impl Future<Output = Result<u64>> + Send;

    /// The line item that has this one's reference.
    fn find_line(
        &self,
        catalog: &Catalog<Self>,
        line: &LineItem<Self::Inventory>,
    ) -> impl Future<Output = Result<Option<u64>>> + Send;

    /// Lets a new order's line items serve, but for those that are paused.
    fn activate(
        &self,
        catalog: &Catalog<Self>,
        lines: &[LineItem<Self::Inventory>],
    ) -> impl Future<Output = Result<()>> + Send;

    /// Writes what differs between two plans of a line item. It must not change whether the line item serves.
    fn update_line(
        &self,
        catalog: &Catalog<Self>,
        line: &LineItem<Self::Inventory>,
        from: &Plan,
        to: &Plan,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Makes line items `Running`, `Paused` or `Canceled`.
    fn set_state(
        &self,
        catalog: &Catalog<Self>,
        lines: &[LineItem<Self::Inventory>],
        state: State,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Those of these line items that still exist.
    fn read(
        &self,
        catalog: &Catalog<Self>,
        lines: &[&LineItem<Self::Inventory>],
    ) -> impl Future<Output = Result<Vec<Reported>>> + Send;

    /// Makes a line item's own copy of a creative, which does not serve until it is [set to](Self::set_ad).
    /// Its macros have been translated, and no other ad has its name.
    fn create_ad(
        &self,
        catalog: &Catalog<Self>,
        line: &LineItem<Self::Inventory>,
        ad: &Ad,
    ) -> impl Future<Output = Result<u64>> + Send;

    /// The ad that has this one's name.
    fn find_ad(
        &self,
        catalog: &Catalog<Self>,
        line: &LineItem<Self::Inventory>,
        ad: &Ad,
    ) -> impl Future<Output = Result<Option<u64>>> + Send;

    /// Puts an ad into its line item's rotation, or takes it out. Its figures must stay.
    fn set_ad(
        &self,
        catalog: &Catalog<Self>,
        line: &LineItem<Self::Inventory>,
        ad: u64,
        serves: bool,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Those of these line items' `ads` and `removed_ads` that are in their rotations, each with its review, or none if that would take more than `spare_calls`.
    fn serving_ads(
        &self,
        catalog: &Catalog<Self>,
        lines: &[&LineItem<Self::Inventory>],
        spare_calls: usize,
    ) -> impl Future<Output = Result<Option<HashMap<u64, Review>>>> + Send;
}

/// A buyer's text as a name of at most `bytes`, without the characters that XML cannot hold.
pub fn label(text: &str, bytes: usize) -> String {
    let text = text.replace(|letter: char| letter.is_control() || !is_xml(letter), " ");
    text[..text.floor_char_boundary(bytes)].trim().to_owned()
}

pub(super) fn is_xml(letter: char) -> bool {
    !matches!(letter, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}')
}
