use serde_json::json;

use super::catalogs::{CatalogDefinition, narrow};
use super::events::{Screen, SourceDefinition, taken};
use super::{Definition, audiences, check_ids};
use crate::types::{
    AudienceMember, AudienceToSync, Catalog, CatalogAsset, Event, EventSourceToSync,
    LogEventPartialFailure, LogEventSuccess, SyncedAudience,
};

#[test]
fn ids_must_differ_and_a_deletion_needs_its_list() {
    let refusal = |ids: Option<&[&'static str]>, delete| {
        let checked = check_ids::<SyncedAudience>(ids.map(|ids| ids.iter().copied()), delete);
        checked.err().and_then(|error| error.field_path().map(str::to_owned))
    };
    assert_eq!(refusal(Some(&["a", "b"]), Some(true)), None);
    assert_eq!(refusal(None, None), None);
    assert_eq!(refusal(Some(&["a", "b", "a"]), None).unwrap(), "audiences[2].audience_id");
    assert_eq!(refusal(None, Some(true)).unwrap(), "delete_missing");
}

#[test]
fn a_member_who_is_added_and_removed_is_not_added() {
    let mut audience = AudienceToSync::new("a")
        .add(["stays", "goes"].map(AudienceMember::new))
        .remove([AudienceMember::new("goes")]);
    audiences::prefer_removal(&mut audience);
    assert_eq!(audience.add.unwrap(), [AudienceMember::new("stays")]);
}

#[test]
fn a_feed_takes_the_place_of_items_that_were_sent_inline() {
    let define = |catalog: Catalog| CatalogDefinition::of(&catalog).unwrap();
    let inline = define(Catalog::new("product").items([json!({ "sku": "a" })]));
    let renamed = define(Catalog::new("product").name("New")).over(inline.clone());
    assert_eq!(renamed.items, inline.items);
    assert_eq!(define(Catalog::new("product").url("https://a.example")).over(inline).items, None);
}

#[test]
fn filters_select_items_by_the_key_of_the_catalogs_type() {
    let items = [
        json!({ "hotel_id": "a", "id": "b", "tags": ["sea"] }),
        json!({ "hotel_id": "b", "tags": ["sea", "spa"] }),
        json!({ "hotel_id": "c", "tags": ["spa"] }),
        json!("not an object"),
    ];
    let mut asset = CatalogAsset::new("hotel").items(items.clone()).ids(["b", "c"]).tags(["sea"]);
    narrow(&mut asset, None);
    assert_eq!(asset.items.unwrap(), items[1..2]);
}

#[test]
fn a_page_must_be_on_an_allowed_domain_or_under_one() {
    let source = EventSourceToSync::new("s").allowed_domains(["A.example"]);
    let screen = Screen::of(SourceDefinition::from(&source), None);
    for (url, allowed) in [
        ("https://a.example/", true),
        ("https://shop.A.example/cart", true),
        ("https://nota.example/", false),
        ("https://a.example.other.example/", false),
        ("no address", false),
    ] {
        let event = Event::new("e", "lead", "2027-01-01T00:00:00Z").event_source_url(url);
        assert_eq!(screen.fault(&event).is_none(), allowed, "{url}");
    }
}

#[test]
fn no_event_is_known_as_taken_unless_the_upstream_took_it() {
    let mut random = fastrand::Rng::with_seed(16);
    for _ in 0..500 {
        let ids: Vec<String> = (0..random.usize(1..8)).map(|number| number.to_string()).collect();
        // Each event is taken, refused by name, or dropped in silence.
        let fates: Vec<u8> = ids.iter().map(|_| random.choice([0, 0, 0, 1, 2]).unwrap()).collect();
        let named = ids.iter().zip(&fates).filter(|(_, fate)| **fate == 1);
        let count = fates.iter().filter(|fate| **fate == 0).count();
        let logged = LogEventSuccess::new(ids.len() as i64, count as i64)
            .partial_failures(named.map(|(id, _)| LogEventPartialFailure::new(id, "X", "no")));
        let known = taken(&Vec::from_iter(ids.iter().map(String::as_str)), &logged);
        for (known, fate) in known.iter().zip(&fates) {
            assert_eq!(*known, *fate == 0 && !fates.contains(&2), "{fates:?}");
        }
    }
}
