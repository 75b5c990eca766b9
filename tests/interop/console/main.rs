//! The README's console demo, used in Chromium while a buyer waits.

mod browser;

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use adcp::client::Protocol;
use adcp::types::{CreateMediaBuyRequest, ErrorCode, Wire};
use adcp_tests::programs::{self, Process};
use adcp_tests::{buyer, net};
use browser::{Browser, ENTER, TAB};
use serde_json::json;

const MARKUP: &str =
    "</title><script>document.title='run'</script><img src=x onerror=alert(1)> Trail";

fn large_buy(name: &str) -> CreateMediaBuyRequest {
    let mut request = buyer::buy("ctv").to_value();
    (request["name"], request["packages"][0]["budget"]) = (name.into(), 300_000.into());
    CreateMediaBuyRequest::from_value(&request).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn staff_approve_one_buy_and_decline_another() {
    let mut demo = Process(
        Command::new(programs::example("console")).arg("0").stdout(Stdio::piped()).spawn().unwrap(),
    );
    let mut said = BufReader::new(demo.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut address = || {
        said.find_map(|line| {
            Some(line.split(' ').find(|own| own.starts_with("http://"))?.to_owned())
        })
        .unwrap()
    };
    let (agent, console) = (address(), address());

    let client = buyer::client(&agent, Protocol::Mcp).bearer("northwind-media");
    let wanted = tokio::spawn(client.create_media_buy(large_buy(MARKUP)).await.unwrap().wait());
    let unwanted =
        tokio::spawn(client.create_media_buy(large_buy("Unwanted")).await.unwrap().wait());

    let browser = Browser::open().await;
    browser.resize(1360, 900).await;
    browser.go(&console).await;
    browser.tab_to("[name=name]").await;
    browser.press(&format!("demo{TAB}northwind-media{ENTER}")).await;
    browser.find("//*[@role='alert']").await;
    browser.tab_to("[name=key]").await;
    browser.press(&format!("open-the-demo-console{ENTER}")).await;
    for task in [
        "Approve buy",
        "Review creative",
        "Change by hand",
        "Settle request",
        "Breach",
        "Failed webhook",
    ] {
        browser.find(&format!("//nav[@aria-label='Items']//span[.='{task}']")).await;
    }

    // The form that another origin posts has the session's cookie, and even its token.
    let form = browser.eval("(form => form.outerHTML.replace(form.getAttribute('action'), new URL(form.getAttribute('action'), location)))(document.querySelector('.actions form'))").await;
    let page = axum::response::Html(form.as_str().unwrap().to_owned());
    browser.go(&net::serve(|_| axum::Router::new().fallback(axum::routing::get(page))).await).await;
    browser.click("//button").await;
    browser.find("//p[contains(., 'did not come from this console')]").await;

    browser.go(&console).await;
    browser.click("//a[contains(., 'onerror')]").await;
    browser.find("//article//h2[contains(., 'onerror')]").await;
    assert!(!wanted.is_finished() && !unwanted.is_finished());
    browser.tab_to(".actions .primary").await;
    browser.press(ENTER).await;
    browser.find("//*[@role='status'][contains(., 'Approved by demo')]").await;
    let booked = wanted.await.unwrap().unwrap().json();

    browser.resize(360, 740).await;
    browser.click("//a[contains(., 'Unwanted')]").await;
    browser.click("//article[contains(., 'Unwanted')]//input[@name='reason']").await;
    browser.press(&format!("We are sold out.{ENTER}")).await;
    browser.find("//*[@role='status'][contains(., 'Declined by demo')]").await;
    let refusal = unwanted.await.unwrap().unwrap_err();
    assert!(
        *refusal.code() == ErrorCode::PolicyViolation
            && refusal.message().ends_with("We are sold out."),
        "{refusal}"
    );

    let (search, id) =
        (&format!("{console}/live/buys?q=trail"), booked["media_buy_id"].as_str().unwrap());
    net::until("the index", || async {
        browser.go(search).await;
        browser.eval("document.body.innerText").await.as_str()?.contains(id).then_some(())
    })
    .await;
    browser.click("//a[contains(., 'onerror')]").await;
    browser.find("//li[contains(., 'Approved by demo')]").await;
    let seen = "[document.querySelector('h1').textContent, document.title.includes('onerror'), document.querySelectorAll('script, main img').length]";
    assert_eq!(browser.eval(seen).await, json!([MARKUP, true, 0]));

    let buy = browser.eval("location.pathname").await;
    for page in [
        buy.as_str().unwrap(),
        "/live/inbox",
        "/sandbox/inbox",
        "/live/statements",
        "/live/activity",
        "/live/buys",
    ] {
        browser.go(&format!("{console}{page}")).await;
        let fits = "document.documentElement.scrollWidth <= innerWidth";
        let is_own = "performance.getEntriesByType('resource').every(own => own.name.startsWith(location.origin))";
        let is_styled = "document.styleSheets[0].cssRules.length > 0";
        assert_eq!(
            browser.eval(&format!("[{fits}, {is_own}, {is_styled}]")).await,
            json!([true, true, true]),
            "{page}"
        );
    }
    for status in [
        "Active",
        "Paused",
        "Pending creatives",
        "Pending start",
        "Completed",
        "Canceled",
        "Rejected",
    ] {
        browser.find(&format!("//td[.='{status}']")).await;
    }
}
