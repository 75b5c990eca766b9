//! Seeded mutation of the signature headers. `ADCP_FUZZ_SECONDS` runs it for that long, and
//! `ADCP_FUZZ_SEED` picks other mutations.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use adcp::wire::signing::{Coverage, Failure, Message, Profile, Verifier};
use axum::http::HeaderValue;

use crate::support::{URL, key, signed, trusting};

const HEADERS: [&str; 5] =
    ["signature-input", "signature", "content-digest", "content-type", "host"];
const PIECES: &[&str] = &[
    "\"",
    "\\",
    ",",
    ";",
    "=",
    ":",
    "(",
    ")",
    " ",
    "\t",
    "-",
    "%",
    "%2",
    "[",
    "]",
    "@",
    "/..",
    "?1",
    "é",
    "sig1=",
    ", sig2=()",
    ";created=",
    "999999999999999",
    "-999999999999999",
    "1.5",
    "\"@query\"",
    "\"\"",
    "\"host\"",
    "==",
    "sha-256=::",
];

fn mutate(random: &mut fastrand::Rng, bytes: &mut Vec<u8>) {
    let start = random.usize(..=bytes.len());
    let span = start..bytes.len().min(start + random.usize(..24));
    let (place, with) = match random.u8(..12) {
        0 => (start..bytes.len(), Vec::new()),
        1 => (start..start, bytes[span].repeat(random.usize(..600))),
        2 | 3 => (span, Vec::new()),
        4 | 5 => (start..start, bytes[span].to_vec()),
        6..=8 => (start..bytes.len().min(start + 1), vec![random.u8(b' '..0x7f)]),
        _ => (start..start, random.choice(PIECES).unwrap().as_bytes().to_vec()),
    };
    bytes.splice(place, with);
}

#[tokio::test]
async fn mutated_headers_never_panic_and_never_sign_anything_new() {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let end = Instant::now() + Duration::from_secs(setting("ADCP_FUZZ_SECONDS").unwrap_or(0));
    let mut random = fastrand::Rng::with_seed(setting("ADCP_FUZZ_SEED").unwrap_or(1));
    let (key, now) = (key(), jiff::Timestamp::now().as_second());
    let mut originals = Vec::new();
    for profile in [Profile::V3_2, Profile::V3_1(Coverage::Either), Profile::Webhook] {
        let mut headers = signed(&key, profile, b"{}").await;
        headers.insert("host", HeaderValue::from_static("seller.example"));
        let verifier = Verifier::new(profile, trusting(&key)).clock(move || now);
        verifier
            .verify(&Message { method: "POST", url: URL, headers: &headers, body: b"{}" })
            .await
            .unwrap();
        originals.push((verifier, headers));
    }

    let (mut rounds, mut outcomes) = (0u64, BTreeMap::<String, u64>::new());
    while rounds < 5000 || Instant::now() < end {
        rounds += 1;
        let (verifier, original) = &originals[random.usize(..originals.len())];
        let (mut headers, mut url) = (original.clone(), URL.as_bytes().to_vec());
        for _ in 0..random.u8(1..4) {
            let Some(name) = HEADERS.get(random.usize(..9).saturating_sub(3)) else {
                mutate(&mut random, &mut url);
                continue;
            };
            let mut bytes = headers[*name].as_bytes().to_vec();
            mutate(&mut random, &mut bytes);
            let value = HeaderValue::from_bytes(&bytes).unwrap();
            if random.u8(..16) == 0 {
                headers.append(*name, value);
            } else {
                headers.insert(*name, value);
            }
        }
        let url = String::from_utf8_lossy(&url);
        // The original's nonce is spent, so a mutant that verifies has forged a new one.
        let outcome = verifier
            .verify(&Message { method: "POST", url: &url, headers: &headers, body: b"{}" })
            .await;
        let failure =
            outcome.err().unwrap_or_else(|| panic!("round {rounds}: {url} {headers:?}")).failure();
        *outcomes.entry(format!("{failure:?}")).or_default() += 1;
    }
    println!("{rounds} rounds: {outcomes:?}");
    for reached in [
        Failure::HeaderMalformed,
        Failure::ParamsIncomplete,
        Failure::TargetUriMalformed,
        Failure::Invalid,
        Failure::Replayed,
    ] {
        assert!(outcomes.contains_key(&format!("{reached:?}")), "no mutant reached {reached:?}");
    }
}
