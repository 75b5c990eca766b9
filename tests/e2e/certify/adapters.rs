//! The adapters for real ad servers, behind a proxy that alters one thing.

use adcp_tests::ad_servers::{AD_MANAGER, REVIVE, Site};

use crate::{certify, proxy};

/// Makes a test of each alteration, and of a field that must then fail.
macro_rules! caught {
    ($($name:ident: $adapter:ident, $from:literal => $to:literal, $field:literal;)*) => {$(
        #[tokio::test(flavor = "multi_thread")]
        async fn $name() {
            let site = Site::new($adapter, &[]);
            let proxy = proxy::editing(&site.upstream, |_, body| body.replace($from, $to)).await;
            site.edit("agent.toml", &site.upstream, &proxy);
            let site = site.start();
            let run = certify(&site.url(), "certify-this-agent", &[]).await;
            assert!(run.with("failed").contains(&$field.to_owned()), "{:#}", run.json["fields"]);
        }
    )*};
}

caught! {
    a_lost_start: REVIVE, "<name>startDate<" => "<name>otherDate<", "create start_time";
    a_price_by_the_click: REVIVE, "revenueType</name><value><i4>1" => "revenueType</name><value><i4>2", "create packages.budget";
    a_banner_that_stays: REVIVE, "status</name><value><i4>1" => "status</name><value><i4>0", "update packages.creative_assignments";
    a_lost_end: AD_MANAGER, "<unlimitedEndDateTime>false" => "<unlimitedEndDateTime>true", "create end_time";
    a_daily_goal: AD_MANAGER, ">LIFETIME</goalType" => ">DAILY</goalType", "create packages.budget";
    another_currency: AD_MANAGER, ">USD<" => ">EUR<", "create total_budget";
    a_further_place: AD_MANAGER, "<targetedLocations><id>2840<" => "<targetedLocations><id>2392</id></targetedLocations><targetedLocations><id>2840<",
        "create packages.targeting_overlay.geo_countries";
    half_of_a_device: AD_MANAGER, "<id>30003<" => "<id>30001<", "create packages.targeting_overlay.device_type";
}
