//! An account's creatives. They are kept in the store, and each line item gets its own copy, with its own ids in the macros.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::booking::Booked;
use super::{
    Ad, AdServer, Catalog, Event, Format, LineItem, Media, Trafficker, label, unless_found,
};
use crate::creative::Macros;
use crate::domain::formats;
use crate::platform::{Platform, Records};
use crate::types::{
    CanonicalFormatKind, CreativeAction, CreativeAssignment, CreativeQuerySummary, CreativeStatus,
    CreativeToSync, DateTime, ErrorCode, FormatId, ListCreativesRequest, ListCreativesResponse,
    ListedCreative, PaginationResponse, Product, SyncCreativesRequest, SyncCreativesSuccess,
    SyncedCreative,
};
use crate::{Error, Result};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stored {
    pub id: String,
    pub ad: Ad,
    format_id: Option<Box<FormatId>>,
    format_kind: Option<CanonicalFormatKind>,
    created: DateTime,
    updated: DateTime,
}

impl Stored {
    /// It differs whenever what is served differs.
    pub fn version(&self) -> String {
        super::digest(
            &serde_json::json!([self.ad.media, self.ad.landing_page, self.ad.trackers]).to_string(),
        )
    }
}

fn macros<A: AdServer>(buy: &str, package: &str, creative: &str) -> Macros {
    A::macros()
        .value("MEDIA_BUY_ID", buy)
        .value("PACKAGE_ID", package)
        .value("CREATIVE_ID", creative)
}

impl<'a, P: Platform<Upstream = A>, A: AdServer> Trafficker<'a, P, A> {
    fn library(&self) -> Records<'a, Stored> {
        self.cx.records("trafficked creative")
    }

    /// The body of `sync_creatives`, which may declare `dry_run`. The handler needs `#[steps]`.
    pub async fn sync_creatives(
        &self,
        request: &SyncCreativesRequest,
    ) -> Result<SyncCreativesSuccess> {
        let sent = request.creatives.as_deref().unwrap_or_default();
        let ids: Vec<&str> = sent.iter().map(|own| own.creative_id.as_str()).collect();
        let library = self.library();
        let earlier = self
            .cx
            .step("earlier versions", || library.get_many(&ids))
            .repeatable()
            .may_stay()
            .await?;
        let on_sale = OnSale::of(&self.catalog);
        let mut rows = Vec::new();
        for (creative, old) in sent.iter().zip(earlier) {
            let checked = checked::<A>(creative, old.as_ref(), &on_sale);
            let (row, new) = checked.unwrap_or_else(|error| {
                (
                    SyncedCreative::new(&creative.creative_id, CreativeAction::Failed)
                        .errors([error]),
                    None,
                )
            });
            if let Some(new) = new.filter(|_| request.dry_run != Some(true)) {
                let restore = async |()| match &old {
                    Some(old) => library.put(&old.id, old).await,
                    None => library.delete(&new.id).await,
                };
                self.cx
                    .step(("creative", &*new.id), || library.put(&new.id, &new))
                    .repeatable()
                    .undo(restore)
                    .await?;
            }
            rows.push(row);
        }
        Ok(SyncCreativesSuccess::new(rows))
    }

    /// The body of `list_creatives`.
    pub async fn list_creatives(
        &self,
        request: &ListCreativesRequest,
    ) -> Result<ListCreativesResponse> {
        let all = match request.filters.as_ref().and_then(|own| own.creative_ids.as_ref()) {
            Some(ids) => self.stored(ids.iter().map(|id| id.as_str())).await?,
            None => self.library().all().await?,
        };
        let count = all.len() as i64;
        let listed = all.into_iter().map(|own| {
            let mut row = ListedCreative::new(
                own.id,
                own.ad.name,
                CreativeStatus::Approved,
                own.created,
                own.updated,
            );
            row.format_kind = own.format_kind.filter(|_| own.format_id.is_none());
            row.format_id = own.format_id;
            row
        });
        Ok(ListCreativesResponse::new(
            CreativeQuerySummary::new(count, count),
            PaginationResponse::new(false),
            listed,
        ))
    }

    /// The creatives of a list of assignments. One that is not synced yet is assigned again when it is.
    pub(super) async fn assigned(&self, assignments: &[CreativeAssignment]) -> Result<Vec<Stored>> {
        self.stored(assignments.iter().map(|own| own.creative_id.as_str())).await
    }

    /// Those of these creatives that are in the library, each once.
    async fn stored(&self, ids: impl Iterator<Item = &str>) -> Result<Vec<Stored>> {
        let ids = Vec::from_iter(BTreeSet::from_iter(ids));
        Ok(self.library().get_many(&ids).await?.into_iter().flatten().collect())
    }

    /// Makes a package's copy of a creative, puts it into the rotation, and notes it on the package.
    pub(super) async fn place(
        &self,
        booked: &mut Booked<A::Inventory>,
        creative: &Stored,
        may_exist: bool,
    ) -> Result<()> {
        let (server, catalog, line) = (self.cx.upstream(), &*self.catalog, &booked.line);
        let (package, mut ad) = (line.id.to_string(), creative.ad.clone());
        let reference = self.reference(&[&package, &creative.id, &creative.version()]);
        ad.name = format!("{} [{reference}]", label(&ad.name, 200));
        ad.translate(&macros::<A>(&line.order, &package, &creative.id), A::CLICK_PREFIX)?;
        let find = || server.find_ad(catalog, line, &ad);
        let create = || unless_found(may_exist.then(find), server.create_ad(catalog, line, &ad));
        let id = self
            .cx
            .step(("ad", step_key(line, &creative.id)), create)
            .find(find)
            .may_stay()
            .await?;
        self.rotate(line, &creative.id, id, true).await?;
        booked.versions.insert(creative.id.clone(), creative.version());
        booked.line.ads.insert(creative.id.clone(), id);
        Ok(())
    }

    /// Puts an ad into its line item's rotation, or takes it out.
    pub(super) async fn rotate(
        &self,
        line: &LineItem<A::Inventory>,
        creative: &str,
        ad: u64,
        serves: bool,
    ) -> Result<()> {
        let (server, catalog) = (self.cx.upstream(), &*self.catalog);
        let name = (if serves { "ad on" } else { "ad off" }, step_key(line, creative));
        self.cx
            .step(name, || server.set_ad(catalog, line, ad, serves))
            .repeatable()
            .undo(|()| server.set_ad(catalog, line, ad, !serves))
            .await
    }
}

/// Names a creative on a line item by the number of its package, which ends the line item's reference.
fn step_key<I>(line: &LineItem<I>, creative: &str) -> String {
    format!("{creative} on {}", line.reference.rsplit('-').next().unwrap_or_default())
}

/// The formats of a products file, and for each of them a product that has it.
struct OnSale<'a> {
    formats: BTreeSet<Format>,
    products: Vec<&'a Product>,
}

impl<'a> OnSale<'a> {
    fn of<A: AdServer>(catalog: &'a Catalog<A>) -> Self {
        let (mut formats, mut products) = (BTreeSet::new(), Vec::new());
        for (listing, product) in catalog.listings().zip(catalog.products()) {
            let known = formats.len();
            formats.extend(listing.formats());
            if formats.len() > known {
                products.push(&**product);
            }
        }
        OnSale { formats, products }
    }

    /// Refuses a creative that every package would refuse.
    fn check(&self, creative: &CreativeToSync) -> Result<()> {
        if self.products.iter().any(|product| formats::fits(product, creative)) {
            return Ok(());
        }
        let names = Vec::from_iter(self.formats.iter().map(Format::to_string)).join(", ");
        let message = format!("the creative fits none of this seller's formats: {names}");
        Err(Error::new(ErrorCode::FormatNotSupported, message))
    }
}

/// A creative's row, and its record if that is to be stored.
fn checked<A: AdServer>(
    creative: &CreativeToSync,
    old: Option<&Stored>,
    on_sale: &OnSale<'_>,
) -> Result<(SyncedCreative, Option<Stored>)> {
    let ad = Ad::of(creative)?;
    if ad.media.is_video() && !A::HAS_VIDEO {
        return Err(Error::new(ErrorCode::FormatNotSupported, "this seller serves no video"));
    }
    let has_no_click = ad.landing_page.is_none() && matches!(ad.media, Media::Image { .. });
    if has_no_click && ad.trackers_for(Event::Click).next().is_some() {
        return Err(Error::new(
            ErrorCode::CreativeRejected,
            "a click tracker needs a landing page",
        ));
    }
    A::check_ad(&ad)?;
    // A buy may still run a format that has been taken off sale, and its creatives can be revised.
    if old.is_none_or(|old| !old.ad.media.has_shape_of(&ad.media)) {
        on_sale.check(creative)?;
    }
    let (now, id) = (DateTime::now(), creative.creative_id.to_string());
    let (format_id, format_kind) = (creative.format_id.clone(), creative.format_kind.clone());
    let action = match old {
        Some(old)
            if (&old.ad, &old.format_id, &old.format_kind) == (&ad, &format_id, &format_kind) =>
        {
            CreativeAction::Unchanged
        }
        Some(_) => CreativeAction::Updated,
        None => CreativeAction::Created,
    };
    let mut row = SyncedCreative::new(&id, action.clone()).status(CreativeStatus::Approved);
    let (macros, mut copy) = (macros::<A>("", "", ""), ad.clone());
    let (markup, urls) = copy.texts();
    let mut unmapped =
        BTreeSet::from_iter(markup.iter().flat_map(|own| macros.unmapped(own)).map(str::to_owned));
    for url in urls {
        unmapped.extend(macros.unmapped(url).map(str::to_owned));
        // A parameter is dropped for a macro of the buyer's own too.
        unmapped.extend(macros.translate(url).map_err(Error::config)?.unmapped_macros);
    }
    let unmapped = Vec::from_iter(unmapped).join(", ");
    if !unmapped.is_empty() {
        row = row.warnings([format!(
            "The ad server cannot fill these macros, so they are left out: {unmapped}"
        )]);
    }
    let created = old.map_or_else(|| now.clone(), |old| old.created.clone());
    let new = Stored { id, ad, format_id, format_kind, created, updated: now };
    Ok((row, (action != CreativeAction::Unchanged).then_some(new)))
}
