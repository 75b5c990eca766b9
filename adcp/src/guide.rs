//! The manual.

#[cfg(all(feature = "server", feature = "media-buy"))]
#[doc = include_str!("../docs/accountability.md")]
pub mod accountability {}

#[cfg(all(feature = "server", feature = "media-buy"))]
#[doc = include_str!("../docs/ad-servers.md")]
pub mod ad_servers {}

#[cfg(all(feature = "server", feature = "media-buy"))]
#[doc = include_str!("../docs/google-ad-manager.md")]
pub mod google_ad_manager {}

#[cfg(all(feature = "server", feature = "media-buy"))]
#[doc = include_str!("../docs/revive.md")]
pub mod revive {}

#[cfg(feature = "server")]
#[doc = include_str!("../docs/accounts.md")]
pub mod accounts {}

#[cfg(all(feature = "receiver", feature = "media-buy", feature = "creative"))]
#[doc = include_str!("../docs/first-buyer.md")]
pub mod first_buyer {}

#[cfg(all(feature = "server", feature = "receiver", feature = "media-buy"))]
#[doc = include_str!("../docs/reports.md")]
pub mod reports {}

#[cfg(feature = "client")]
#[doc = include_str!("../docs/transports.md")]
pub mod transports {}

#[cfg(all(feature = "storyboard", feature = "server", feature = "media-buy"))]
#[doc = include_str!("../docs/certify.md")]
pub mod certify {}

#[cfg(all(feature = "cli", feature = "server"))]
#[doc = include_str!("../docs/command-line.md")]
pub mod command_line {}

#[cfg(feature = "mock")]
#[doc = include_str!("../docs/mock-server.md")]
pub mod mock_server {}

#[cfg(all(feature = "server", feature = "media-buy"))]
#[doc = include_str!("../docs/steps.md")]
pub mod steps {}

#[cfg(feature = "server")]
#[doc = include_str!("../docs/modes.md")]
pub mod modes {}

#[cfg(feature = "server")]
#[doc = include_str!("../docs/upstreams.md")]
pub mod upstreams {}

#[cfg(all(feature = "server", feature = "media-buy"))]
#[doc = include_str!("../docs/selling.md")]
pub mod selling {}

#[cfg(all(feature = "server", feature = "media-buy"))]
#[doc = include_str!("../docs/fields.md")]
pub mod fields {}

#[cfg(all(feature = "server", feature = "media-buy"))]
#[doc = include_str!("../docs/discovery.md")]
pub mod discovery {}

#[cfg(all(feature = "server", feature = "media-buy"))]
#[doc = include_str!("../docs/creatives.md")]
pub mod creatives {}

#[cfg(feature = "server")]
#[doc = include_str!("../docs/compliance.md")]
pub mod compliance {}

#[cfg(feature = "server")]
#[doc = include_str!("../docs/configuration.md")]
pub mod configuration {}

#[doc = include_str!("../docs/glossary.md")]
pub mod glossary {}

#[doc = include_str!("../docs/architecture.md")]
pub mod architecture {}

#[doc = include_str!("../docs/coming-from.md")]
pub mod coming_from {}

#[cfg(feature = "server")]
#[doc = include_str!("../docs/first-seller.md")]
pub mod first_seller {}

#[cfg(all(feature = "server", feature = "media-buy"))]
#[doc = include_str!("../docs/tasks-and-webhooks.md")]
pub mod tasks_and_webhooks {}

#[cfg(feature = "server")]
#[doc = include_str!("../docs/authentication.md")]
pub mod authentication {}

#[cfg(feature = "server")]
#[doc = include_str!("../docs/limits.md")]
pub mod limits {}

#[cfg(all(feature = "server", feature = "media-buy"))]
#[doc = include_str!("../docs/going-live.md")]
pub mod going_live {}

#[cfg(all(feature = "server", feature = "media-buy"))]
#[doc = include_str!("../docs/operating.md")]
pub mod operating {}

#[cfg(all(feature = "server", feature = "creative"))]
#[doc = include_str!("../docs/other-agents.md")]
pub mod other_agents {}

#[cfg(all(feature = "server", feature = "media-buy"))]
#[doc = include_str!("../docs/compact-buying.md")]
pub mod compact_buying {}

#[doc = include_str!("../docs/spec-bumps.md")]
pub mod spec_bumps {}

#[cfg(feature = "media-buy")]
#[doc = include_str!("../docs/types.md")]
pub mod types {}

#[cfg(feature = "server")]
#[doc = include_str!("../docs/versions.md")]
pub mod versions {}

#[cfg(feature = "storyboard")]
#[doc = include_str!("../docs/storyboards.md")]
pub mod storyboards {}

#[cfg(all(feature = "server", feature = "client", feature = "media-buy", feature = "governance"))]
#[doc = include_str!("../docs/governance.md")]
pub mod governance {}

#[doc = include_str!("../docs/validation.md")]
pub mod validation {}

#[doc = include_str!("../docs/performance.md")]
pub mod performance {}
