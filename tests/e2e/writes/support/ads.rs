//! The seller's client of the [ad server](super::ad_server).

use std::collections::BTreeMap;

use adcp::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Line, Order, Seller, Version};

#[derive(Clone, Copy)]
pub struct Ads<'a>(pub &'a Ctx<Seller>);

impl Ads<'_> {
    pub async fn write<T: DeserializeOwned>(self, operation: &str, mut body: Value) -> Result<T> {
        body["advertiser"] = self.0.holder().into();
        self.0.upstream().post([operation], &body).await
    }

    async fn read<T: DeserializeOwned>(self, operation: &str, id: Option<usize>) -> Result<T> {
        let query = json!({ "advertiser": self.0.holder(), "id": id });
        self.0.upstream().post([operation], &query).read_only().await
    }

    pub async fn orders(self, id: Option<usize>) -> Result<Vec<Order>> {
        self.read("get_orders", id).await
    }

    pub async fn order(self, id: usize) -> Result<Order> {
        let found = self.orders(Some(id)).await?.pop();
        found.ok_or_else(|| Error::new(ErrorCode::MediaBuyNotFound, "no such buy"))
    }

    pub async fn versions(self) -> Result<Vec<Version>> {
        self.read("get_versions", None).await
    }

    /// The newest version of each creative. One that brings an earlier version back stands for that one.
    pub async fn newest(self) -> Result<BTreeMap<String, Version>> {
        let all = self.versions().await?;
        let first = |own: &Version| {
            all.iter().find(|first| (&first.name, &first.url) == (&own.name, &own.url))
        };
        Ok(all.iter().filter_map(first).map(|own| (own.name.clone(), own.clone())).collect())
    }

    pub async fn set_status(self, order: usize, status: &str) -> Result<()> {
        self.write("set_status", json!({ "order": order, "status": status })).await
    }

    /// Makes a line that had the versions of `was` run the `assigned` creatives.
    pub async fn assign(
        self,
        (order, line): (usize, usize),
        was: &Line,
        assigned: &[CreativeAssignment],
        newest: &BTreeMap<String, Version>,
    ) -> Result<()> {
        let wanted = assigned.iter().filter_map(|own| newest.get(own.creative_id.as_str()));
        let wanted: Vec<usize> = wanted.map(|own| own.id).collect();
        let call = |operation, version: usize| {
            self.write::<()>(operation, json!({ "order": order, "line": line, "version": version }))
        };
        for &version in wanted.iter().filter(|own| !was.creatives.contains(own)) {
            let find = async || {
                Ok(self.order(order).await?.lines[line].creatives.contains(&version).then_some(()))
            };
            let step =
                self.0.step(("link", format!("{version} to {line}")), || call("link", version));
            step.find(find).undo(|()| call("unlink", version)).await?;
        }
        for &version in was.creatives.iter().filter(|own| !wanted.contains(own)) {
            let step = self
                .0
                .step(("unlink", format!("{version} from {line}")), || call("unlink", version));
            step.repeatable().undo(|()| call("link", version)).await?;
        }
        Ok(())
    }
}
