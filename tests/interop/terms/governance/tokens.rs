//! What a live seller makes of tokens that are not right.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use adcp::governance::{Claims, Issuer, Phase, new_id};
use adcp::prelude::*;
use adcp::server::WebhookSettings;
use adcp::store::Store;
use adcp::wire::signing::{Algorithm, Signer, SigningKey};
use adcp_tests::net::until;
use adcp_tests::shop::{account, call};
use axum::{Json, Router, routing::get};
use serde_json::{Value, json};

use super::world::*;

const CREATE: &str = "create_media_buy";

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`verifying_tokens` runs it"]
async fn a_forged_expired_revoked_replayed_or_re_aimed_token_books_nothing() {
    let World { shop, seller, governor, .. } = World::start(3600).await;
    governor.plan("p", 1000, Value::Null).await;
    let (url, request) = (seller.url(), order(100));
    let send = async |caller: &str, request: Value| call(&seller, caller, CREATE, request).await;

    let dropped = governor.check("p", &url, CREATE, &request, 100).await;
    let freed = governor.withdraw(BUYING, "p", &dropped["governance_context"]).await;
    assert_eq!(freed["plan_summary"]["budget_remaining"], 1000, "{freed}");
    let revoked = send("live", with_token(&request, dropped["governance_context"].clone())).await;
    assert_eq!(reason(&revoked), "token_revoked");

    let (issuer, right) = (governor.issuer(), || governor.claims(&url, CREATE, &request, 100));
    let stranger = SigningKey::generate(Algorithm::Ed25519).unwrap().0;
    let unknown = Issuer::new(&governor.url, stranger.clone()).unwrap();
    let forger =
        Issuer::new(&governor.url, stranger.with_kid(issuer.keys().keys[0].kid())).unwrap();
    let (hour_ago, other) = (right().iat - 3600, "https://other.example/mcp".to_owned());
    for (issuer, claims, expected) in [
        (&forger, right(), "token_invalid"),
        (&unknown, right(), "key_unknown"),
        (&issuer, Claims { iss: other.clone(), ..right() }, "issuer_not_authorized"),
        (&issuer, Claims { iat: hour_ago, exp: hour_ago + 900, ..right() }, "token_expired"),
        (&issuer, Claims { aud: other, ..right() }, "token_not_applicable"),
        (&issuer, Claims { phase: Phase::Purchase, ..right() }, "token_not_applicable"),
        (&issuer, governor.claims(&url, "buy_products", &request, 100), "token_not_applicable"),
        (&issuer, governor.claims(&url, CREATE, &order(100), 100), "token_not_applicable"),
        (&issuer, governor.claims(&url, CREATE, &request, 99), "token_not_applicable"),
        (
            &issuer,
            Claims { authorized_task: None, authorized_payload_hash: None, ..right() },
            "token_not_applicable",
        ),
        // It is sound, but the agent knows of no such action when it is asked.
        (&issuer, right(), "PERMISSION_DENIED"),
    ] {
        let response =
            send("live", with_token(&request, issuer.sign(&claims).await.unwrap())).await;
        assert_eq!(reason(&response), expected, "{claims:?}");
    }
    assert_eq!(reason(&send("live", with_token(&request, "approved")).await), "token_invalid");
    let token =
        governor.check("p", &url, CREATE, &request, 100).await["governance_context"].clone();
    let mut ungoverned = with_token(&request, token.clone());
    ungoverned["account"] = account("b.example");
    assert_eq!(reason(&send("live", ungoverned).await), "PERMISSION_DENIED");
    assert!(shop.calls(CREATE).is_empty());

    let booked = send("live", with_token(&request, token.clone())).await;
    assert_eq!(reason(&booked), "completed");
    let retried = send("live", with_token(&request, token.clone())).await;
    assert_eq!(retried["media_buy_id"], booked["media_buy_id"]);
    assert_eq!(reason(&send("other", with_token(&request, token)).await), "token_replayed");
    assert_eq!(shop.calls(CREATE).len(), 1);
}

/// Licenses a likeness for 500 dollars. A higher cap costs 100 more. The caller `colleague` shares the buyer's accounts.
struct Licensor;

#[adcp::platform]
impl Platform for Licensor {
    type Upstream = NoUpstream;

    async fn resolve(&self, who: &Caller, key: Option<&AccountKey>) -> Result<Account<Self>> {
        let holder = if who.name() == "colleague" { BUYER } else { who.name() };
        Ok(Account::new(format!("{holder}-{}", key.is_some()), Mode::Live, ()))
    }
}

#[adcp::platform]
impl Brand for Licensor {
    async fn acquire_rights(
        &self,
        _: AcquireRightsRequest,
        cx: &Ctx<Self>,
    ) -> Reply<AcquireRights> {
        cx.check_price(usd(500))?;
        Err(Error::new("LICENSED", "the handler has gone ahead").recovery(Recovery::Correctable))
    }

    #[applies(impression_cap, paused)]
    async fn update_rights(&self, req: UpdateRightsRequest, cx: &Ctx<Self>) -> Reply<UpdateRights> {
        if req.impression_cap > Some(1000) {
            cx.check_price(usd(100))?;
        }
        Err(Error::new("LICENSED", "the handler has gone ahead").recovery(Recovery::Correctable))
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`verifying_tokens` runs it"]
async fn rights_need_an_approval_of_their_price_from_an_agent_that_the_buyers_brand_lists() {
    let ((tls, agent), (listing, domain), (silent, other_domain)) =
        (listener().await, listener().await, listener().await);
    let governor = Governor::start(tls, "https://unused.example", 3600);
    let agents = json!([{ "type": "governance", "url": governor.url }]);
    let sibling =
        json!({ "house": {}, "brands": [{ "url": "https://sibling.example", "agents": agents }] });
    for (tls, file) in [(listing, json!({ "agents": agents })), (silent, sibling)] {
        let (plain, address) = listener().await;
        let site = Router::new().route("/.well-known/brand.json", get(async move || Json(file)));
        tokio::spawn(axum::serve(plain, site).into_future());
        secure(tls, &address);
    }
    let keys = ApiKeys::new()
        .key("listed", Caller::new(BUYER).with("brand_domain", &*domain))
        .key("unlisted", Caller::new("unlisted").with("brand_domain", &*other_domain))
        .key("colleague", Caller::new("colleague"))
        .key("another", Caller::new("another").with("agent_url", "https://another.example"));
    let allow = |own: WebhookSettings, host: &String| own.allow(Mode::Live, host);
    let reachable =
        [&agent, &domain, &other_domain].into_iter().fold(WebhookSettings::new(), allow);
    let server = Server::new(Licensor, keys)
        .webhooks(reachable)
        .capabilities(json!({ "supported_protocols": ["brand"] }));
    let seller = server
        .checks_price::<AcquireRights>()
        .checks_price::<UpdateRights>()
        .spawn()
        .await
        .unwrap();
    for caller in ["listed", "unlisted", "another"] {
        call(&seller, caller, "sync_governance", governor.registration()).await;
    }

    let send = async |caller: &str, tool: &str, mut request: Value, amount: Option<u32>| {
        request["idempotency_key"] = new_id().into();
        if let Some(amount) = amount {
            let claims = governor.claims(&seller.url(), tool, &request, amount);
            request = with_token(&request, governor.issuer().sign(&claims).await.unwrap());
        }
        reason(&call(&seller, caller, tool, request).await).to_owned()
    };
    let mut licence = json!({
        "account": account(BRAND), "rights_id": "r", "pricing_option_id": "flat", "buyer": { "domain": BRAND },
        "campaign": { "description": "Spring", "uses": ["likeness"] },
        "revocation_webhook": { "url": format!("https://{domain}/revoked") },
    });
    for (caller, amount, expected) in [
        ("listed", None, "PERMISSION_DENIED"),
        ("listed", Some(499), "token_not_applicable"),
        ("listed", Some(500), "LICENSED"),
        ("colleague", None, "PERMISSION_DENIED"),
        ("colleague", Some(500), "LICENSED"),
        ("unlisted", Some(500), "issuer_not_authorized"),
        ("another", Some(500), "token_not_applicable"),
    ] {
        assert_eq!(
            send(caller, "acquire_rights", licence.clone(), amount).await,
            expected,
            "{caller} {amount:?}"
        );
    }
    licence.as_object_mut().unwrap().remove("account");
    assert_eq!(send("listed", "acquire_rights", licence, None).await, "ACCOUNT_REQUIRED");

    for (mut change, amount, expected) in [
        (json!({ "paused": true }), None, "LICENSED"),
        (json!({ "impression_cap": 10 }), None, "LICENSED"),
        (json!({ "impression_cap": 2000 }), None, "PERMISSION_DENIED"),
        (json!({ "impression_cap": 2000 }), Some(100), "LICENSED"),
    ] {
        (change["account"], change["rights_id"]) = (account(BRAND), "r".into());
        assert_eq!(
            send("listed", "update_rights", change.clone(), amount).await,
            expected,
            "{change}"
        );
    }
}

/// Builds a creative for 50 dollars. While it is `stalled`, a build counts itself there and never gets to its price.
#[derive(Clone, Default)]
struct Studio {
    stalled: Option<Arc<AtomicUsize>>,
    built: Arc<AtomicUsize>,
}

#[adcp::platform]
impl Platform for Studio {
    type Upstream = NoUpstream;

    async fn resolve(&self, who: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new(who.name(), Mode::Live, ()))
    }

    async fn reconcile(&self, _: &HeldClaim<'_>, _: &Ctx<Self>) -> Result<Settlement> {
        Ok(Settlement::repeatable())
    }
}

#[adcp::platform]
impl Creative for Studio {
    #[applies(message)]
    async fn build_creative(
        &self,
        _: BuildCreativeRequest,
        cx: &Ctx<Self>,
    ) -> Reply<BuildCreative> {
        if let Some(stalled) = &self.stalled {
            stalled.fetch_add(1, Relaxed);
            std::future::pending::<()>().await;
        }
        cx.check_price(usd(50))?;
        self.built.fetch_add(1, Relaxed);
        let script = AssetUnion::from(TextAsset::new("Go further."));
        let manifest = CreativeManifest::new([("script".to_owned(), script)]);
        done(BuildCreativeSingle::new(manifest.format_kind(CanonicalFormatKind::AudioHosted)))
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "`verifying_tokens` runs it"]
async fn a_paid_build_needs_an_approval_of_its_price_even_when_it_is_repeated_after_a_crash() {
    const STUDIO: &str = "https://studio.example";
    let ((tls, address), store) = (listener().await, Store::memory());
    let governor = Governor::start(tls, STUDIO, 3600);
    let server = |studio: Studio| {
        Server::new(studio, ApiKeys::new().key("live", Caller::new("live")))
            .webhooks(WebhookSettings::new().allow(Mode::Live, &address))
            .checks_price::<BuildCreative>()
            .public_url(STUDIO)
            .store(store.clone())
    };
    let build = async |amount: Option<u32>| {
        let request = json!({
            "idempotency_key": new_id(), "account": account(BRAND),
            "message": "A script.", "target_capability_id": "audio",
        });
        let Some(amount) = amount else { return request };
        let claims = governor.claims(STUDIO, "build_creative", &request, amount);
        with_token(&request, governor.issuer().sign(&claims).await.unwrap())
    };

    // The first node has a runtime of its own, so that it can die in the midst of its requests.
    let (node, stalled) = (tokio::runtime::Runtime::new().unwrap(), Arc::<AtomicUsize>::default());
    let doomed = server(Studio { stalled: Some(stalled.clone()), ..Studio::default() });
    let doomed = node.spawn(doomed.spawn()).await.unwrap().unwrap();
    call(&doomed, "live", "sync_governance", governor.registration()).await;
    let cut_off = [build(None).await, build(Some(49)).await, build(Some(50)).await];
    for request in cut_off.clone() {
        let client = Client::mcp(doomed.url()).unwrap().bearer("live");
        node.spawn(async move { client.call_raw("build_creative", &request).await.map(drop) });
    }
    until("the builds to begin", async || (stalled.load(Relaxed) == 3).then_some(())).await;
    node.shutdown_background();

    let studio = Studio::default();
    let agent = server(studio.clone()).spawn().await.unwrap();
    let send =
        async |request: &Value| call(&agent, "live", "build_creative", request.clone()).await;
    for request in cut_off.iter().rev() {
        let is_taken_up = |response: &Value| ending(response) != "IDEMPOTENCY_IN_FLIGHT";
        until("the claim to lapse", async || Some(send(request).await).filter(is_taken_up)).await;
        assert_eq!(studio.built.load(Relaxed), 1, "{request}");
    }

    for (amount, expected) in
        [(None, "PERMISSION_DENIED"), (Some(49), "token_not_applicable"), (Some(50), "completed")]
    {
        assert_eq!(reason(&send(&build(amount).await).await), expected);
    }
    assert_eq!(studio.built.load(Relaxed), 2);
}

#[tokio::test]
async fn a_key_that_is_published_for_requests_verifies_no_approval() {
    let key = SigningKey::generate(Algorithm::Es256).unwrap().0;
    let issuer = Issuer::new("https://governance.example", key.clone()).unwrap();
    let name = || "https://a.example".to_owned();
    let (sub, plan_hash, aud, caller, check_id) = (name(), name(), name(), name(), name());
    let claims = Claims { sub, plan_hash, aud, caller, check_id, ..issuer.claims(Phase::Intent) };
    let token = issuer.sign(&claims).await.unwrap();
    let expected =
        adcp::governance::Expected::new(&claims.iss, &["https://a.example"], Phase::Intent);
    let verify = |key| adcp::governance::Token::parse(&token).unwrap().verify(key, &expected);
    assert_eq!(verify(&issuer.keys().keys[0]).as_ref(), Ok(&claims));
    assert_eq!(verify(key.public_key()), Err(adcp::governance::Rejection::Invalid));
}
