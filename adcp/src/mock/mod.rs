//! Mock upstreams: the stand-in ad platforms that mock-mode accounts call.
//!
//! There is one for each of seven specialisms, interchangeable with the official `adcp mock-server`.
//! A mock always runs as a process of its own: `adcp mock-server`, or a binary that calls [`main`].
//! Tests start one with `adcp::testing::MockServer`.

mod answer;
mod call;
mod command;
mod control;
mod js;
mod platforms;
mod required;
mod route;
mod script;
mod server;
mod state;
mod webhook;

use std::fmt;
use std::str::FromStr;

pub use command::{Announcement, Options, main};

/// A specialism that has a mock upstream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Specialism {
    /// A publisher's ad server, whose orders wait for approval.
    SalesGuaranteed,
    /// An auction platform, which confirms orders at once.
    SalesNonGuaranteed,
    /// A social platform behind OAuth, with audiences, catalogs and pixels.
    SalesSocial,
    /// A marketplace of audience cohorts.
    SignalMarketplace,
    /// A studio that renders creatives from templates.
    CreativeTemplate,
    /// A library of creatives that writes their ad tags.
    CreativeAdServer,
    /// A brand's conversational agent.
    SponsoredIntelligence,
}

impl Specialism {
    /// Every specialism that has a mock.
    pub const ALL: [Specialism; 7] = [
        Self::SalesGuaranteed,
        Self::SalesNonGuaranteed,
        Self::SalesSocial,
        Self::SignalMarketplace,
        Self::CreativeTemplate,
        Self::CreativeAdServer,
        Self::SponsoredIntelligence,
    ];

    /// Its name in the spec, such as `sales-guaranteed`.
    pub fn as_str(self) -> &'static str {
        self.platform().name
    }

    fn platform(self) -> &'static route::Platform {
        match self {
            Self::SalesGuaranteed => &platforms::guaranteed::PLATFORM,
            Self::SalesNonGuaranteed => &platforms::auction::PLATFORM,
            Self::SalesSocial => &platforms::social::PLATFORM,
            Self::SignalMarketplace => &platforms::signals::PLATFORM,
            Self::CreativeTemplate => &platforms::templates::PLATFORM,
            Self::CreativeAdServer => &platforms::ad_server::PLATFORM,
            Self::SponsoredIntelligence => &platforms::conversations::PLATFORM,
        }
    }
}

impl AsRef<str> for Specialism {
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

impl fmt::Display for Specialism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Specialism {
    type Err = UnknownSpecialism;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let found = Self::ALL.into_iter().find(|specialism| specialism.as_str() == name);
        found.ok_or_else(|| UnknownSpecialism(name.to_owned()))
    }
}

/// A name that is no specialism with a mock.
#[derive(Clone, Debug)]
pub struct UnknownSpecialism(String);

impl fmt::Display for UnknownSpecialism {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = Specialism::ALL.map(Specialism::as_str).join(", ");
        write!(f, "there is no mock for {:?}; choose one of {known}", self.0)
    }
}

impl std::error::Error for UnknownSpecialism {}
