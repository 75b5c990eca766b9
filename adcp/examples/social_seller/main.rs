//! A social platform's seller: it takes a buyer's audiences, catalogs, creatives and conversion events.
//!
//! The SDK signs in with OAuth, screens events by their source, and drops those that were logged before.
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

// The platform cannot remove anything or fetch a feed, so no handler declares those fields, and the SDK refuses them.
#[adcp::platform]
impl Sales for Social {
    async fn sync_audiences(
        &self,
        req: SyncAudiencesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<SyncAudiences> {
        let statuses = audiences::statuses(Network(cx)).await?;
        let Some(audiences) = &req.audiences else {
            return done(SyncAudiencesSuccess::new(audiences::list(&statuses, Network(cx)).await?));
        };
        let mut rows = Vec::new();
        for (index, audience) in audiences.iter().enumerate() {
            let failed = SyncedAudience::new(&audience.audience_id, SyncedAudienceAction::Failed);
            let synced = audiences::sync(audience, index, &statuses, Network(cx)).await;
            rows.push(row_or(synced, |error| failed.errors([error]))?);
        }
        done(SyncAudiencesSuccess::new(rows))
    }

    #[applies(dry_run)]
    async fn sync_catalogs(&self, req: SyncCatalogsRequest, cx: &Ctx<Self>) -> Reply<SyncCatalogs> {
        let sizes = catalogs::sizes(Network(cx)).await?;
        let Some(catalogs) = &req.catalogs else {
            return done(SyncCatalogsSuccess::new(catalogs::list(&sizes, Network(cx)).await?));
        };
        if req.validation_mode != Some(ValidationMode::Lenient) {
            for (index, catalog) in catalogs.iter().enumerate() {
                catalogs::check(catalog, index)?;
            }
        }
        let mut rows = Vec::new();
        for (index, catalog) in catalogs.iter().enumerate() {
            let id = catalog.catalog_id.as_deref().unwrap_or_default();
            let failed = SyncedCatalog::new(id, CatalogAction::Failed);
            let synced = match catalogs::check(catalog, index) {
                Ok(()) => {
                    catalogs::sync(catalog, req.dry_run == Some(true), &sizes, Network(cx)).await
                }
                Err(error) => Err(error),
            };
            rows.push(row_or(synced, |error| failed.errors([error]))?);
        }
        done(SyncCatalogsSuccess::new(rows))
    }

    async fn sync_event_sources(
        &self,
        req: SyncEventSourcesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<SyncEventSources> {
        let pixels = events::pixels(Network(cx)).await?;
        let Some(sources) = &req.event_sources else {
            return done(SyncEventSourcesSuccess::new(events::list(&pixels, Network(cx)).await?));
        };
        let mut rows = Vec::new();
        for (index, source) in sources.iter().enumerate() {
            let failed =
                SyncedEventSource::new(&source.event_source_id, SyncedEventSourceAction::Failed);
            let synced = events::sync(source, index, &pixels, Network(cx)).await;
            rows.push(row_or(synced, |error| failed.errors([error]))?);
        }
        done(SyncEventSourcesSuccess::new(rows))
    }

    async fn log_event(&self, req: LogEventRequest, cx: &Ctx<Self>) -> Reply<LogEvent> {
        done(events::log(req, Network(cx)).await?)
    }
}

#[adcp::platform]
impl Creative for Social {
    #[applies(dry_run)]
    async fn sync_creatives(
        &self,
        req: SyncCreativesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<SyncCreatives> {
        let advertiser = Network(cx).advertiser().await?;
        let mut rows = Vec::new();
        for creative in req.creatives.into_iter().flatten() {
            let failed = SyncedCreative::new(creative.creative_id.clone(), CreativeAction::Failed);
            let synced =
                creatives::sync(creative, &advertiser, req.dry_run == Some(true), Network(cx))
                    .await;
            rows.push(row_or(synced, |error| failed.errors([error]))?);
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

    #[applies(output_format)]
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
    /// Each of a caller's accounts is its one advertiser, whose currency and clock are the platform's to set.
    async fn sync_accounts(&self, req: SyncAccountsRequest, cx: &Ctx<Self>) -> Reply<SyncAccounts> {
        let advertiser = Network(cx).advertiser().await?;
        let mut currencies = req.accounts.iter().filter_map(|entry| entry.currency.as_ref());
        if currencies.any(|currency| *currency != advertiser.currency) {
            let message = format!("the advertiser is billed in {}", advertiser.currency);
            return Err(Error::new(ErrorCode::ValidationError, message));
        }
        let row = SyncedAccount::new(SyncedAccountAction::Unchanged).timezone(advertiser.timezone);
        done(SyncAccountsSuccess::new([row]))
    }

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

/// An item's row, or that of its refusal. After an outage the platform may have the item all the
/// same, so that fails the request, and the buyer's retry finishes it.
fn row_or<Row>(synced: Result<Row>, failed: impl FnOnce(Error) -> Row) -> Result<Row> {
    synced.or_else(|error| if error.is_transient() { Err(error) } else { Ok(failed(error)) })
}

#[tokio::main]
async fn main() -> Result<()> {
    let config = Config::from_args()?;
    Server::new(Social { directory: config.directory() }, config.api_keys())
        .claim(SalesSocial)
        .creative_formats(creatives::formats())
        .creative_preflight()
        .capabilities(json!({ "account": {
            "account_financials": true,
            "timezone": AccountTimezoneCapability::new(AccountTimezoneCapabilityMode::AccountFixed)
                .account_selection(AccountTimezoneCapabilityAccountSelection::SellerAssigned),
        } }))
        .configure(&config)
        .serve(config.listen())
        .await
}
