//! The calls that book, change and read an order.

use std::collections::HashMap;

use adcp::Flight;
use adcp::creative::Macros;
use adcp::prelude::{Error, ErrorCode, Product, Result};
use adcp::trafficking::{
    Ad, AdServer, Fault, Listing, Media, Order, Plan, Reported, Reserves, Review, State, label,
};

use crate::soap::Bind::{Number, Numbers, Text};
use crate::soap::{AdManager, PAGE, filter};
use crate::xml::{Element, leaf, node};
use crate::{Catalog, Inventory, LineItem, Settings, creatives, line_items};

const ASSOCIATION: &str = "LineItemCreativeAssociation";
const BY_IDS: &str = "WHERE id IN (:ids) LIMIT 500";
const LONGEST_URL: usize = 1024;

/// A name may be used once in a network.
fn order_name(order: &Order) -> String {
    format!("{} [{}]", order.name, order.reference)
}

fn order_by_id(id: &str) -> Result<Element> {
    Ok(filter("WHERE id = :id", &[("id", Number(id.parse().map_err(Error::internal)?))]))
}

/// Takes a fault of this reason for success.
fn unless(reason: &str, outcome: Result<()>) -> Result<()> {
    outcome.or_else(|error| {
        if error.cause_text().is_some_and(|own| own.contains(reason)) { Ok(()) } else { Err(error) }
    })
}

impl AdManager {
    async fn line_items(&self, catalog: &Catalog, ids: &[u64]) -> Result<Vec<Element>> {
        self.query_ids(catalog, "LineItem", "getLineItemsByStatement", BY_IDS, ids).await
    }

    /// Performs an action on those of the line items `ids` that `query` selects.
    async fn act(
        &self,
        catalog: &Catalog,
        action: &str,
        query: &'static str,
        ids: Vec<u64>,
    ) -> Result<()> {
        match ids.is_empty() {
            true => Ok(()),
            false => {
                self.perform(catalog, "LineItem", action, filter(query, &[("ids", Numbers(&ids))]))
                    .await
            }
        }
    }
}

impl AdServer for AdManager {
    type Settings = Settings;
    type Inventory = Inventory;

    const HAS_VIDEO: bool = true;
    const PAUSES_TO_CHANGE_GUARANTEES: bool = true;
    const REPORT_DELAY_MINUTES: i64 = 240;
    const CLICK_PREFIX: &'static str = creatives::CLICK_PREFIX;

    fn macros() -> Macros {
        Macros::new()
            .native("CACHEBUSTER", "%%CACHEBUSTER%%")
            .native("CLICK_URL", "%%CLICK_URL_ESC%%")
            .native("DEVICE_ID", "%%ADVERTISING_IDENTIFIER_PLAIN%%")
            .native("DEVICE_ID_TYPE", "%%ADVERTISING_IDENTIFIER_TYPE%%")
            .native("LIMIT_AD_TRACKING", "%%ADVERTISING_IDENTIFIER_IS_LAT%%")
            .native("DOMAIN", "%%SITE%%")
            .native("AD_WIDTH", "%%WIDTH%%")
            .native("AD_HEIGHT", "%%HEIGHT%%")
            .native("VIDEO_ID", "%%VIDEO_ID%%")
            .native("GDPR", "${GDPR}")
    }

    fn offer(
        settings: &Settings,
        listing: &Listing<Inventory>,
        product: &mut Product,
    ) -> Result<(), String> {
        let inventory = listing.inventory();
        if inventory.ad_units.is_empty() && inventory.placements.is_empty() {
            return Err("a product needs `ad_units` or `placements`".into());
        }
        if inventory.player.is_some() != listing.is_video() {
            return Err(
                "a video product needs the size of its `player`, and no other has one".into()
            );
        }
        settings.targeting.offer(product).map_err(|why| why.to_string())
    }

    async fn audit(&self, catalog: &Catalog) -> Result<Option<Fault>> {
        self.first_fault(catalog).await
    }

    fn check_ad(ad: &Ad) -> Result<()> {
        let image = if let Media::Image { url, .. } = &ad.media { Some(url) } else { None };
        let mut urls = ad.trackers.iter().map(|own| &own.url).chain(&ad.landing_page).chain(image);
        match urls.any(|url| url.len() > LONGEST_URL) {
            true => Err(Error::new(
                ErrorCode::CreativeRejected,
                format!("an address can have at most {LONGEST_URL} characters"),
            )),
            false => Ok(()),
        }
    }

    async fn fit(&self, catalog: &Catalog, plan: &mut Plan, at: &str) -> Result<()> {
        // A time is sent as the clock shows it, which in the hour that autumn repeats is taken for the earlier one.
        let zone = &catalog.time_zone;
        let as_taken = |time| zone.to_timestamp(zone.to_datetime(time)).unwrap_or(time);
        let Flight { start, end, .. } = plan.flight;
        plan.flight = Flight::new(start + start.duration_since(as_taken(start)), as_taken(end));
        catalog.settings.targeting.check(&plan.targeting, at)
    }

    async fn create_advertiser(&self, catalog: &Catalog, name: &str) -> Result<u64> {
        self.check_network(catalog).await?;
        let new = node("companies", [leaf("name", name), leaf("type", "ADVERTISER")]);
        self.create(catalog, "Company", "createCompanies", new).await
    }

    async fn find_advertiser(&self, catalog: &Catalog, name: &str) -> Result<Option<u64>> {
        let named =
            filter("WHERE name = :name AND type = 'ADVERTISER' LIMIT 1", &[("name", Text(name))]);
        self.find(catalog, "Company", "getCompaniesByStatement", named).await
    }

    async fn create_order(&self, catalog: &Catalog, order: &Order) -> Result<String> {
        self.check_network(catalog).await?;
        let mut new = vec![leaf("name", order_name(order))];
        new.extend(order.po_number.as_ref().map(|own| leaf("poNumber", label(own, 63))));
        new.extend([
            leaf("advertiserId", order.advertiser),
            leaf("traffickerId", catalog.settings.trafficker),
        ]);
        Ok(self.create(catalog, "Order", "createOrders", node("orders", new)).await?.to_string())
    }

    async fn find_order(&self, catalog: &Catalog, order: &Order) -> Result<Option<String>> {
        let named = filter("WHERE name = :name LIMIT 1", &[("name", Text(&order_name(order)))]);
        Ok(self
            .find(catalog, "Order", "getOrdersByStatement", named)
            .await?
            .map(|id| id.to_string()))
    }

    async fn discard_order(&self, catalog: &Catalog, _: &Order, id: String) -> Result<()> {
        unless(
            "IS_ARCHIVED",
            self.perform(catalog, "Order", "ArchiveOrders", order_by_id(&id)?).await,
        )
    }

    async fn create_line(&self, catalog: &Catalog, line: &LineItem) -> Result<u64> {
        self.create(catalog, "LineItem", "createLineItems", line_items::new(catalog, line)?).await
    }

    async fn find_line(&self, catalog: &Catalog, line: &LineItem) -> Result<Option<u64>> {
        let binds = [
            ("order", Number(line.order.parse().map_err(Error::internal)?)),
            ("reference", Text(&line.reference)),
        ];
        let wanted = filter("WHERE orderId = :order AND externalId = :reference LIMIT 1", &binds);
        self.find(catalog, "LineItem", "getLineItemsByStatement", wanted).await
    }

    /// Approval reserves the inventory, and fails if there is too little.
    async fn activate(&self, catalog: &Catalog, lines: &[LineItem]) -> Result<()> {
        let order =
            lines.first().map_or("", |line| &line.order).parse().map_err(Error::internal)?;
        let draft = filter(
            "WHERE id = :id AND status IN ('DRAFT', 'PENDING_APPROVAL')",
            &[("id", Number(order))],
        );
        self.perform(catalog, "Order", "ApproveOrders", draft).await?;
        let (paused, running): (Vec<_>, Vec<_>) =
            lines.iter().filter(|line| !line.ads.is_empty()).cloned().partition(|line| line.paused);
        self.set_state(catalog, &paused, State::Paused).await?;
        self.set_state(catalog, &running, State::Running).await
    }

    async fn update_line(
        &self,
        catalog: &Catalog,
        line: &LineItem,
        from: &Plan,
        to: &Plan,
    ) -> Result<()> {
        let held = self.line_items(catalog, &[line.id]).await?.pop();
        let mut held =
            held.ok_or_else(|| Error::new(ErrorCode::PackageNotFound, "no such package"))?;
        line_items::write(catalog, &mut held, Some(from), to)?;
        self.call(catalog, "LineItem", "updateLineItems", vec![held.named("lineItems")])
            .await
            .map(drop)
    }

    /// An action fails whole if it does not apply to one line item, so each names the statuses that it is for.
    async fn set_state(&self, catalog: &Catalog, lines: &[LineItem], state: State) -> Result<()> {
        let all: Vec<u64> = lines.iter().map(|line| line.id).collect();
        if state == State::Running {
            let paused = "WHERE id IN (:ids) AND status IN ('PAUSED', 'PAUSED_INVENTORY_RELEASED')";
            self.act(catalog, "ResumeLineItems", paused, all).await?;
            let with_ads =
                lines.iter().filter(|line| !line.ads.is_empty()).map(|line| line.id).collect();
            let inactive = "WHERE id IN (:ids) AND status = 'INACTIVE'";
            return unless(
                "HAS_NO_ACTIVE_CREATIVES",
                self.act(catalog, "ActivateLineItems", inactive, with_ads).await,
            );
        }
        let serving =
            "WHERE id IN (:ids) AND status IN ('READY', 'DELIVERING', 'DELIVERY_EXTENDED')";
        self.act(catalog, "PauseLineItems", serving, all.clone()).await?;
        match state {
            State::Canceled => {
                self.act(catalog, "ArchiveLineItems", "WHERE id IN (:ids)", all).await
            }
            _ => Ok(()),
        }
    }

    async fn read(&self, catalog: &Catalog, lines: &[&LineItem]) -> Result<Vec<Reported>> {
        let ids: Vec<u64> = lines.iter().map(|line| line.id).collect();
        let held = self.line_items(catalog, &ids).await?;
        let held: HashMap<u64, &Element> =
            held.iter().filter_map(|own| Some((own.value("id").ok()?, own))).collect();
        lines
            .iter()
            .filter_map(|line| Some(line_items::read(catalog, held.get(&line.id)?, line)))
            .collect()
    }

    async fn create_ad(&self, catalog: &Catalog, line: &LineItem, ad: &Ad) -> Result<u64> {
        let misplaced = || Error::new(ErrorCode::CreativeRejected, "this package takes no video");
        self.create(
            catalog,
            "Creative",
            "createCreatives",
            creatives::new(line, ad).ok_or_else(misplaced)?,
        )
        .await
    }

    async fn find_ad(&self, catalog: &Catalog, line: &LineItem, ad: &Ad) -> Result<Option<u64>> {
        let binds = [("advertiser", Number(line.advertiser)), ("name", Text(&ad.name))];
        let named = filter("WHERE advertiserId = :advertiser AND name = :name LIMIT 1", &binds);
        self.find(catalog, "Creative", "getCreativesByStatement", named).await
    }

    async fn set_ad(
        &self,
        catalog: &Catalog,
        line: &LineItem,
        ad: u64,
        serves: bool,
    ) -> Result<()> {
        let pair = filter(
            "WHERE lineItemId = :line AND creativeId = :ad",
            &[("line", Number(line.id)), ("ad", Number(ad))],
        );
        let held = self
            .query(catalog, ASSOCIATION, "getLineItemCreativeAssociationsByStatement", pair.clone())
            .await?;
        match (held.first().map(|own| own.text("status") == "ACTIVE"), serves) {
            (None, true) => {
                let new = node(
                    "lineItemCreativeAssociations",
                    [leaf("lineItemId", line.id), leaf("creativeId", ad)],
                );
                self.call(catalog, ASSOCIATION, "createLineItemCreativeAssociations", vec![new])
                    .await
                    .map(drop)
            }
            (Some(false), true) => {
                self.perform(catalog, ASSOCIATION, "ActivateLineItemCreativeAssociations", pair)
                    .await
            }
            (Some(true), false) => {
                self.perform(catalog, ASSOCIATION, "DeactivateLineItemCreativeAssociations", pair)
                    .await
            }
            _ => Ok(()),
        }
    }

    async fn serving_ads(
        &self,
        catalog: &Catalog,
        lines: &[&LineItem],
        _: usize,
    ) -> Result<Option<HashMap<u64, Review>>> {
        let ads = lines.iter().flat_map(|line| line.ads.values().chain(line.removed_ads.values()));
        let ads: Vec<u64> = ads.copied().collect();
        if ads.len() > PAGE {
            return Ok(None);
        }
        let active = filter(
            "WHERE creativeId IN (:ads) AND status = 'ACTIVE' LIMIT 500",
            &[("ads", Numbers(&ads))],
        );
        let held = self
            .query(catalog, ASSOCIATION, "getLineItemCreativeAssociationsByStatement", active)
            .await?;
        let ids: Vec<u64> = held.iter().flat_map(|own| own.values("creativeId")).collect();
        let creatives =
            self.query_ids(catalog, "Creative", "getCreativesByStatement", BY_IDS, &ids).await?;
        let reviews = creatives.iter().map(|own| Ok((own.value("id")?, creatives::review(own))));
        reviews.collect::<Result<_>>().map(Some)
    }
}

impl Reserves for AdManager {
    async fn reserve(&self, catalog: &Catalog, lines: &[LineItem]) -> Result<()> {
        let ids: Vec<u64> = lines.iter().map(|line| line.id).collect();
        let held = self.line_items(catalog, &ids).await?;
        let unreserved = held.iter().filter(|own| own.text("reservationStatus") != "RESERVED");
        let ids = unreserved.map(|own| own.value("id")).collect::<Result<_>>()?;
        self.act(catalog, "ReserveLineItems", "WHERE id IN (:ids)", ids).await
    }
}
