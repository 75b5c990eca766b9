//! A social platform's seller: it takes a buyer's audiences, catalogs, creatives and conversion events.
//!
//! The SDK signs in with OAuth, answers discovery from what was synced, and screens events by their source.
//!
//! ```sh
//! adcp mock-server sales-social &
//! cargo run --example social_seller -- --config adcp/examples/social_seller.toml
//! ```

mod audiences;
mod catalogs;
mod creatives;
mod events;
mod network;

use adcp::prelude::*;
use jiff::{Timestamp, tz::TimeZone};
use serde_json::json;

use network::Network;

struct Social {
    directory: Directory,
}

#[adcp::platform]
impl Platform for Social {
    /// The platform's id of the advertiser.
    type Account = String;

    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let found = self.directory.find(who, key)?;
        Ok(Account::new(found.account_id, found.mode, found.tenant))
    }

    /// A sync may run again, since the platform creates once for one key. It would count an event twice.
    async fn reconcile(&self, lost: &HeldClaim<'_>, _: &Ctx<Self>) -> Result<Settlement> {
        Ok(match lost.tool() {
            "log_event" => Settlement::unknown(),
            _ => Settlement::repeatable(),
        })
    }
}

#[adcp::platform]
impl Sales for Social {
    async fn sync_audiences(
        &self,
        req: SyncAudiencesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<SyncAudiences> {
        refuse_deletion(req.delete_missing)?;
        let Some(audiences) = req.audiences else {
            return done(SyncAudiencesSuccess::new(audiences::list(Network(cx)).await?));
        };
        let mut rows = Vec::new();
        for audience in audiences {
            let failed = SyncedAudience::new(&audience.audience_id, SyncedAudienceAction::Failed);
            rows.push(
                audiences::sync(audience, Network(cx))
                    .await
                    .unwrap_or_else(|error| failed.errors([error])),
            );
        }
        done(SyncAudiencesSuccess::new(rows))
    }

    async fn sync_catalogs(&self, req: SyncCatalogsRequest, cx: &Ctx<Self>) -> Reply<SyncCatalogs> {
        refuse_deletion(req.delete_missing)?;
        let mut rows = Vec::new();
        for catalog in req.catalogs.into_iter().flatten() {
            let failed = SyncedCatalog::new(
                catalog.catalog_id.clone().unwrap_or_default(),
                CatalogAction::Failed,
            );
            let synced = catalogs::sync(catalog, req.dry_run == Some(true), Network(cx)).await;
            rows.push(synced.unwrap_or_else(|error| failed.errors([error])));
        }
        done(SyncCatalogsSuccess::new(rows))
    }

    async fn sync_event_sources(
        &self,
        req: SyncEventSourcesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<SyncEventSources> {
        refuse_deletion(req.delete_missing)?;
        let mut rows = Vec::new();
        for source in req.event_sources.into_iter().flatten() {
            let failed =
                SyncedEventSource::new(&source.event_source_id, SyncedEventSourceAction::Failed);
            rows.push(
                events::sync(source, Network(cx))
                    .await
                    .unwrap_or_else(|error| failed.errors([error])),
            );
        }
        done(SyncEventSourcesSuccess::new(rows))
    }

    async fn log_event(&self, req: LogEventRequest, cx: &Ctx<Self>) -> Reply<LogEvent> {
        done(events::log(req, Network(cx)).await?)
    }
}

#[adcp::platform]
impl Creative for Social {
    async fn sync_creatives(
        &self,
        req: SyncCreativesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<SyncCreatives> {
        refuse_deletion(req.delete_missing)?;
        let advertiser = Network(cx).advertiser().await?;
        let mut rows = Vec::new();
        for creative in req.creatives.into_iter().flatten() {
            let failed = SyncedCreative::new(creative.creative_id.clone(), CreativeAction::Failed);
            let synced =
                creatives::sync(creative, &advertiser, req.dry_run == Some(true), Network(cx))
                    .await;
            rows.push(synced.unwrap_or_else(|error| failed.errors([error])));
        }
        done(SyncCreativesSuccess::new(rows))
    }

    async fn list_creatives(
        &self,
        _: ListCreativesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<ListCreatives> {
        let creatives = creatives::list(Network(cx)).await?;
        let summary = CreativeQuerySummary::new(creatives.len() as i64, creatives.len() as i64);
        done(ListCreativesResponse::new(summary, PaginationResponse::new(false), creatives))
    }

    async fn preview_creative(
        &self,
        req: PreviewCreativeRequest,
        _: &Ctx<Self>,
    ) -> Reply<PreviewCreative> {
        let manifest = req
            .creative_manifest
            .ok_or_else(|| Error::invalid("/creative_manifest", "send the creative"))?;
        let page = creatives::preview(&manifest);
        // The platform hosts no previews, so the address holds the page itself.
        let address: String = page.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let shown = PreviewRenderBoth::new(
            "feed",
            format!("data:text/html;charset=utf-8,{address}"),
            page,
            "primary",
        );
        let preview = PreviewCreativeSinglePreview::new(
            "feed",
            [shown],
            PreviewCreativeSinglePreviewInput::new("default"),
        );
        done(PreviewCreativeSingle::new([preview]).quality_used(CreativeQuality::Draft))
    }
}

#[adcp::platform]
impl Accounts for Social {
    /// The platform tells an advertiser's currency and clock, but not its spend.
    async fn get_account_financials(
        &self,
        req: GetAccountFinancialsRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetAccountFinancials> {
        let advertiser = Network(cx).advertiser().await?;
        let today = Timestamp::now().to_zoned_datetime(TimeZone::UTC).date();
        let this_month = || {
            DateRange::new(today.first_of_month().to_string(), today.last_of_month().to_string())
        };
        let period = req.period.map_or_else(this_month, |period| *period);
        done(GetAccountFinancialsSuccess::new(
            req.account,
            advertiser.currency,
            period,
            advertiser.timezone,
        ))
    }
}

fn refuse_deletion(delete_missing: Option<bool>) -> Result<()> {
    match delete_missing {
        Some(true) => Err(network::unsupported("delete anything").at("/delete_missing")),
        _ => Ok(()),
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let config = Config::from_args()?;
    Server::new(Social { directory: config.directory() }, config.api_keys())
        .claim(SalesSocial)
        .creative_formats(creatives::formats())
        .creative_preflight()
        .capabilities(json!({ "account": { "account_financials": true } }))
        .configure(&config)
        .serve(config.listen())
        .await
}
