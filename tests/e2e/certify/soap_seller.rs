//! An adapter for the SOAP ad server of `adcp_tests::soap`, as a new user would write it. It has no code for tests.

use adcp::creative::Assets;
use adcp::prelude::*;
use adcp::terms::Policy;
use adcp_tests::soap::{self, Answer, Banner, Call, Campaign, Flight, Operation, Placement};
use serde::{Deserialize, Serialize};
use serde_json::json;

const SITE: &str = "publisher.example";

struct Seller(Directory);

/// The job that waits for a campaign's sign-off.
#[derive(Serialize, Deserialize)]
struct Signoff(u64);

fn terms() -> Policy {
    Policy::new().viewability("mrc", "verifier.example", 0.7, 0.7).billing(SITE, 15.0, 15.0)
}

async fn call(cx: &Ctx<Seller>, operation: Operation) -> Result<Answer> {
    let writes = matches!(operation, Operation::SaveCampaign(_) | Operation::SaveBanner(_));
    let request = cx
        .upstream()
        .request(axum::http::Method::POST, ["soap"])
        .body("text/xml", soap::seal(Call { operation }));
    let text = match if writes { request } else { request.read_only() }.bytes().await {
        Err(error) if error.upstream_status() == Some(500) => {
            return Err(Error::new(ErrorCode::InvalidRequest, "the ad server refused the request")
                .wrote_nothing());
        }
        answered => answered?,
    };
    soap::open(&String::from_utf8_lossy(&text)).map_err(Error::internal)
}

async fn campaigns(cx: &Ctx<Seller>, ids: Option<&[MediaBuyId]>) -> Result<Vec<Campaign>> {
    let mut all = call(cx, Operation::FindCampaigns { advertiser: cx.holder() }).await?.campaign;
    all.retain(|own| {
        own.state != "SIGNOFF" && ids.is_none_or(|ids| ids.contains(&own.id.to_string().into()))
    });
    Ok(all)
}

async fn banners(cx: &Ctx<Seller>) -> Result<Vec<Banner>> {
    Ok(call(cx, Operation::FindBanners { advertiser: cx.holder() }).await?.banner)
}

async fn save(cx: &Ctx<Seller>, campaign: &Campaign) -> Result<Campaign> {
    let saved = call(cx, Operation::SaveCampaign(campaign.clone())).await?.campaign.pop();
    saved.ok_or_else(|| Error::internal("the ad server gave no campaign"))
}

fn product(own: &Placement) -> Result<Product> {
    let (id, kind, asset, mut params) = match own.seconds {
        0 => (
            format!("display_{}x{}", own.width, own.height),
            "image",
            "image",
            json!({ "width": own.width, "height": own.height }),
        ),
        seconds => (
            format!("video_{seconds}s"),
            "video_hosted",
            "video",
            json!({ "duration_ms_exact": seconds * 1000 }),
        ),
    };
    params["slots"] = json!([
        { "asset_group_id": format!("{asset}_main"), "asset_type": asset, "required": true },
        { "asset_group_id": "impression_tracker", "asset_type": "pixel_tracker" },
    ]);
    let named = FormatId::new(format!("https://ads.{SITE}"), &id);
    let option = json!({ "format_option_id": id, "format_kind": kind, "params": params, "v1_format_ref": [named] });
    let site = PublisherPropertySelectorAll::new().publisher_domain(SITE);
    let reports = ReportingCapabilities::new(
        ["daily"],
        60,
        "America/New_York",
        true,
        ["impressions", "spend"],
        "lifetime_only",
    );
    let price = CpmOption::new("cpm", "USD").fixed_price(own.cpm);
    let product = Product::new(
        own.id.to_string(),
        &own.name,
        &own.name,
        [site],
        "guaranteed",
        [price],
        reports,
    );
    Ok(terms().declare(
        product
            .format_ids([named])
            .format_options([ProductFormatDeclaration::from_value(&option)?]),
    ))
}

fn target(flight: &mut Flight, asked: Option<&TargetingInput>) {
    let Some(asked) = asked else { return };
    if !asked.geo_countries.is_absent() {
        flight.country = asked.geo_countries.value().cloned().unwrap_or_default();
    }
    flight.device =
        asked.device_type.value().into_iter().flatten().map(ToString::to_string).collect();
}

fn assign(flight: &mut Flight, asked: Option<&Vec<CreativeAssignment>>, banners: &[Banner]) {
    let Some(asked) = asked else { return };
    let assigned =
        banners.iter().filter(|own| asked.iter().any(|it| it.creative_id == own.name.as_str()));
    flight.banner = assigned.map(|own| own.id).collect();
}

fn status(own: &Campaign) -> MediaBuyStatus {
    let has_begun = DateTime::from(own.start.as_str())
        .timestamp()
        .is_ok_and(|start| start <= jiff::Timestamp::now());
    match own.state.as_str() {
        "ARCHIVED" => MediaBuyStatus::Canceled,
        _ if own.flight.iter().all(|flight| flight.banner.is_empty()) => {
            MediaBuyStatus::PendingCreatives
        }
        _ if !has_begun => MediaBuyStatus::PendingStart,
        "PAUSED" => MediaBuyStatus::Paused,
        _ => MediaBuyStatus::Active,
    }
}

fn booked(own: &Campaign) -> CreateMediaBuySuccess {
    let packages = own.flight.iter().map(|flight| Package::new(flight.id.to_string()));
    CreateMediaBuySuccess::new(
        own.id.to_string(),
        DateTime::from(own.created.as_str()),
        1,
        packages,
    )
    .media_buy_status(status(own))
}

fn state(own: &Campaign, banners: &[Banner]) -> MediaBuyState {
    let package = |flight: &Flight| {
        let placed = banners.iter().filter(|banner| flight.banner.contains(&banner.id));
        let mut package = PackageState::new(flight.id.to_string())
            .product_id(flight.placement.to_string())
            .budget(flight.cents as f64 / 100.0)
            .creative_approvals(
                placed.map(|banner| PackageCreativeApproval::new(&banner.name, "approved")),
            );
        let countries = Some(flight.country.clone()).filter(|all| !all.is_empty());
        package.targeting_overlay =
            countries.map(|all| Box::new(Targeting::new().geo_countries(all)));
        package
    };
    let total = own.flight.iter().map(|flight| flight.cents).sum::<i64>() as f64 / 100.0;
    let created = DateTime::from(own.created.as_str());
    let mut state = MediaBuyState::new(
        own.id.to_string(),
        status(own),
        "USD",
        total,
        created,
        1,
        own.flight.iter().map(package),
    );
    [state.start_time, state.end_time] =
        [&own.start, &own.end].map(|at| (!at.is_empty()).then(|| at.as_str().into()));
    state
}

#[adcp::platform(jobs(Signoff))]
impl Platform for Seller {
    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let found = self.0.find(who, key)?;
        Ok(Account::new(found.account_id, found.mode, ()))
    }
}

#[adcp::platform]
impl Sales for Seller {
    async fn get_products(&self, _: GetProductsRequest, cx: &Ctx<Self>) -> Reply<GetProducts> {
        let placements = call(cx, Operation::ListPlacements).await?.placement;
        let products = placements.iter().map(product).collect::<Result<Vec<_>>>()?;
        done(GetProductsResponse::new().products(products).cache_scope("account"))
    }

    #[applies(packages(targeting_overlay(geo_countries, device_type)))]
    #[refuses(paused, packages(paused))]
    async fn create_media_buy(
        &self,
        req: CreateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<CreateMediaBuy> {
        let (banners, reference) = (banners(cx).await?, cx.idempotency_key().unwrap_or_default());
        let mut new = Campaign {
            advertiser: cx.holder(),
            reference: reference.to_owned(),
            ..Campaign::default()
        };
        for (line, asked) in cx.order().lines().zip(req.packages.iter().flatten()) {
            let placement = line
                .product_id
                .parse()
                .map_err(|_| Error::new(ErrorCode::ProductNotFound, "no such placement"))?;
            let mut flight = Flight { placement, cents: line.budget.minor(), ..Flight::default() };
            target(&mut flight, asked.targeting_overlay.as_deref());
            assign(&mut flight, asked.creative_assignments.as_ref(), &banners);
            (new.start, new.end) = (line.flight.start.to_string(), line.flight.end.to_string());
            new.flight.push(flight);
        }
        let earlier = async || {
            let all =
                call(cx, Operation::FindCampaigns { advertiser: cx.holder() }).await?.campaign;
            Ok(all.into_iter().find(|own| own.reference == reference))
        };
        let campaign = cx.step("campaign", || save(cx, &new)).find(earlier).await?;
        if campaign.state == "SIGNOFF" {
            cx.defer(Signoff(campaign.id))
        } else {
            done(booked(&campaign))
        }
    }

    #[applies(packages(targeting_overlay(geo_countries, device_type)))]
    #[refuses(packages(paused, canceled))]
    async fn update_media_buy(
        &self,
        req: UpdateMediaBuyRequest,
        cx: &Ctx<Self>,
    ) -> Reply<UpdateMediaBuy> {
        let found = campaigns(cx, Some(std::slice::from_ref(&req.media_buy_id))).await?.pop();
        let mut campaign =
            found.ok_or_else(|| Error::new(ErrorCode::MediaBuyNotFound, "no such media buy"))?;
        if let Some(paused) = req.paused {
            campaign.state = if paused { "PAUSED" } else { "LIVE" }.to_owned();
        }
        if req.canceled.is_some() {
            campaign.state = "ARCHIVED".to_owned();
        }
        match req.start_time.as_deref() {
            Some(StartTiming::At(start)) => campaign.start = start.to_string(),
            Some(_) => campaign.start = DateTime::now().to_string(),
            None => {}
        }
        req.end_time.iter().for_each(|end| campaign.end = end.to_string());
        let banners = banners(cx).await?;
        for update in req.packages.iter().flatten() {
            let flight = campaign
                .flight
                .iter_mut()
                .find(|own| update.package_id == own.id.to_string().as_str());
            let flight =
                flight.ok_or_else(|| Error::new(ErrorCode::PackageNotFound, "no such package"))?;
            if let Some(budget) = update.budget.value() {
                flight.cents = Money::new(*budget, "USD")?.minor();
            }
            target(flight, update.targeting_overlay.as_deref());
            assign(flight, update.creative_assignments.as_ref(), &banners);
        }
        cx.step("campaign", async || save(cx, &campaign).await.map(drop)).repeatable().await?;
        done(UpdateMediaBuySuccess::new(req.media_buy_id, 1))
    }

    #[reports(start_time, end_time, packages(targeting_overlay(geo_countries)))]
    async fn get_media_buys(
        &self,
        req: GetMediaBuysRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetMediaBuys> {
        let (found, banners) =
            (campaigns(cx, req.media_buy_ids.as_deref()).await?, banners(cx).await?);
        done(GetMediaBuysResponse::new(found.iter().map(|own| state(own, &banners))))
    }

    /// The ad server serves no ads, so nothing is ever delivered.
    async fn get_media_buy_delivery(
        &self,
        req: GetMediaBuyDeliveryRequest,
        cx: &Ctx<Self>,
    ) -> Reply<GetMediaBuyDelivery> {
        let row = |own: &Campaign| {
            let line = |flight: &Flight| {
                PackageDelivery::new(flight.id.to_string(), 0.0, "cpm", 0.0, "USD").impressions(0.0)
            };
            let totals = MediaBuyDeliveryTotals::new().impressions(0.0).spend(0.0);
            MediaBuyDelivery::new(
                own.id.to_string(),
                status(own).as_str(),
                totals,
                own.flight.iter().map(line),
            )
        };
        let found = campaigns(cx, req.media_buy_ids.as_deref()).await?;
        let since = found.first().map_or_else(DateTime::now, |own| own.created.as_str().into());
        done(
            GetMediaBuyDeliveryResponse::new(
                ReportingPeriod::new(since, DateTime::now()),
                found.iter().map(row),
            )
            .currency("USD"),
        )
    }
}

#[adcp::platform]
impl Creative for Seller {
    async fn sync_creatives(
        &self,
        req: SyncCreativesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<SyncCreatives> {
        let (known, mut rows) = (banners(cx).await?, Vec::new());
        for creative in req.creatives.iter().flatten() {
            let name = creative.creative_id.as_str();
            let file = Assets::of(&creative.assets).all().find_map(|asset| match asset {
                AssetUnion::Image(own) => Some((own.url.to_string(), own.width, own.height, 0)),
                AssetUnion::Video(own) => Some((
                    own.url.to_string(),
                    own.width,
                    own.height,
                    own.duration_ms.unwrap_or(30_000) / 1000,
                )),
                _ => None,
            });
            let Some((url, width, height, seconds)) = file else {
                let error =
                    Error::new(ErrorCode::FormatNotSupported, "a banner is an image or a video");
                rows.push(SyncedCreative::new(name, "failed").errors([error]));
                continue;
            };
            let banner = Banner {
                advertiser: cx.holder(),
                name: name.to_owned(),
                url,
                width,
                height,
                seconds,
                ..Banner::default()
            };
            let save = async || call(cx, Operation::SaveBanner(banner.clone())).await.map(drop);
            cx.step(("banner", name), save).repeatable().await?;
            let action =
                if known.iter().any(|own| own.name == name) { "updated" } else { "created" };
            rows.push(SyncedCreative::new(name, action).status("approved"));
        }
        done(SyncCreativesSuccess::new(rows))
    }

    async fn list_creatives(
        &self,
        _: ListCreativesRequest,
        cx: &Ctx<Self>,
    ) -> Reply<ListCreatives> {
        let all = banners(cx).await?;
        let row = |own: &Banner| {
            let at = DateTime::from(own.created.as_str());
            let kind = if own.seconds == 0 { "image" } else { "video_hosted" };
            ListedCreative::new(own.name.as_str(), &own.name, "approved", at.clone(), at)
                .format_kind(kind)
        };
        let summary = CreativeQuerySummary::new(all.len() as i64, all.len() as i64);
        done(ListCreativesResponse::new(
            summary,
            PaginationResponse::new(false),
            all.iter().map(row),
        ))
    }
}

#[adcp::platform]
impl Resume<Signoff> for Seller {
    async fn resume(&self, job: Signoff, cx: &Ctx<Self>) -> Reply<CreateMediaBuy> {
        match campaigns(cx, Some(&[job.0.to_string().into()])).await?.pop() {
            Some(campaign) => done(booked(&campaign)),
            None => cx.defer(job),
        }
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let config = Config::from_args()?;
    Server::new(Seller(config.directory()), config.api_keys())
        .claim(SalesGuaranteed)
        .terms(terms())
        .capabilities(json!({ "media_buy": { "buying_modes": ["brief", "wholesale", "refine"] } }))
        .configure(&config)
        .serve(config.listen())
        .await
}
