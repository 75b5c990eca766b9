//! Holds a creative to the trackers that its package's standards need.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use crate::server::Call;
use crate::server::rules::sales::catalog::Offer;
use crate::server::rules::sales::{Ledger, formats};
use crate::server::rules::values::{Object, typed};
use crate::terms::{Terms, has_tracker_slot};
use crate::types::tools::ListCreativeFormats;
use crate::types::{BrandRef, ErrorCode, Tool, Wire};
use crate::{Error, Result};

/// Refuses `creative` on `package` if it lacks a vendor's tracker. The caller adds the place.
pub(crate) async fn check(
    call: Call<'_>,
    creative: &Value,
    package: &Value,
    offer: Option<&Offer>,
) -> Result<()> {
    if !package.has("performance_standards") {
        return Ok(());
    }
    let id = offer.and_then(|offer| offer.base.as_deref()).unwrap_or(package.word("product_id"));
    let missing = super::policy(call, id)?.missing_trackers(&Terms::of(package)?, creative);
    let product = offer.map_or(&Value::Null, |offer| &offer.product);
    if missing.is_empty() || !takes_trackers(call, creative, package, product).await? {
        return Ok(());
    }
    let names: Vec<String> = missing.iter().map(ToString::to_string).collect();
    let message =
        format!("the package's standards need a tracker from {}", names.join(" and from "));
    let vendors: Value =
        missing.into_iter().map(|vendor| BrandRef::from(vendor).to_value()).collect();
    let mut details = json!({ "reasons": [message], "missing_vendors": vendors });
    details.fill(&package.only(&["package_id"]));
    Err(Error::new(ErrorCode::CreativeRejected, message)
        .suggestion("Add a tracker_script or tracker_pixel URL on each vendor's domain.")
        .details(details))
}

/// Whether the creative's format has a slot for trackers. A format that cannot be found is taken to
/// have one, so that naming it is no way around the rule.
async fn takes_trackers(
    call: Call<'_>,
    creative: &Value,
    package: &Value,
    product: &Value,
) -> Result<bool> {
    let mut options = formats::options_for(product, creative);
    let Some(id) = creative.get("format_id") else {
        let chosen = package.list("format_option_refs");
        let is_chosen =
            |option: &Value| chosen.iter().any(|reference| formats::is_named(option, reference));
        if options.iter().any(is_chosen) {
            options.retain(is_chosen);
        }
        // A creative that names only a kind can run in whichever option of that kind suits it.
        return Ok(match options.as_slice() {
            [] => creative.has("format_option_ref") || has_tracker_slot(creative),
            options => options.iter().all(has_tracker_slot),
        });
    };
    if call.engine.registry.offers(ListCreativeFormats::INFO) {
        let asked = typed(&json!({ "format_ids": [id] }))?;
        let listed = call.ask::<ListCreativeFormats>(asked).await?.formats;
        if let Some(format) =
            listed.iter().find(|format| formats::same_id(&format.format_id.to_value(), id))
        {
            return Ok(has_tracker_slot(format));
        }
    }
    options.retain(|option| option.has("format_kind"));
    Ok(options.iter().all(has_tracker_slot))
}

/// The packages that a `sync_creatives` request puts each creative on or takes it off, in order.
pub(crate) struct Moves(HashMap<String, Vec<(String, bool)>>);

impl Moves {
    pub fn of(call: Call<'_>) -> Moves {
        let mut moves = HashMap::<String, Vec<_>>::new();
        let lists = ["assignments", "assignment_operations"]
            .into_iter()
            .filter_map(|name| call.input.get(name));
        for operation in lists.flat_map(|list| list.items()).map(|node| node.to_value()) {
            let assigns = operation["operation"] != "unassign";
            for (member, on) in [("replaces_creative_id", false), ("creative_id", assigns)] {
                if let Some(creative) = operation[member].as_str() {
                    moves
                        .entry(creative.into())
                        .or_default()
                        .push((operation.word("package_id").into(), on));
                }
            }
        }
        Moves(moves)
    }

    /// Why a synced creative may not replace the stored one, or join its new packages. This comes
    /// before the handler, since an assigned creative would serve as soon as it was changed.
    pub async fn refusal(&self, call: Call<'_>, creative: &Value) -> Result<Option<Error>> {
        let (ledger, id) = (Ledger::of(call), creative.word("creative_id"));
        let running = ledger
            .assignments(id)
            .await?
            .into_iter()
            .filter(|(_, buy)| buy.status() != "completed");
        let mut packages: BTreeSet<String> = running.map(|(used, _)| used.package_id).collect();
        for (package, on) in self.0.get(id).into_iter().flatten() {
            _ = if *on { packages.insert(package.clone()) } else { packages.remove(package) };
        }
        for id in &packages {
            let Some(buy) = ledger.by_package(id).await? else { continue };
            match check(call, creative, buy.package(id), buy.offers.get(id)).await {
                Err(error) if *error.code() == ErrorCode::CreativeRejected => {
                    return Ok(Some(error));
                }
                checked => checked?,
            }
        }
        Ok(None)
    }
}
