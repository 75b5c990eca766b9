//! Account modes, and the types that keep them apart. Nothing here does I/O.

mod proof;
mod secret;

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

pub use proof::{
    Gated, Live, Mock, ModeTag, Proof, ProofOfLive, ProofOfMock, ProofOfSandbox, Sandbox,
};
pub use secret::{Credential, Secret};

/// Which upstream serves an account. It comes only from the adopter's resolver, never from a request.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Production, with real money. An account that states no mode is live.
    #[default]
    Live,
    /// The adopter's own test system.
    Sandbox,
    /// The reference mock-server for the specialism.
    Mock,
}

impl Mode {
    /// The three modes.
    pub const ALL: [Mode; 3] = [Mode::Live, Mode::Sandbox, Mode::Mock];

    /// `live`, `sandbox` or `mock`.
    pub const fn as_str(self) -> &'static str {
        match self {
            Mode::Live => "live",
            Mode::Sandbox => "sandbox",
            Mode::Mock => "mock",
        }
    }

    /// Whether this is sandbox or mock.
    pub const fn is_test(self) -> bool {
        !matches!(self, Mode::Live)
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Text that names no mode. It is an error, so that a misspelling never routes to live.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownMode(String);

impl fmt::Display for UnknownMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unknown mode {:?}: expected `live`, `sandbox` or `mock`", self.0)
    }
}

impl std::error::Error for UnknownMode {}

impl FromStr for Mode {
    type Err = UnknownMode;

    fn from_str(text: &str) -> Result<Self, UnknownMode> {
        Mode::ALL
            .into_iter()
            .find(|mode| mode.as_str() == text)
            .ok_or_else(|| UnknownMode(text.to_owned()))
    }
}
