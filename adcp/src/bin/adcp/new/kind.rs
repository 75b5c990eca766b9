//! The kinds of agent that a project can begin as.

use adcp::mock::Specialism;

const GOVERNANCE: &str = "governance-spend-authority";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// An adapter for this specialism's mock upstream.
    Adapter(Specialism),
    /// A governance agent, which has no upstream.
    Governance,
}

impl Kind {
    pub fn names() -> impl Iterator<Item = &'static str> {
        Specialism::ALL.map(Specialism::as_str).into_iter().chain([GOVERNANCE])
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Kind::Adapter(specialism) => specialism.as_str(),
            Kind::Governance => GOVERNANCE,
        }
    }

    /// The SDK's features for its domains, as they stand between the quotes of a manifest.
    pub fn feature(self) -> &'static str {
        match self {
            Kind::Adapter(Specialism::SignalMarketplace) => "signals",
            Kind::Adapter(Specialism::SponsoredIntelligence) => "sponsored-intelligence",
            Kind::Adapter(_) => "media-buy",
            Kind::Governance => r#"governance", "media-buy"#,
        }
    }
}

impl std::str::FromStr for Kind {
    type Err = <Specialism as std::str::FromStr>::Err;

    fn from_str(name: &str) -> Result<Kind, Self::Err> {
        if name == GOVERNANCE { Ok(Kind::Governance) } else { name.parse().map(Kind::Adapter) }
    }
}
