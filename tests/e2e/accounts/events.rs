//! Each conversion is counted once, and none that the upstream did not take is lost.

use std::sync::Arc;

use adcp::prelude::*;
use adcp::server::Spawned;
use adcp::store::Store;
use adcp_tests::shop::call;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::with;

/// What the upstream does with the events whose ids begin with `bad`.
#[derive(Clone, Copy, Default)]
enum Mood {
    #[default]
    Takes,
    NamesThem,
    DropsThem,
    RefusesAll,
}

#[derive(Clone, Default)]
struct Pixel {
    mood: Arc<Mutex<Mood>>,
    taken: Arc<Mutex<Vec<String>>>,
}

#[adcp::platform]
impl Platform for Pixel {
    type Upstream = NoUpstream;

    async fn resolve(&self, who: &Caller, _: Option<&AccountKey>) -> Result<Account<Self>> {
        Ok(Account::new(who.name(), Mode::Live, ()))
    }
}

#[adcp::platform]
impl Sales for Pixel {
    #[applies(test_event_code)]
    async fn log_event(&self, req: LogEventRequest, _: &Ctx<Self>) -> Reply<LogEvent> {
        tokio::task::yield_now().await;
        let mut logged = LogEventSuccess::new(req.events.len() as i64, 0);
        for event in &req.events {
            match (*self.mood.lock(), event.event_id.starts_with("bad")) {
                (Mood::RefusesAll, _) => return Err(Error::invalid("/events", "not today")),
                (Mood::DropsThem, true) => {}
                (Mood::NamesThem, true) => {
                    let failure = LogEventPartialFailure::new(&event.event_id, "INVALID", "no");
                    logged.partial_failures.get_or_insert_default().push(failure);
                }
                _ => {
                    logged.events_processed += 1;
                    self.taken.lock().push(event.event_id.clone());
                }
            }
        }
        done(logged)
    }
}

async fn serve(pixel: &Pixel, store: &Store) -> Spawned {
    let keys = ApiKeys::new().key("live", Caller::new("live")).key("other", Caller::new("other"));
    Server::new(pixel.clone(), keys)
        .capabilities(crate::a_seller())
        .store(store.clone())
        .spawn()
        .await
        .unwrap()
}

fn batch(source: &str, kind: &str, ids: &[&str]) -> Value {
    let event =
        |id| json!({ "event_id": id, "event_type": kind, "event_time": "2027-01-01T00:00:00Z" });
    json!({ "event_source_id": source, "events": Vec::from_iter(ids.iter().map(event)) })
}

#[tokio::test]
async fn an_event_is_the_same_by_its_id_type_source_and_account() {
    let (pixel, store) = (Pixel::default(), Store::memory());
    let first = batch("web", "purchase", &["a"]);
    let test = with(first.clone(), json!({ "test_event_code": "t" }));
    for (caller, request, processed) in [
        ("live", test.clone(), 1),
        ("live", first.clone(), 1),
        ("live", first.clone(), 0),
        ("live", batch("web", "purchase", &["a", "b", "b"]), 1),
        ("live", batch("web", "refund", &["a"]), 1),
        ("live", batch("app", "purchase", &["a"]), 1),
        ("live", test, 1),
        ("other", first, 1),
    ] {
        let agent = serve(&pixel, &store).await;
        let logged = call(&agent, caller, "log_event", request.clone()).await;
        assert_eq!(logged["events_processed"], processed, "{request}: {logged}");
        assert_eq!(logged["events_received"], request["events"].as_array().unwrap().len());
    }
    let remembered = store.list("logged_event", r#"["live","live","web"]"#, None, 9).await.unwrap();
    assert_eq!(Vec::from_iter(remembered.iter().map(|record| record.expires.is_some())), [true; 3]);
}

#[tokio::test]
async fn an_event_that_the_upstream_did_not_take_can_be_sent_again() {
    for (mood, taken) in [
        (Mood::NamesThem, &["good", "bad"][..]),
        (Mood::RefusesAll, &["good", "bad"]),
        // Nobody knows which one was dropped, so both go again.
        (Mood::DropsThem, &["good", "good", "bad"]),
    ] {
        let pixel = Pixel::default();
        let agent = serve(&pixel, &Store::memory()).await;
        for mood in [mood, Mood::Takes, Mood::Takes] {
            *pixel.mood.lock() = mood;
            call(&agent, "live", "log_event", batch("web", "lead", &["good", "bad"])).await;
        }
        assert_eq!(*pixel.taken.lock(), taken);
    }
}

#[tokio::test]
async fn requests_that_come_at_once_send_an_event_once() {
    let pixel = Pixel::default();
    let agent = serve(&pixel, &Store::memory()).await;
    let log = |_| call(&agent, "live", "log_event", batch("web", "purchase", &["a", "b"]));
    futures_util::future::join_all((0..12).map(log)).await;
    assert_eq!(*pixel.taken.lock(), ["a", "b"]);
}
