//! Reads a buy as format version 1 stored it: the row of `get_media_buys`, with whatever the buyer had sent.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{BuyRecord, PackageRecord, Revision};
use crate::Result;
use crate::domain::offer::Offer;
use crate::domain::twin::twin;
use crate::types::{CancellationPolicy, MediaBuyState, Package, Wire};

#[derive(Deserialize)]
struct Stored {
    row: Row,
    #[serde(default)]
    offers: BTreeMap<String, Offer>,
    #[serde(default)]
    upstream: Option<Reported>,
    #[serde(default)]
    history: Vec<Revision>,
}

#[derive(Deserialize)]
struct Row {
    #[serde(default)]
    paused: bool,
    #[serde(default)]
    packages: Vec<Map<String, Value>>,
    ext: Option<Ext>,
    #[serde(flatten)]
    fields: Map<String, Value>,
}

#[derive(Deserialize)]
struct Ext {
    adcp_rust: Option<Charges>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Deserialize)]
struct Charges {
    #[serde(default)]
    cancellations: Vec<Value>,
}

#[derive(Deserialize)]
struct Reported {
    available_actions: Option<Vec<Value>>,
}

impl BuyRecord {
    /// Reads a stored buy of any format version.
    pub fn decode(json: &[u8]) -> Result<BuyRecord> {
        if !json.starts_with(b"{\"row\":") {
            return Ok(serde_json::from_slice(json)?);
        }
        let Stored { row, mut offers, upstream, history } = serde_json::from_slice(json)?;
        let mut buy = BuyRecord { paused: row.paused, history, ..BuyRecord::new("") };
        buy.state = readable::<MediaBuyState>(buy.state, row.fields)?;
        if let Some(Ext { adcp_rust, others }) = row.ext {
            buy.state.ext = (!others.is_empty()).then(|| others.into());
            let charges = adcp_rust.map(|own| own.cancellations).unwrap_or_default();
            buy.cancellations = serde_json::from_value(charges.into())?;
        }
        let actions = upstream.and_then(|own| own.available_actions);
        buy.actions = actions.map(|all| all.iter().map(twin).collect()).transpose()?;
        for mut fields in row.packages {
            let policy = fields.remove(field!(Product.cancellation_policy));
            let mut own = PackageRecord::new(readable(Package::new(""), fields)?);
            own.cancellation_policy =
                policy.and_then(|own| CancellationPolicy::from_value(&own).ok());
            if let Some(offer) = offers.remove(own.package.package_id.as_str()) {
                own.offer = Some(buy.offers.len());
                buy.offers.push(offer);
            }
            buy.packages.push(own);
        }
        Ok(buy)
    }
}

/// `blank` with each of `fields` that its type can hold. That release could store a buyer's stray field of the wrong type.
fn readable<W: Wire>(blank: W, fields: Map<String, Value>) -> Result<W> {
    let mut whole = blank.to_value();
    for (name, value) in fields {
        let mut alone = blank.to_value();
        alone[&name] = value.clone();
        if W::from_value(&alone).is_ok() {
            whole[name] = value;
        }
    }
    twin(&whole)
}
