//! Whom the console admits, and what its forms do. `interop_console` uses it in a browser.

use adcp::operator::{BuySearch, Console, Deed};
use adcp::terms::Makegood;
use adcp_tests::net;
use jiff::{SignedDuration, Timestamp};
use reqwest::{RequestBuilder, Response};

use super::*;

const ANA: &str = "the-key-of-ana-0123456789";
const BEN: &str = "the-key-of-ben-0123456789";
const MARKUP: &str = "<img src=x onerror=alert(1)>\"'";

async fn desk() -> Desk {
    let console =
        Console::new().listen(0).operator("ana", ANA).operator("ben", BEN).metrics_token("scraper");
    Desk::with(|own| own.console(console)).await
}

/// Somebody at the console, who may have signed in.
#[derive(Clone)]
struct Visitor {
    origin: String,
    cookie: String,
    token: String,
}

impl Visitor {
    fn at(agent: &Spawned) -> Visitor {
        let origin = format!("http://{}", agent.agent().console_address().unwrap());
        Visitor { origin, cookie: String::new(), token: String::new() }
    }

    async fn signed_in(agent: &Spawned, name: &str, key: &str) -> Visitor {
        let mut own = Visitor::at(agent);
        let response = send(own.post("/sign-in", &[("name", name), ("key", key)])).await;
        let cookie = response.headers()["set-cookie"].to_str().unwrap();
        assert!(cookie.contains("HttpOnly") && cookie.contains("SameSite"), "{cookie}");
        own.cookie = cookie.split(';').next().unwrap().to_owned();
        let page = own.read("/live/inbox").await;
        own.token = page.split_once("name=\"token\" value=\"").unwrap().1[..64].to_owned();
        own
    }

    fn get(&self, path: &str) -> RequestBuilder {
        net::http().get(format!("{}{path}", self.origin)).header("cookie", &self.cookie)
    }

    fn post(&self, path: &str, fields: &[(&str, &str)]) -> RequestBuilder {
        let fields = [fields, &[("token", &self.token)]].concat();
        net::http()
            .post(format!("{}{path}", self.origin))
            .header("cookie", &self.cookie)
            .form(&fields)
    }

    async fn read(&self, path: &str) -> String {
        let response = send(self.get(path)).await;
        assert_eq!(response.status(), 200, "{path}");
        response.text().await.unwrap()
    }
}

async fn send(request: RequestBuilder) -> Response {
    request.send().await.unwrap()
}

async fn status(request: RequestBuilder) -> u16 {
    send(request).await.status().as_u16()
}

#[tokio::test]
async fn it_does_not_start_without_a_named_operator_and_a_long_key() {
    for (console, why) in [
        (Console::new(), "at least one operator"),
        (Console::new().operator("ana", "short"), "20 characters"),
        (Console::new().operator(" ", ANA), "name is empty"),
        (Console::new().operator("ana", ANA).operator("ben", ANA), "an earlier operator's"),
    ] {
        let refusal =
            Seller::default().server().console(console.listen(0)).spawn().await.err().unwrap();
        assert!(refusal.to_string().contains(why), "{refusal}");
    }
}

#[tokio::test]
async fn a_missing_wrong_or_buyers_credential_opens_nothing() {
    let desk = desk().await;
    desk.call("create_media_buy", buy("Secret plan", 20_000)).await;
    let (item, nobody) = (format!("/live/inbox/{}", desk.asked().await), Visitor::at(&desk.agent));
    let ana = Visitor::signed_in(&desk.agent, "ana", ANA).await;
    let guesser = Visitor { cookie: format!("{}0", ana.cookie), ..ana.clone() };
    for path in [
        "/live/inbox",
        &item,
        "/live/buys",
        "/live/buys/a",
        "/live/statements",
        "/live/statements.csv",
        "/live/activity",
    ] {
        for request in [nobody.get(path), nobody.get(path).bearer_auth("live"), guesser.get(path)] {
            let response = send(request).await;
            assert!(
                response.headers()["location"].to_str().unwrap().starts_with("/sign-in?"),
                "{path}"
            );
            assert_eq!(response.text().await.unwrap(), "");
        }
    }
    for (name, key) in [
        ("ana", ""),
        ("ana", "wrong"),
        ("ana", BEN),
        ("ana", "live"),
        ("live", "live"),
        ("ana", "scraper"),
    ] {
        let response = send(nobody.post("/sign-in", &[("name", name), ("key", key)])).await;
        assert_eq!(
            (response.status().as_u16(), response.headers().get("set-cookie")),
            (401, None),
            "{key}"
        );
    }
    for visitor in [&nobody, &guesser] {
        assert_eq!(
            status(visitor.post(&item, &[("action", "approve")]).bearer_auth("live")).await,
            401
        );
    }
    for (key, wanted) in [("", 401), ("wrong", 401), ("live", 401), ("scraper", 200), (ANA, 200)] {
        assert_eq!(status(nobody.get("/metrics").bearer_auth(key)).await, wanted, "{key}");
    }
    // Nor is any of it on the buyers' address, where an operator's key is no credential.
    for path in ["/metrics", "/sign-in"] {
        assert_eq!(status(net::http().get(desk.agent.base_url() + path)).await, 404);
    }
    let ask = Client::mcp(desk.agent.url()).unwrap().bearer(ANA);
    assert_eq!(
        *ask.get_products(adcp_tests::buyer::ask()).await.unwrap_err().code(),
        ErrorCode::AuthInvalid
    );

    assert_eq!(status(ana.post("/sign-out", &[])).await, 303);
    assert_eq!(status(ana.post(&item, &[("action", "approve")])).await, 401);
    assert_eq!(desk.staff.approvals().await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_key_that_a_buyer_also_has_is_no_operators() {
    let server = Server::new(Seller::default(), ApiKeys::new().key(ANA, Caller::new("agency")));
    let agent =
        server.console(Console::new().listen(0).operator("ana", ANA)).spawn().await.unwrap();
    assert_eq!(
        status(Visitor::at(&agent).post("/sign-in", &[("name", "ana"), ("key", ANA)])).await,
        401
    );
}

#[tokio::test]
async fn a_cross_site_post_does_nothing() {
    let desk = desk().await;
    desk.call("create_media_buy", buy("Large", 20_000)).await;
    let item = format!("/live/inbox/{}", desk.asked().await);
    let (ana, ben) = (
        Visitor::signed_in(&desk.agent, "ana", ANA).await,
        Visitor::signed_in(&desk.agent, "ben", BEN).await,
    );
    let approve = |by: &Visitor| by.post(&item, &[("action", "approve")]);
    for forged in [
        approve(&Visitor { token: String::new(), ..ana.clone() }),
        approve(&Visitor { token: ben.token.clone(), ..ana.clone() }),
        approve(&ana).header("origin", "https://elsewhere.example"),
        approve(&ana).header("origin", "null"),
        approve(&ana).header("sec-fetch-site", "cross-site"),
        approve(&ana).header("sec-fetch-site", "same-site"),
        ana.post("/sign-in", &[("name", "ana"), ("key", ANA)])
            .header("sec-fetch-site", "cross-site"),
    ] {
        assert_eq!(status(forged).await, 403);
    }
    ana.read(&format!("{item}?action=approve&token={}", ana.token)).await;
    assert_eq!(desk.staff.approvals().await.unwrap().len(), 1);
    let away =
        ana.post("/sign-in", &[("name", "ana"), ("key", ANA), ("next", "//elsewhere.example")]);
    assert_eq!(send(away).await.headers()["location"], "/");

    assert_eq!(status(approve(&ana).header("origin", &ana.origin)).await, 303);
    let late = send(ben.post(&item, &[("action", "decline"), ("reason", "No")])).await;
    assert_eq!(late.status(), 409);
    assert!(late.text().await.unwrap().contains("already approved by ana"));
}

#[tokio::test]
async fn a_page_has_one_mode_and_a_buyers_text_stays_text() {
    let desk = desk().await;
    let mut request = buy(MARKUP, 500);
    request["po_number"] = MARKUP.into();
    desk.book("sandbox", request).await;
    let mut creative = spot("a", MARKUP);
    creative["assets"]["tag"] = json!({ "asset_type": "html", "content": MARKUP });
    let submitted =
        desk.call_as("sandbox", "sync_creatives", json!({ "creatives": [creative] })).await;
    assert_eq!(submitted["status"], "submitted", "{submitted}");
    let (id, ana) = (desk.asked().await, Visitor::signed_in(&desk.agent, "ana", ANA).await);
    let search = BuySearch::new(Mode::Sandbox);
    let buy = until(async || desk.staff.buys(&search, 1).await.unwrap().buys.pop()).await.reference;

    for page in
        ["inbox".to_owned(), "buys".to_owned(), format!("inbox/{id}"), format!("buys/{buy}")]
    {
        let response = send(ana.get(&format!("/sandbox/{page}"))).await;
        let policy = response.headers()["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("script"), "{policy}");
        let test = response.text().await.unwrap();
        assert!(
            test.contains("&lt;img src=x")
                && !test.contains("<img src=x")
                && test.contains("Test accounts only"),
            "{test}"
        );
        let live = send(ana.get(&format!("/live/{page}"))).await.text().await.unwrap();
        assert!(!live.contains("onerror") && !live.contains("Test accounts only"), "{live}");
    }
    assert_eq!(status(ana.post(&format!("/live/inbox/{id}"), &[("action", "approve")])).await, 404);
    for bad in [
        "/live/statements?month=soon",
        "/live/statements?month=9999-12",
        "/live/inbox?from=-1",
        "/staging/inbox",
    ] {
        assert!(matches!(status(ana.get(bad)).await, 400 | 404), "{bad}");
    }

    let metrics = send(ana.get("/metrics").bearer_auth("scraper")).await.text().await.unwrap();
    for line in [
        r#"adcp_inbox_items{mode="sandbox",kind="approval"} 1"#,
        r#"adcp_inbox_items{mode="live",kind="approval"} 0"#,
        r#"adcp_backlog{queue="tasks"} 1"#,
    ] {
        assert!(
            metrics.lines().any(|own| own == line) && metrics.contains("adcp_calls_total"),
            "{metrics}"
        );
    }
}

#[tokio::test]
async fn a_change_and_a_makegood_show_in_the_buys_history_with_their_authors() {
    let desk = desk().await;
    let (ana, ben) = (
        Visitor::signed_in(&desk.agent, "ana", ANA).await,
        Visitor::signed_in(&desk.agent, "ben", BEN).await,
    );
    let mut short = buy("Short", 500);
    short["end_time"] = json!(Timestamp::now() + Duration::from_hours(24));
    let id = desk.book("live", short).await;
    let end = Timestamp::now() + Duration::from_hours(48);
    let submitted =
        desk.call("update_media_buy", json!({ "media_buy_id": id, "end_time": end })).await;
    let change = format!("/live/inbox/{}", desk.item(ItemKind::Change).await.id());
    assert!(ana.read(&change).await.contains("End time"));
    assert_eq!(status(ana.post(&change, &[("action", "confirm")])).await, 303);
    assert_eq!(desk.ending(&submitted).await["status"], "completed");

    desk.seller.0.lock().ahead = SignedDuration::from_hours(96);
    let breach = desk.item(ItemKind::Breach).await;
    let path = format!("/live/inbox/{}", breach.id());
    let credit = |amount| {
        ben.post(
            &path,
            &[("action", "grant"), ("remedy", "credit"), ("amount", amount), ("currency", "USD")],
        )
    };
    for amount in ["much", "-5", "NaN"] {
        assert_eq!(status(credit(amount)).await, 422, "{amount}");
    }
    assert_eq!(status(credit("25")).await, 303);

    desk.staff.index().await.unwrap();
    let buy = desk.staff.buy(&breach.buy().unwrap()).await.unwrap().unwrap();
    let granted = Deed::Granted(Makegood::Credit { amount: Money::new(25.0, "USD").unwrap() });
    assert_eq!(
        Vec::from_iter(buy.actions.iter().map(|own| (&*own.author, &own.deed))),
        [("ana", &Deed::Confirmed), ("ben", &granted)]
    );
    assert_eq!(buy.delivery.last().map(|own| own.spend.to_f64()), Some(100.0));
    let page = ana.read(&format!("/live/buys/{}", buy.summary.reference)).await;
    for shown in ["A credit of 25.00", "Amount due", "<polyline class=\"spent\"", "<bdi>ben</bdi>"]
    {
        assert!(page.contains(shown), "{shown}: {page}");
    }
}
