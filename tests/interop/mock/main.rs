//! Our mock upstreams against the official ones.

mod agents;
mod compare;
mod differential;
mod requests;

/// A test for each specialism, which calls `check` with its name.
macro_rules! for_each_specialism {
    ($check:ident) => {
        $crate::for_each_specialism!($check, doc = "One specialism.");
    };
    ($check:ident, $attribute:meta) => {
        $crate::for_each_specialism!($check, $attribute; sales_guaranteed sales_non_guaranteed sales_social
            signal_marketplace creative_template creative_ad_server sponsored_intelligence);
    };
    ($check:ident, $attribute:meta; $($name:ident)*) => {$(
        #[tokio::test]
        #[$attribute]
        async fn $name() {
            $check(&stringify!($name).replace('_', "-")).await;
        }
    )*};
}
use for_each_specialism;
