use super::renumbered;
use super::settings::{self, Settings};
use super::status::{self, Operation};
use super::subscribers::{Subscriber, narrow};
use crate::Error;
use crate::types::{
    AccountStatus, AccountToSync, ErrorCode, ErrorInfo, NotificationConfig,
    NotificationConfigEventType as Event, OperatorIdentity, OperatorUnit,
};

#[test]
fn an_error_is_renumbered_to_its_place_in_the_whole_request() {
    let mut random = fastrand::Rng::with_seed(16);
    for _ in 0..200 {
        let places: Vec<usize> = (0..12).map(|_| random.usize(..1000)).collect();
        let number = random.usize(..15);
        let at =
            |number| ErrorInfo::from(Error::invalid(format!("/usage/{number}/currency"), "no"));
        let mut error = at(number);
        renumbered(&mut error, "usage", &places);
        assert_eq!(error, at(places.get(number).copied().unwrap_or(number)));
    }
}

#[test]
fn only_an_active_account_spends_and_whatever_may_be_running_can_be_stopped() {
    for name in ["payment_required", "suspended", "closed", "a_later_status"] {
        let status = AccountStatus::from(name);
        assert!(status::check(&status, Operation::Oversee).is_ok(), "{name}");
        assert!(status::check(&status, Operation::Spend).is_err(), "{name}");
    }
    assert!(status::check(&AccountStatus::Active, Operation::Spend).is_ok());
}

#[cfg(feature = "media-buy")]
#[test]
fn an_update_is_a_stop_only_if_it_does_nothing_else() {
    use crate::types::{AccountRefId, PackageUpdate, UpdateMediaBuyRequest};
    let update = || UpdateMediaBuyRequest::new(AccountRefId::new("a"), "buy");
    let package = || PackageUpdate::new("p").paused(true);
    for (request, operation) in [
        (update().canceled(true).cancellation_reason("Over").revision(3), Operation::Oversee),
        (update().packages([package()]), Operation::Oversee),
        (update().paused(false), Operation::Manage),
        (update().paused(true).end_time("2099-01-01T00:00:00Z"), Operation::Manage),
        (update().packages([package().budget(5.0)]), Operation::Manage),
    ] {
        assert_eq!(status::of_update(request.clone()), operation, "{request:?}");
    }
}

#[test]
fn a_refused_entry_changes_no_setting() {
    let before = Settings::new("a", "A", "active").operator("o.example");
    let rekey = OperatorIdentity::new("o.example").operator_unit(OperatorUnit::new("new"));
    let entry = || AccountToSync::new().payment_terms("net_15");
    for (entry, code) in [
        (entry().revision(1), ErrorCode::Conflict),
        (entry().revision(2).operator_identity(rekey), ErrorCode::UnsupportedFeature),
        (entry().operator_identity(OperatorIdentity::new("o.example")), ErrorCode::InvalidRequest),
    ] {
        let mut after = before.clone();
        assert_eq!(*settings::apply(&entry, &mut after, 2, "").unwrap_err().code(), code);
        assert_eq!(after, before);
    }
}

#[test]
fn a_proof_holds_only_for_the_same_endpoint_and_events() {
    let config = |url: &str, events: &[&str]| NotificationConfig::new("s", url, events.to_vec());
    let proven = config("https://a.example/hook", &["creative.purged", "account.status_changed"]);
    let holds = |old: &NotificationConfig, new: NotificationConfig| {
        Subscriber::from(old).proves(&Subscriber::from(&new))
    };
    let events = ["account.status_changed", "creative.purged"];
    assert!(holds(&proven, config("https://A.example:443/hook", &events)));
    assert!(!holds(&proven, config("https://a.example/other", &events)));
    assert!(!holds(&proven, config("https://a.example/hook", &events[..1])));
    assert!(!holds(&proven.clone().active(false), proven));
}

#[test]
fn a_stored_subscriber_is_shown_with_only_the_events_that_are_sent() {
    let shown = |events: Vec<Event>| {
        let mut config = NotificationConfig::new("s", "https://a.example", events).active(true);
        narrow(&mut config, |event| *event == Event::AccountStatusChanged);
        (config.event_types, config.active)
    };
    assert_eq!(
        shown(vec![Event::ProductPriced, Event::AccountStatusChanged]),
        (vec![Event::AccountStatusChanged], Some(true))
    );
    assert_eq!(shown(vec![Event::ProductPriced]), (vec![Event::ProductPriced], Some(false)));
}
