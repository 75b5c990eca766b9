//! AdCP releases, and which one a request is served under.

use std::fmt;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::types::{ErrorCode, SPEC_VERSION};
use crate::{Error, Result};

/// An AdCP release, such as 3.2. It has no patch part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Version {
    /// The major version.
    pub major: u32,
    /// The minor version.
    pub minor: u32,
}

impl Version {
    /// The release `major.minor`.
    pub const fn new(major: u32, minor: u32) -> Version {
        Version { major, minor }
    }

    /// The release that the types were generated from.
    pub fn current() -> Version {
        static CURRENT: LazyLock<Version> = LazyLock::new(|| {
            Version::release_of(SPEC_VERSION).expect("the pinned version names a release")
        });
        *CURRENT
    }

    /// The releases that this SDK speaks, oldest first: the current one and those before it in its major.
    pub fn supported() -> impl DoubleEndedIterator<Item = Version> {
        let current = Version::current();
        (0..=current.minor).map(move |minor| Version::new(current.major, minor))
    }

    /// Reads `3.2`. A prerelease, such as `3.2-beta.4`, is none.
    pub fn parse(text: &str) -> Option<Version> {
        let (major, minor) = text.split_once('.')?;
        Some(Version::new(major.parse().ok()?, minor.parse().ok()?))
    }

    /// The release that `3.2`, `3.2.7` or `3.2-beta.5` belongs to.
    pub(crate) fn release_of(text: &str) -> Option<Version> {
        let mut parts = text.split(['.', '-']);
        Some(Version::new(parts.next()?.parse().ok()?, parts.next()?.parse().ok()?))
    }

    /// The release to serve for a request's `adcp_version` and `adcp_major_version`.
    pub fn negotiate(pin: Option<&str>, major: Option<i64>) -> Result<Version> {
        let current = Version::current();
        let served = match pin {
            Some(pin) => Version::parse(pin)
                .filter(|pin| pin.major == current.major)
                .map(|pin| pin.min(current)),
            None => Some(current),
        };
        let major_fits = major.is_none_or(|major| major == i64::from(current.major));
        served.filter(|_| major_fits).ok_or_else(|| {
            let supported: Vec<String> =
                Version::supported().map(|version| version.to_string()).collect();
            Error::new(
                ErrorCode::VersionUnsupported,
                format!("this agent speaks AdCP {}", supported.join(", ")),
            )
            .at(if major_fits {
                pointer!(SyncAccountsRequest.adcp_version)
            } else {
                pointer!(SyncAccountsRequest.adcp_major_version)
            })
            .details(
                json!({ "supported_versions": supported, "supported_majors": [current.major] }),
            )
        })
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// The member that now holds the outcome of `tool`, if 3.0 gave that as the answer's `status`.
#[cfg(any(feature = "client", feature = "server"))]
pub(crate) fn status_in_3_0(tool: &str) -> Option<&'static str> {
    match tool {
        "acquire_rights" => Some("rights_status"),
        "check_governance" => Some("verdict"),
        "create_media_buy" | "update_media_buy" => Some("media_buy_status"),
        "report_plan_outcome" => Some("outcome_state"),
        _ => None,
    }
}
