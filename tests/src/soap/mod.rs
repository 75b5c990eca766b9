//! An ad server that is unlike the official mocks: it speaks SOAP, has numeric ids and no idempotency
//! keys, books only its own placements, checks each banner's size, and leaves a large campaign to a person.

mod server;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::server::AdServer;

/// The configuration of the agent `soap_seller`.
pub fn config() -> std::path::PathBuf {
    crate::programs::root().join("tests/e2e/certify/soap_seller.toml")
}

/// A place on the site.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct Placement {
    pub id: u64,
    pub name: String,
    pub width: i64,
    pub height: i64,
    /// It is zero for an image.
    pub seconds: i64,
    pub cpm: f64,
}

/// A campaign. It is saved whole, and is new if its id is zero.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs)]
pub struct Campaign {
    pub id: u64,
    pub advertiser: String,
    pub reference: String,
    /// `SIGNOFF`, `LIVE`, `PAUSED` or `ARCHIVED`.
    pub state: String,
    pub created: String,
    pub start: String,
    pub end: String,
    pub flight: Vec<Flight>,
}

/// A campaign's booking of one placement.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs)]
pub struct Flight {
    pub id: u64,
    pub placement: u64,
    pub cents: i64,
    pub country: Vec<String>,
    /// The ad server takes these, and never gives them back.
    pub device: Vec<String>,
    pub banner: Vec<u64>,
}

/// A creative. Saving one replaces the advertiser's banner of the same name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs)]
pub struct Banner {
    pub id: u64,
    pub advertiser: String,
    pub name: String,
    pub url: String,
    pub width: i64,
    pub height: i64,
    pub seconds: i64,
    pub created: String,
}

/// A call.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[allow(missing_docs)]
pub enum Operation {
    ListPlacements,
    FindCampaigns { advertiser: String },
    SaveCampaign(Campaign),
    FindBanners { advertiser: String },
    SaveBanner(Banner),
}

/// The answer to any call.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[allow(missing_docs)]
pub struct Answer {
    pub placement: Vec<Placement>,
    pub campaign: Vec<Campaign>,
    pub banner: Vec<Banner>,
}

/// The body of a call.
#[derive(Serialize, Deserialize)]
pub struct Call {
    /// The operation.
    #[serde(rename = "$value")]
    pub operation: Operation,
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    #[serde(rename = "Body")]
    body: T,
}

/// A body in its envelope.
pub fn seal(body: impl Serialize) -> String {
    quick_xml::se::to_string(&Envelope { body }).expect("the types are XML")
}

/// The body in an envelope.
pub fn open<T: DeserializeOwned>(text: &str) -> Result<T, quick_xml::DeError> {
    quick_xml::de::from_str(text).map(|own: Envelope<T>| own.body)
}
