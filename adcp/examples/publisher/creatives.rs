//! An advertiser's creatives in the upstream, where each is named by the buyer's `creative_id`.

use std::collections::BTreeMap;

use adcp::prelude::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::formats;
use crate::Seller;

#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    creative_id: String,
    name: String,
    advertiser_id: String,
    format_id: String,
    snippet: Option<String>,
    status: String,
    created_at: DateTime,
}

#[derive(Deserialize)]
struct Everyones {
    creatives: Vec<Stored>,
}

impl Stored {
    fn status(&self) -> CreativeStatus {
        match self.status.as_str() {
            "active" => CreativeStatus::Approved,
            "paused" => CreativeStatus::Suspended,
            "archived" => CreativeStatus::Archived,
            _ => CreativeStatus::PendingReview,
        }
    }
}

/// The newest version of each creative. The upstream cannot edit one, so a change is a new one.
pub struct Creatives {
    by_name: BTreeMap<String, Stored>,
    /// Every version, by its id in the upstream.
    versions: BTreeMap<String, Stored>,
}

impl Creatives {
    pub async fn load(cx: &Ctx<Seller>) -> Result<Self> {
        let (all, advertiser): (Everyones, _) =
            (cx.upstream().get(["v1", "creatives"]).await?, cx.holder());
        let (mut by_name, mut versions, mut firsts) =
            (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for stored in all.creatives.into_iter().filter(|stored| stored.advertiser_id == advertiser)
        {
            versions.insert(stored.creative_id.clone(), stored.clone());
            // A version that only brings an earlier one back is that one, which line items may still have.
            let content = (stored.name.clone(), stored.format_id.clone(), stored.snippet.clone());
            by_name.insert(stored.name.clone(), firsts.entry(content).or_insert(stored).clone());
        }
        Ok(Creatives { by_name, versions })
    }

    /// The creatives that a line item has. One is pending until it has only its newest version there, and that may serve.
    pub fn on_line(&self, ids: &[String]) -> Vec<PackageCreativeApproval> {
        let mut runs = BTreeMap::new();
        for own in ids.iter().filter_map(|id| self.versions.get(id)) {
            let newest = &self.by_name[&own.name];
            let is_newest = (&own.format_id, &own.snippet) == (&newest.format_id, &newest.snippet);
            *runs.entry(&own.name).or_insert(true) &= is_newest && own.status == "active";
        }
        use CreativeApprovalStatus::{Approved, PendingReview};
        let approval = |(name, runs)| {
            PackageCreativeApproval::new(name, if runs { Approved } else { PendingReview })
        };
        runs.into_iter().map(approval).collect()
    }

    /// The upstream's ids for assignments. One that is not synced yet is assigned again when it is.
    pub fn ids(&self, assigned: &Option<Vec<CreativeAssignment>>) -> Vec<String> {
        let stored =
            assigned.iter().flatten().filter_map(|own| self.by_name.get(own.creative_id.as_str()));
        stored.map(|stored| stored.creative_id.clone()).collect()
    }

    /// Those of each package that is bought. They are read in a step, so that a second attempt books the same.
    pub async fn of_order(cx: &Ctx<Seller>) -> Result<Vec<Vec<String>>> {
        let read = async || {
            let all = Creatives::load(cx).await?;
            Ok(cx.order().lines().map(|line| all.ids(&line.package.creative_assignments)).collect())
        };
        if cx.order().lines().all(|line| line.package.creative_assignments.is_none()) {
            return Ok(cx.order().lines().map(|_| Vec::new()).collect());
        }
        cx.step("creatives", read).repeatable().await
    }

    pub fn list(&self) -> ListCreativesResponse {
        let listed = self.by_name.iter().map(|(name, stored)| {
            let (id, at) = (name.as_str(), &stored.created_at);
            let mut row = ListedCreative::new(id, name, stored.status(), at.clone(), at.clone());
            let assets: Option<Value> = stored.snippet.as_ref().and_then(|own| own.parse().ok());
            let held = CreativeManifest::from_value(&json!({ "assets": assets }));
            row.assets = Some(held.map(|own| own.assets).unwrap_or_default());
            row.format_id(formats::format_id(&stored.format_id))
        });
        let count = self.by_name.len() as i64;
        let summary = CreativeQuerySummary::new(count, count);
        ListCreativesResponse::new(summary, PaginationResponse::new(false), listed)
    }
}

/// Before a strict sync the SDK asks for a dry run, so that none is stored if one would fail.
pub async fn sync(req: &SyncCreativesRequest, cx: &Ctx<Seller>) -> Result<SyncCreativesSuccess> {
    let sent = req.creatives.as_deref().unwrap_or_default();
    let read = async || {
        let mut all = Creatives::load(cx).await?.by_name;
        Ok(sent.iter().map(|own| all.remove(own.creative_id.as_str())).collect())
    };
    let earlier: Vec<Option<Stored>> = cx.step("earlier versions", read).repeatable().await?;
    let mut results = Vec::new();
    for (creative, old) in sent.iter().zip(earlier) {
        results.push(match store(creative, old, req.dry_run == Some(true), cx).await {
            Ok(result) => result,
            Err(error)
                if error.is_transient() || *error.code() == ErrorCode::ConfigurationError =>
            {
                return Err(error);
            }
            Err(error) => {
                SyncedCreative::new(&creative.creative_id, CreativeAction::Failed).errors([error])
            }
        });
    }
    Ok(SyncCreativesSuccess::new(results))
}

async fn store(
    creative: &CreativeToSync,
    old: Option<Stored>,
    dry_run: bool,
    cx: &Ctx<Seller>,
) -> Result<SyncedCreative> {
    let name = creative.creative_id.as_str();
    let message = "no format here has this creative's kind and its size or stated length";
    let format =
        formats::of(creative).ok_or_else(|| Error::new(ErrorCode::FormatNotSupported, message))?;
    let snippet = creative.to_value()["assets"].to_string();
    let same =
        |own: &Stored| own.format_id == format.upstream && own.snippet.as_ref() == Some(&snippet);
    let action = match old {
        Some(old) if same(&old) => {
            return Ok(SyncedCreative::new(name, CreativeAction::Unchanged).status(old.status()));
        }
        Some(_) => CreativeAction::Updated,
        None => CreativeAction::Created,
    };
    if dry_run {
        return Ok(SyncedCreative::new(name, action));
    }
    let new = json!({
        "name": name, "advertiser_id": cx.holder(), "format_id": format.upstream, "snippet": snippet,
    });
    let stored: Stored = cx
        .step(("creative", name), || cx.upstream().post(["v1", "creatives"], &new))
        .find(async || Ok(Creatives::load(cx).await?.by_name.remove(name).filter(same)))
        .repeatable()
        .await?;
    Ok(SyncedCreative::new(name, action).status(stored.status()).platform_id(stored.creative_id))
}
