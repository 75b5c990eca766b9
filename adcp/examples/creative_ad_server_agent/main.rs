//! A creative agent with a library: it hosts a buyer's creatives on an ad server, and hands out their tags.
//!
//! The SDK checks each creative against its format, keeps what the buyer sent, and filters, sorts and pages lists.
//!
//! ```sh
//! adcp mock-server creative-ad-server &
//! cargo run --example creative_ad_server_agent -- --config adcp/examples/creative_ad_server_agent.toml
//! ```

mod ad_server;
mod billing;
mod formats;
mod tags;

use std::collections::{BTreeSet, HashMap};

use adcp::platform::Records;
use adcp::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::json;

use ad_server::{Draft, Tag};

struct AdServer {
    directory: Directory,
    contracts: billing::Contracts,
}

/// Ties a buyer's creative to the ad server's, which has no place for the buyer's ids.
#[derive(Serialize, Deserialize)]
struct Hosted {
    creative_id: CreativeId,
    ad_server_id: String,
    format: String,
    /// The ad server's creatives that it has taken the place of, whose delivery is still its own.
    #[serde(default)]
    replaced: Vec<String>,
}

fn library(cx: &Ctx<AdServer>) -> Records<'_, Hosted> {
    cx.records("creative")
}

async fn find(id: &str, cx: &Ctx<AdServer>) -> Result<Hosted> {
    let unknown = || Error::new(ErrorCode::CreativeNotFound, "no such creative").at("/creative_id");
    library(cx).get(id).await?.ok_or_else(unknown)
}

/// The creatives that the library has of these ids, or with no ids, all that it has.
async fn hosted(ids: Option<&[CreativeId]>, cx: &Ctx<AdServer>) -> Result<Vec<Hosted>> {
    let Some(ids) = ids else { return library(cx).all().await };
    let mut found = Vec::new();
    for id in BTreeSet::from_iter(ids) {
        found.extend(library(cx).get(id).await?);
    }
    Ok(found)
}

#[adcp::platform]
impl Platform for AdServer {
    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let found = self.directory.find(who, key)?;
        Ok(Account::new(found.account_id, found.mode, ())
            .with_header("x-network-code", &found.tenant))
    }

    /// The ad server makes one creative for one key, and every other write sets a value, so a lost request may run again.
    async fn reconcile(&self, _: &HeldClaim<'_>, _: &Ctx<Self>) -> Result<Settlement> {
        Ok(Settlement::repeatable())
    }
}

#[adcp::platform]
impl Creative for AdServer {
    #[applies(dry_run)]
    #[refuses(creatives(component_assets))]
    async fn sync_creatives(
        &self,
        req: SyncCreativesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<SyncCreatives> {
        let mut rows = Vec::new();
        for creative in req.creatives.into_iter().flatten() {
            let draft = Draft::of(&creative);
            let mut row =
                SyncedCreative::new(creative.creative_id.clone(), CreativeAction::Created)
                    .status(draft.status());
            let left_out = draft.snippet.iter().flat_map(|own| tags::left_out(&creative, own));
            let slots = Vec::from_iter(left_out).join(", ");
            if !slots.is_empty() {
                row = row
                    .warnings([format!("The tag neither shows nor fires these assets: {slots}.")]);
            }
            let known = library(cx).get(&creative.creative_id).await?;
            if known.is_some() {
                row.action = CreativeAction::Updated;
            }
            if req.dry_run != Some(true) {
                row.platform_id = Some(host(creative.creative_id, &draft, known, cx).await?);
            }
            rows.push(row);
        }
        done(SyncCreativesSuccess::new(rows))
    }

    #[applies(include_pricing)]
    async fn list_creatives(
        &self,
        req: ListCreativesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<ListCreatives> {
        let ids = req.filters.as_ref().and_then(|filters| filters.creative_ids.as_deref());
        let ours = hosted(ids, cx).await?.into_iter();
        let mut ours: HashMap<_, _> =
            ours.map(|hosted| (hosted.ad_server_id, hosted.creative_id)).collect();
        let wanted: Vec<&str> = ours.keys().map(String::as_str).collect();
        let mut creatives = Vec::new();
        for stored in ad_server::list(&wanted, cx.upstream()).await? {
            let Some(id) = ours.remove(&stored.creative_id) else { continue };
            let price = self.contracts.price(&stored.format_id, cx);
            let mut listed = stored.listed(id);
            listed.pricing_options =
                price.filter(|_| req.include_pricing == Some(true)).map(|own| vec![own.into()]);
            creatives.push(listed);
        }
        let count = creatives.len() as i64;
        done(ListCreativesResponse::new(
            CreativeQuerySummary::new(count, count),
            PaginationResponse::new(false),
            creatives,
        ))
    }

    /// Gives the one tag of a creative that the library has, or that of a placeholder.
    #[applies(media_buy_id, package_id)]
    #[refuses(creative_manifest, target_capability_ids, target_format_ids)]
    async fn build_creative(
        &self,
        req: BuildCreativeRequest,
        cx: &Ctx<Self>,
    ) -> Reply<BuildCreative> {
        let Some(target) = req.target_capability_id else {
            return Err(Error::invalid("/target_capability_id", "name the format of the tag"));
        };
        let mut assets = req.creative_manifest.map(|manifest| manifest.assets).unwrap_or_default();
        let (id, format) = match &req.creative_id {
            Some(id) => {
                let hosted = find(id, cx).await?;
                (hosted.ad_server_id, hosted.format)
            }
            None if target == formats::PLACEHOLDER => {
                let draft = Draft::placeholder();
                let id = draft.create(&cx.holder(), cx.idempotency_key(), cx.upstream()).await?;
                (id, draft.format.to_owned())
            }
            None => {
                return Err(Error::invalid(
                    "/creative_id",
                    "sync the creative, and then name it here",
                ));
            }
        };
        formats::check_serves(&format, &target)?;
        let placement = json!({ "creative_id": req.creative_id, "media_buy_id": req.media_buy_id, "package_id": req.package_id });
        Tag::render(&id, placement, cx.upstream()).await?.add_to(&mut assets, &target);
        let built = BuildCreativeSingle::new(CreativeManifest::new(assets));
        let Some(price) = self.contracts.price(&format, cx) else { return done(built) };
        // Serving is billed by the thousand, so a build itself is free.
        done(
            built
                .pricing_option_id(price.pricing_option_id)
                .vendor_cost(0)
                .currency(price.currency),
        )
    }

    /// Each preview comes both as an address and as HTML.
    #[applies(output_format)]
    async fn preview_creative(
        &self,
        req: PreviewCreativeRequest,
        cx: &Ctx<Self>,
    ) -> Reply<PreviewCreative> {
        let target = req.target_capability_id.as_deref();
        let check =
            |format: &str| target.map_or(Ok(()), |target| formats::check_serves(format, target));
        let id = match (req.creative_id, req.creative_manifest) {
            (Some(id), _) => {
                let hosted = find(&id, cx).await?;
                check(&hosted.format)?;
                hosted.ad_server_id
            }
            // The ad server previews only what it stores, so a draft is stored apart from the library.
            (None, Some(manifest)) => {
                let mut creative = CreativeToSync::new("preview", "Preview", manifest.assets);
                creative.format_kind = manifest.format_kind;
                creative.format_id = manifest.format_id;
                let draft = Draft::of(&creative);
                check(draft.format)?;
                if draft.snippet.is_none() {
                    let message = "no tag can be written from these assets";
                    return Err(Error::invalid("/creative_manifest/assets", message));
                }
                draft.create(&format!("{}-previews", cx.holder()), None, cx.upstream()).await?
            }
            (None, None) => return Err(Error::invalid("/creative_manifest", "send the creative")),
        };
        let tag = Tag::render(&id, json!({}), cx.upstream()).await?;
        let shown = PreviewRenderBoth::new("main", tag.preview_url, tag.tag_html, "primary");
        let preview = PreviewCreativeSinglePreview::new(
            id,
            [shown],
            PreviewCreativeSinglePreviewInput::new("default"),
        );
        done(PreviewCreativeSingle::new([preview]).quality_used(CreativeQuality::Production))
    }

    /// The ad server counts by creative, and cannot tell one media buy's impressions from another's.
    #[applies(start_date, end_date)]
    #[refuses(media_buy_ids)]
    async fn get_creative_delivery(
        &self,
        req: GetCreativeDeliveryRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetCreativeDelivery> {
        let period = ad_server::period(req.start_date, req.end_date)?;
        let mut unknown: BTreeSet<_> = req.creative_ids.iter().flatten().collect();
        let mut rows = Vec::new();
        for hosted in hosted(req.creative_ids.as_deref(), cx).await? {
            unknown.remove(&hosted.creative_id);
            let versions = [hosted.replaced, vec![hosted.ad_server_id]].concat();
            let totals = ad_server::delivery(&versions, &period, cx.upstream()).await?;
            let variants = Vec::<CreativeVariant>::new();
            rows.push(
                GetCreativeDeliveryCreative::new(hosted.creative_id, variants).totals(totals),
            );
        }
        let mut report = GetCreativeDeliveryResponse::new(period, billing::CURRENCY, rows);
        for id in unknown {
            let fault = ErrorInfo::new(ErrorCode::CreativeNotFound, format!("no creative is {id}"));
            report.errors.get_or_insert_default().push(fault.field("creative_ids"));
        }
        done(report)
    }
}

/// Stores a creative, and gives the ad server's id of it. That id, and so the tag, survives an update.
async fn host(
    creative_id: CreativeId,
    draft: &Draft,
    known: Option<Hosted>,
    cx: &Ctx<AdServer>,
) -> Result<String> {
    let replaced = match known {
        Some(known) if known.format == draft.format => {
            draft.update(&known.ad_server_id, cx.upstream()).await?;
            return Ok(known.ad_server_id);
        }
        // A creative's format is fixed, so a new one takes its place.
        Some(known) => {
            ad_server::archive(&known.ad_server_id, cx.upstream()).await?;
            [known.replaced, vec![known.ad_server_id]].concat()
        }
        None => Vec::new(),
    };
    let key = cx.idempotency_key().map(|key| format!("{key}:{creative_id}"));
    let ad_server_id = draft.create(&cx.holder(), key.as_deref(), cx.upstream()).await?;
    let hosted = Hosted { creative_id, ad_server_id, format: draft.format.to_owned(), replaced };
    library(cx).put(&hosted.creative_id, &hosted).await?;
    Ok(hosted.ad_server_id)
}

#[tokio::main]
async fn main() -> Result<()> {
    let config = Config::from_args()?;
    Server::new(
        AdServer { directory: config.directory(), contracts: config.adapter()? },
        config.api_keys(),
    )
    .claim(CreativeAdServer)
    .creative_formats(formats::all())
    .creative_preflight()
    .capabilities(
        CreativeCapabilities::new()
            .bills_through_adcp(true)
            .localization(CreativeCapabilitiesLocalization::new()),
    )
    .configure(&config)
    .serve(config.listen())
    .await
}
