//! Our client with our server: through a bad network, with webhooks, and signed.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use adcp::{
    client::{Event, Outcome, Receiver, Retry},
    mode::Mode,
    server::RequestSigning,
    store::Store,
    tools,
    types::{CreateMediaBuyRequest, GetProductsRequest},
    wire::{
        destination::Destinations,
        signing::{Algorithm, Coverage, Keyring, Profile, RemoteKeys, Signer, SigningKey},
    },
};
use adcp_tests::{
    buyer::{ask, buy, client},
    net,
};
use axum::{
    Extension, Router,
    body::{Body, Bytes},
    http::{HeaderMap, Method, StatusCode, Uri},
    response::IntoResponse,
    routing::post,
};
use parking_lot::Mutex;
use serde_json::json;

use crate::{
    fake::BOTH,
    seller::{NEEDS_APPROVAL, Seller, ways},
};

fn buy_for(budget: f64) -> CreateMediaBuyRequest {
    let mut request = buy("p");
    request.packages.iter_mut().flatten().for_each(|package| package.budget = Some(budget));
    request
}

const FAULTS: usize = 7;

/// Stands before two nodes, and spoils two exchanges in three. Counts each fault that met a buy.
async fn bad_proxy(nodes: [String; 2], met: Arc<[AtomicUsize; FAULTS]>) -> String {
    let state = Arc::new(Mutex::new((fastrand::Rng::with_seed(6), Bytes::new())));
    let http = net::http();
    let relay = move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| async move {
        let is_buy = String::from_utf8_lossy(&body).contains("\"create_media_buy\"");
        let (node, fault) = {
            let random = &mut state.lock().0;
            (random.usize(..2), random.usize(..FAULTS * 3 / 2))
        };
        // The handshake is left alone: it is the calls that are on trial.
        let is_call = ["tools/call", "SendMessage"]
            .iter()
            .any(|name| String::from_utf8_lossy(&body).contains(name));
        let fault = if is_call { fault } else { FAULTS };
        met.get(fault).filter(|_| is_buy).inspect(|count| _ = count.fetch_add(1, SeqCst));
        let forward = async |node: usize| {
            let request = http.request(method.clone(), format!("{}{uri}", nodes[node]));
            let response =
                request.headers(headers.clone()).body(body.clone()).send().await.unwrap();
            (response.status(), response.bytes().await.unwrap())
        };
        let (status, answer) = match fault {
            // The request is lost.
            0 => return StatusCode::BAD_GATEWAY.into_response(),
            // The request is repeated, to both nodes at once.
            1 => tokio::join!(forward(0), forward(1)).1,
            _ => forward(node).await,
        };
        let earlier = std::mem::replace(&mut state.lock().1, answer.clone());
        match fault {
            // The answer is lost, cut short, cut off with the connection, an earlier one, or too late.
            2 => StatusCode::GATEWAY_TIMEOUT.into_response(),
            3 => answer.slice(..answer.len() / 2).into_response(),
            4 => Body::from_stream(futures_util::stream::iter([Err::<Bytes, _>(
                std::io::Error::other("cut"),
            )]))
            .into_response(),
            5 => earlier.into_response(),
            6 => std::future::pending().await,
            _ => (status, answer).into_response(),
        }
    };
    net::serve(|_| Router::new().fallback(relay)).await
}

#[tokio::test(flavor = "multi_thread")]
async fn through_a_proxy_that_drops_delays_and_repeats_each_buy_is_made_once() {
    for protocol in BOTH {
        let (seller, store, met) =
            (Seller::default(), Store::memory(), Arc::<[AtomicUsize; FAULTS]>::default());
        let node = || seller.server().store(store.clone()).spawn();
        let nodes = [node().await.unwrap(), node().await.unwrap()];
        let proxy = bad_proxy(nodes.each_ref().map(|node| node.base_url()), met.clone()).await;
        let persistent = Retry::times(200).first_delay(Duration::ZERO);
        let buyer = client(&proxy, protocol)
            .bearer("ann")
            .timeout(Duration::from_millis(500))
            .retry(persistent);
        let buys = (0..48).map(async |n| {
            let request = buy_for(if n % 4 == 0 { NEEDS_APPROVAL } else { 5000.0 });
            let bought = buyer.create_media_buy(&request).await.unwrap().wait().await.unwrap();
            (request.idempotency_key, bought.media_buy_id.to_string())
        });
        let bought = futures_util::future::join_all(buys).await;
        let writes = seller.writes();
        assert_eq!(writes.len(), bought.len());
        for (key, id) in bought {
            let place: usize = id.trim_start_matches("mb-").parse().unwrap();
            assert_eq!(
                writes[place - 1]["idempotency_key"],
                key,
                "the buyer was told of another buy"
            );
        }
        assert!(met.iter().all(|count| count.load(SeqCst) > 0), "{met:?}");
    }
}

#[tokio::test]
async fn a_sellers_webhook_is_verified_retried_and_handled_once() {
    for way in 0..3 {
        let agent = Seller::default().server().spawn().await.unwrap();
        let loopback = Destinations::new().allow(Mode::Live, "127.0.0.1").unwrap();
        let keys = RemoteKeys::new(format!("{}/.well-known/jwks.json", agent.base_url()), loopback);
        let (tell, mut told) = tokio::sync::mpsc::unbounded_channel();
        let runs = Arc::new(AtomicUsize::new(0));
        let handler = move |Extension(event): Extension<Event>| async move {
            tell.send(event).unwrap();
            if runs.fetch_add(1, SeqCst) == 0 {
                StatusCode::SERVICE_UNAVAILABLE
            } else {
                StatusCode::OK
            }
        };
        let mut receiver = None;
        net::serve(|origin| {
            let made = Receiver::new(
                format!("{origin}/hook"),
                Keyring::new().follow("seller", keys),
                Store::memory(),
            );
            Router::new()
                .route("/hook", post(handler).layer(receiver.insert(made.unwrap()).clone()))
        })
        .await;
        let buyer = ways(&agent.base_url()).await[way].clone().bearer("ann");
        let buyer = buyer.receiver(&receiver.unwrap()).poll_every(Duration::from_secs(3600));

        let request = buy_for(NEEDS_APPROVAL).context(json!({ "t": "é" }));
        let Outcome::Pending(task) = buyer.create_media_buy(&request).await.unwrap() else {
            panic!("not pending")
        };
        assert_eq!(task.wait().await.unwrap().media_buy_id, "mb-1");
        let (first, second) = (told.recv().await.unwrap(), told.recv().await.unwrap());
        assert_eq!(
            (&first.body, &*first.sender, first.task_id()),
            (&second.body, "seller", Some(task.id()))
        );
        assert_eq!(
            (&first.body["context"]["t"], &first.body["result"]["media_buy_id"]),
            (&json!("é"), &json!("mb-1"))
        );
        assert_eq!(
            buyer.create_media_buy(&request).await.unwrap().wait().await.unwrap().media_buy_id,
            "mb-1"
        );
        agent.shutdown().await;
        assert!(told.try_recv().is_err(), "the replay caused an event");
    }
}

#[tokio::test]
async fn a_signature_is_credential_enough_in_each_profile() {
    for profile in [Profile::V3_2, Profile::V3_1(Coverage::Either)] {
        let [key, stranger] = [(); 2].map(|()| SigningKey::generate(Algorithm::Ed25519).unwrap().0);
        let signing = RequestSigning::new(Keyring::new().pin("ann", key.public_key().clone()));
        let (seller, listener) =
            (Seller::default(), tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap());
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let server = seller
            .server()
            .request_signing(signing.profile(profile).require("create_media_buy").strict());
        let agent = server.public_url(&origin).store(Store::memory()).start().await.unwrap();
        tokio::spawn(axum::serve(listener, agent.router()).into_future());
        for buyer in ways(&origin).await {
            for refused in [buyer.clone().bearer("ann"), buyer.clone().signer(stranger.clone())] {
                let error = refused.create_media_buy(buy("p")).await.unwrap_err();
                assert!(
                    !error.is_transient() && error.to_string().contains("request_signature_"),
                    "{error}"
                );
            }
            buyer
                .signer(key.clone())
                .create_media_buy(buy("p"))
                .await
                .unwrap()
                .wait()
                .await
                .unwrap();
        }
        assert_eq!(seller.writes().len(), 3);
    }
}

#[tokio::test]
async fn a_sellers_question_is_answered() {
    let agent = Seller::default().server().spawn().await.unwrap();
    for buyer in ways(&agent.base_url()).await {
        let outcome =
            buyer.bearer("ann").get_products(GetProductsRequest::new("brief").brief("vague")).await;
        let Outcome::NeedsInput(question) = outcome.unwrap() else { panic!("no question") };
        assert_eq!(question.message(), Some("Which market?"));
        let found =
            question.reply::<tools::GetProducts>(ask()).await.unwrap().wait().await.unwrap();
        assert_eq!((found.products.iter().flatten().count(), found.violations()), (1, &[][..]));
    }
}
