//! Finding, exporting and pruning buys.

use adcp::operator::{BuySearch, BuySummary};
use jiff::{SignedDuration, Timestamp};

use super::*;

/// Every buy that is wanted, in pages of three.
async fn found(
    staff: &Operator,
    mode: Mode,
    narrow: impl FnOnce(&mut BuySearch),
) -> Vec<BuySummary> {
    staff.index().await.unwrap();
    let (mut search, mut all) = (BuySearch::new(mode), Vec::new());
    narrow(&mut search);
    loop {
        let page = staff.buys(&search, 3).await.unwrap();
        all.extend(page.buys);
        search.after = page.next;
        if search.after.is_none() {
            return all;
        }
    }
}

async fn names(staff: &Operator) -> Vec<String> {
    let mut all = Vec::from_iter(
        found(staff, Mode::Live, |_| ()).await.into_iter().filter_map(|own| own.name),
    );
    all.sort();
    all
}

#[tokio::test]
async fn every_search_finds_what_a_scan_of_the_buys_would() {
    let (desk, mut random, mut model) =
        (Desk::open().await, fastrand::Rng::with_seed(21), Vec::new());
    for _ in 0..40 {
        let buyer = random.choice(["live", "other", "sandbox"]).unwrap();
        let brand = random.choice(["boots.example", "motors.example"]).unwrap();
        let (word, is_paused) = (random.choice(["spring", "été"]).unwrap(), random.bool());
        let mut request = buy(&format!("The {}, again", word.to_uppercase()), 500);
        request["brand"]["domain"] = brand.into();
        let id = desk.book(buyer, request).await;
        // The index has seen it in its first status.
        desk.staff.index().await.unwrap();
        if is_paused {
            desk.call_as(buyer, "update_media_buy", json!({ "media_buy_id": id, "paused": true }))
                .await;
        }
        model.push((
            id.as_str().unwrap().to_owned(),
            [buyer, brand, if is_paused { "paused" } else { "active" }, word],
        ));
    }
    for (_, facts) in &model {
        for fields in 0..16 {
            let wanted: [_; 4] =
                std::array::from_fn(|at| (fields >> at & 1 == 1).then(|| facts[at].to_owned()));
            let mode = if facts[0] == "sandbox" { Mode::Sandbox } else { Mode::Live };
            let matches = |own: &[&str; 4]| {
                (own[0] == "sandbox") == mode.is_test()
                    && own
                        .iter()
                        .zip(&wanted)
                        .all(|(own, wanted)| wanted.as_ref().is_none_or(|wanted| wanted == own))
            };
            let mut expected =
                Vec::from_iter(model.iter().filter(|own| matches(&own.1)).map(|own| &own.0));
            let buys = found(&desk.staff, mode, |own| {
                [own.buyer, own.brand, own.status, own.words] = wanted.clone()
            })
            .await;
            assert!(buys.is_sorted_by(
                |a, b| a.created_at.as_millisecond() >= b.created_at.as_millisecond()
            ));
            let mut ids = Vec::from_iter(buys.iter().map(|own| &own.media_buy_id));
            ids.sort();
            expected.sort();
            assert_eq!(ids, expected, "{wanted:?}");
        }
    }
}

/// Books and cancels a buy, and waits for its statement.
async fn ended(desk: &Desk, name: &str) -> BuySummary {
    let id = desk.book("live", buy(name, 500)).await;
    desk.call("update_media_buy", json!({ "media_buy_id": id, "canceled": true })).await;
    desk.seller.0.lock().ahead += SignedDuration::from_hours(2);
    let has_statement = |own: &BuySummary| id == own.media_buy_id && own.statement.is_some();
    until(async || found(&desk.staff, Mode::Live, |_| ()).await.into_iter().find(has_statement))
        .await
}

#[tokio::test]
async fn an_export_has_the_statements_of_its_period_and_no_formula() {
    let desk = Desk::open().await;
    desk.book("live", buy("Running", 500)).await;
    ended(&desk, "=HYPERLINK(\"x\");@SUM(1)").await;
    let export = async |mode, from| {
        let mut csv = Vec::new();
        desk.staff.export_statements(mode, from..Timestamp::MAX, &mut csv).await.unwrap();
        Vec::from_iter(String::from_utf8(csv).unwrap().lines().map(str::to_owned))
    };
    let lines = export(Mode::Live, Timestamp::UNIX_EPOCH).await;
    assert_eq!(lines.len(), 2, "{lines:?}");
    assert!(lines[1].contains(r#",order-2,"'=HYPERLINK(""x"");'@SUM(1)",,canceled,"#), "{lines:?}");
    assert!(lines[1].contains(",USD,500.00,100.00,") && lines[1].ends_with(",100.00"), "{lines:?}");
    assert_eq!(export(Mode::Sandbox, Timestamp::UNIX_EPOCH).await, lines[..1]);
    assert_eq!(export(Mode::Live, Timestamp::now() + Duration::from_hours(24)).await, lines[..1]);
}

#[tokio::test]
async fn only_a_buy_that_has_ended_for_long_enough_is_pruned() {
    let desk = Desk::open().await;
    desk.book("live", buy("Running", 500)).await;
    let over = ended(&desk, "Over").await;
    assert_eq!(desk.staff.prune(Duration::from_hours(24)).await.unwrap(), 0);
    assert_eq!(names(&desk.staff).await, ["Over", "Running"]);

    // Its figures are read daily until they are final, or until that is given up.
    desk.seller.0.lock().ahead += SignedDuration::from_hours(24 * 100);
    until(async || (desk.staff.prune(Duration::ZERO).await.unwrap() == 1).then_some(())).await;
    assert_eq!(names(&desk.staff).await, ["Running"]);
    assert!(desk.staff.buy(&over.reference).await.unwrap().is_none());
    desk.staff.reindex().await.unwrap();
    assert_eq!(names(&desk.staff).await, ["Running"]);
}
