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
    /// The media buys that it has had a tag built for.
    media_buys: BTreeSet<String>,
}

fn library(cx: &Ctx<AdServer>) -> Records<'_, Hosted> {
    cx.records("creative")
}

async fn find(id: &str, cx: &Ctx<AdServer>) -> Result<Hosted> {
    let unknown = || Error::new(ErrorCode::CreativeNotFound, "no such creative").at("/creative_id");
    library(cx).get(id).await?.ok_or_else(unknown)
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
    async fn sync_creatives(
        &self,
        req: SyncCreativesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<SyncCreatives> {
        if req.delete_missing == Some(true) {
            let message = "creatives are archived on the ad server, not by leaving them out";
            return Err(Error::new(ErrorCode::UnsupportedFeature, message).at("/delete_missing"));
        }
        let mut rows = Vec::new();
        for creative in req.creatives.into_iter().flatten() {
            let draft = Draft::of(&creative);
            let mut row =
                SyncedCreative::new(creative.creative_id.clone(), CreativeAction::Created)
                    .status(draft.status());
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

    async fn list_creatives(
        &self,
        req: ListCreativesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<ListCreatives> {
        let ours = library(cx).all().await?.into_iter();
        let mut ours: HashMap<_, _> =
            ours.map(|hosted| (hosted.ad_server_id, hosted.creative_id)).collect();
        let mut creatives = Vec::new();
        for stored in ad_server::list(&cx.holder(), cx.upstream()).await? {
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

    async fn build_creative(
        &self,
        req: BuildCreativeRequest,
        cx: &Ctx<Self>,
    ) -> Reply<BuildCreative> {
        let Some(target) = req.target_capability_id else {
            return Err(Error::new(
                ErrorCode::UnsupportedFeature,
                "a creative has one tag, so name one target",
            ));
        };
        let mut assets = req.creative_manifest.map(|manifest| manifest.assets).unwrap_or_default();
        let (id, format) = match &req.creative_id {
            Some(id) => {
                let mut hosted = find(id, cx).await?;
                if req
                    .media_buy_id
                    .as_ref()
                    .is_some_and(|buy| hosted.media_buys.insert(buy.to_string()))
                {
                    library(cx).put(id, &hosted).await?;
                }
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
        if !formats::serves(&format, &target) {
            return Err(Error::new(
                ErrorCode::FormatNotSupported,
                "this creative cannot be served in that format",
            ));
        }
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

    async fn preview_creative(
        &self,
        req: PreviewCreativeRequest,
        cx: &Ctx<Self>,
    ) -> Reply<PreviewCreative> {
        let id = match (req.variant_id, req.creative_id, req.creative_manifest) {
            (None, Some(id), _) => find(&id, cx).await?.ad_server_id,
            // The ad server previews only what it stores, so a draft is stored apart from the library.
            (None, None, Some(manifest)) => {
                let mut creative = CreativeToSync::new("preview", "Preview", manifest.assets);
                creative.format_kind = manifest.format_kind;
                let draft = Draft::of(&creative);
                if draft.snippet.is_none() {
                    return Err(Error::invalid(
                        "/creative_manifest/assets",
                        "no tag can be written from these assets",
                    ));
                }
                draft.create(&format!("{}-previews", cx.holder()), None, cx.upstream()).await?
            }
            _ => {
                return Err(Error::new(
                    ErrorCode::UnsupportedFeature,
                    "the ad server keeps no served variants",
                ));
            }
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

    /// The ad server counts by creative, so a creative's figures cover every media buy that it ran in.
    async fn get_creative_delivery(
        &self,
        req: GetCreativeDeliveryRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetCreativeDelivery> {
        let period = ad_server::period(req.start_date, req.end_date)?;
        let ids: Option<BTreeSet<String>> =
            req.creative_ids.map(|ids| ids.iter().map(ToString::to_string).collect());
        let buys: Option<BTreeSet<String>> =
            req.media_buy_ids.map(|ids| ids.iter().map(ToString::to_string).collect());
        let mut creatives = Vec::new();
        for hosted in library(cx).all().await? {
            if ids.as_ref().is_none_or(|ids| ids.contains(&*hosted.creative_id))
                && buys.as_ref().is_none_or(|buys| !buys.is_disjoint(&hosted.media_buys))
            {
                let totals =
                    ad_server::delivery(&hosted.ad_server_id, &period, cx.upstream()).await?;
                creatives.push(
                    GetCreativeDeliveryCreative::new(
                        hosted.creative_id,
                        Vec::<CreativeVariant>::new(),
                    )
                    .totals(totals),
                );
            }
        }
        done(GetCreativeDeliveryResponse::new(period, billing::CURRENCY, creatives))
    }
}

/// Stores a creative, and gives the ad server's id of it. That id, and so the tag, survives an update.
async fn host(
    creative_id: CreativeId,
    draft: &Draft,
    known: Option<Hosted>,
    cx: &Ctx<AdServer>,
) -> Result<String> {
    let media_buys = match known {
        Some(known) if known.format == draft.format => {
            draft.update(&known.ad_server_id, cx.upstream()).await?;
            return Ok(known.ad_server_id);
        }
        // A creative's format is fixed, so a new one takes its place.
        Some(known) => {
            ad_server::archive(&known.ad_server_id, cx.upstream()).await?;
            known.media_buys
        }
        None => BTreeSet::new(),
    };
    let key = cx.idempotency_key().map(|key| format!("{key}:{creative_id}"));
    let ad_server_id = draft.create(&cx.holder(), key.as_deref(), cx.upstream()).await?;
    let hosted = Hosted { creative_id, ad_server_id, format: draft.format.to_owned(), media_buys };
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
    .capabilities(json!({ "creative": {
        "bills_through_adcp": true,
        "localization": { "locale_matching": "rfc4647_lookup" },
    }}))
    .configure(&config)
    .serve(config.listen())
    .await
}
