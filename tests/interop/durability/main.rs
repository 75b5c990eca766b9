//! Crashes on real stores, and our webhooks and signature checks before the official peers.

mod example;
mod faults;
#[allow(dead_code)]
#[path = "../../e2e/durability/support/mod.rs"]
mod support;
mod verifiers;
