//! `StepFaults`, as an adopter uses it.

use adcp::prelude::*;
use adcp::testing::{StepFaults, Trial};

use super::*;

/// Breaks each step of a booking of two packages.
async fn book_with_faults(seller: Seller) -> Result<usize> {
    let ads = AdServer::start().await;
    let faults =
        StepFaults::start(seller.server(Mode::Sandbox, &ads.url), Caller::new("qa")).await?;
    let request =
        async || Ok(Wire::from_value(&order(&fastrand::u64(..).to_string(), 2, json!({})))?);
    let check = async |trial: &Trial<CreateMediaBuy>| {
        let own =
            ads.orders().into_iter().filter(|own| Some(&own.name) == trial.request.name.as_ref());
        let left: Vec<_> = own
            .filter(|own| own.status != "archived")
            .map(|own| (own.status, own.lines.len()))
            .collect();
        let wanted = Vec::from_iter(trial.outcome.is_ok().then(|| ("active".to_owned(), 2)));
        (left == wanted)
            .then_some(())
            .ok_or_else(|| Error::internal(format!("the ad server has {left:?}")))
    };
    faults.each(request, check).await
}

#[tokio::test]
async fn it_breaks_each_step_in_each_way() {
    assert_eq!(book_with_faults(Seller::default()).await.unwrap(), 1 + 5 * 4);
}

#[tokio::test]
async fn it_catches_a_write_that_does_not_bear_repeating() {
    let error = book_with_faults(Seller { repeats_lines: true }).await.unwrap_err().to_string();
    assert!(
        error.contains("with ResponseLost at the step `line 0`") && error.contains("3)]"),
        "{error}"
    );
}

#[tokio::test]
async fn it_never_calls_a_live_upstream() {
    let ads = AdServer::start().await;
    let server = Seller::default().server(Mode::Live, &ads.url);
    let faults = StepFaults::start(server, Caller::new("a")).await.unwrap();
    let request = Wire::from_value(&order("buy", 1, json!({}))).unwrap();
    assert!(faults.call::<CreateMediaBuy>(&request).await.is_err());
    assert!(ads.books.lock().calls.is_empty());
}
