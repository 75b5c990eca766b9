//! Builders, conversions between statuses, and the source of an error.

use adcp::prelude::*;

#[test]
fn a_builder_makes_what_new_does_in_any_order() {
    let built = PackageDelivery::builder().currency("USD").rate(8.25).spend(412.5);
    let built = built.pricing_model(PricingModel::Cpm).package_id("p").build();
    assert_eq!(built, PackageDelivery::new("p", 412.5, PricingModel::Cpm, 8.25, "USD"));
}

#[test]
fn a_status_converts_to_its_twin() {
    assert_eq!(
        MediaBuyDeliveryStatus::from(MediaBuyStatus::Paused),
        MediaBuyDeliveryStatus::Paused
    );
    assert_eq!(AccountStatus::from(SyncedAccountStatus::Closed), AccountStatus::Closed);
}

#[test]
fn an_error_keeps_its_source_off_the_wire() {
    let error = Error::from(std::io::Error::other("the disk is full"));
    let source = std::error::Error::source(&error).unwrap();
    assert_eq!(source.downcast_ref::<std::io::Error>().unwrap().to_string(), "the disk is full");
    assert!(!error.to_value().to_string().contains("disk"));
}
