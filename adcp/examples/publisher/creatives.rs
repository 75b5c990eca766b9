//! An advertiser's creatives in the upstream, where each is named by the buyer's `creative_id`.

use std::collections::{BTreeMap, BTreeSet};

use adcp::types::*;
use adcp::upstream::Http;
use adcp::{Error, Result};
use serde::Deserialize;
use serde_json::json;

use super::formats;

#[derive(Deserialize)]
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
pub struct Creatives<'a> {
    upstream: &'a Http,
    advertiser: String,
    by_name: BTreeMap<String, Stored>,
    /// The name of every version, by its id in the upstream.
    names: BTreeMap<String, String>,
}

impl<'a> Creatives<'a> {
    pub async fn load(upstream: &'a Http, advertiser: String) -> Result<Self> {
        let all: Everyones = upstream.get(["v1", "creatives"]).await?;
        let own = all.creatives.into_iter().filter(|stored| stored.advertiser_id == advertiser);
        let (mut by_name, mut names) = (BTreeMap::new(), BTreeMap::new());
        for stored in own {
            names.insert(stored.creative_id.clone(), stored.name.clone());
            by_name.insert(stored.name.clone(), stored);
        }
        Ok(Creatives { upstream, advertiser, by_name, names })
    }

    /// The creatives that a line item has. One is pending until its newest version is there and may serve.
    pub fn on_line(&self, ids: &[String]) -> Vec<PackageCreativeApproval> {
        let names: BTreeSet<_> = ids.iter().filter_map(|id| self.names.get(id)).collect();
        let approval = |name: &String| {
            let newest = &self.by_name[name];
            let runs = newest.status == "active" && ids.contains(&newest.creative_id);
            PackageCreativeApproval::new(name, if runs { "approved" } else { "pending_review" })
        };
        names.into_iter().map(approval).collect()
    }

    /// The upstream's ids for assignments. One that is not synced yet is assigned again when it is.
    pub fn ids(&self, assigned: &Option<Vec<CreativeAssignment>>) -> Vec<&str> {
        let stored =
            assigned.iter().flatten().filter_map(|own| self.by_name.get(own.creative_id.as_str()));
        stored.map(|stored| stored.creative_id.as_str()).collect()
    }

    pub fn list(&self) -> ListCreativesResponse {
        let listed = self.by_name.iter().map(|(name, stored)| {
            let (id, at) = (name.as_str(), &stored.created_at);
            let format = FormatId::new(format!("https://ads.{}", super::DOMAIN), &stored.format_id);
            ListedCreative::new(id, name, stored.status(), at.clone(), at.clone()).format_id(format)
        });
        let count = self.by_name.len() as i64;
        ListCreativesResponse::new(
            CreativeQuerySummary::new(count, count),
            PaginationResponse::new(false),
            listed,
        )
    }

    /// Before a strict sync the SDK asks for a dry run, so that none is stored if one would fail.
    pub async fn sync(&self, req: &SyncCreativesRequest) -> Result<SyncCreativesSuccess> {
        let mut results = Vec::new();
        for creative in req.creatives.iter().flatten() {
            results.push(self.store(creative, req.dry_run == Some(true)).await?);
        }
        Ok(SyncCreativesSuccess::new(results))
    }

    async fn store(&self, creative: &CreativeToSync, dry_run: bool) -> Result<SyncedCreative> {
        let name = creative.creative_id.as_str();
        let Some(format) = formats::of(creative) else {
            let message = "no format here has this creative's kind and its size or stated length";
            let error = Error::new(ErrorCode::FormatNotSupported, message);
            return Ok(SyncedCreative::new(name, "failed").errors([error]));
        };
        let snippet = creative.to_value()["assets"].to_string();
        let same = |old: &Stored| {
            old.format_id == format.upstream && old.snippet.as_ref() == Some(&snippet)
        };
        let action = match self.by_name.get(name) {
            Some(old) if same(old) => {
                return Ok(SyncedCreative::new(name, "unchanged").status(old.status()));
            }
            Some(_) => "updated",
            None => "created",
        };
        if dry_run {
            return Ok(SyncedCreative::new(name, action));
        }
        let new = json!({
            "name": name, "advertiser_id": self.advertiser, "format_id": format.upstream, "snippet": snippet,
        });
        let stored: Stored = self.upstream.post(["v1", "creatives"], &new).await?;
        Ok(SyncedCreative::new(name, action)
            .status(stored.status())
            .platform_id(stored.creative_id))
    }
}
