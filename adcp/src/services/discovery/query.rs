//! What a buyer asks of discovery, with the targeting that follows from its brief and its refinements.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

use super::stored_products;
use crate::Result;
use crate::domain::discovery::request;
use crate::domain::{stored, targeting};
use crate::server::Call;
use crate::types::{GetProductsRequest, ProductId, Refinement, Shared, Targeting};

/// The adopter's way to find the hard targeting in a brief.
#[derive(Clone)]
pub(crate) struct BriefReader(pub Arc<ReadBrief>);

type ReadBrief = dyn Fn(String) -> BoxFuture<'static, Result<Option<Targeting>>> + Send + Sync;

/// A discovery that has been checked. It is stored with the task, if the handler defers.
#[derive(Serialize, Deserialize)]
pub(super) struct Query {
    /// The request as the buyer sent it.
    #[serde(with = "stored")]
    pub request: GetProductsRequest,
    /// The hard targeting in its brief.
    pub stated: Option<Box<Targeting>>,
    /// The configured products that its refinements name.
    pub refined: Vec<Refined>,
}

/// A product that an earlier discovery configured.
#[derive(Serialize, Deserialize)]
pub(super) struct Refined {
    pub id: ProductId,
    pub base: ProductId,
    pub targeting: Shared<Targeting>,
}

impl Query {
    /// Checks a request, and makes it the one that the handler is to get: its `targeting_overlay` has
    /// the brief's targeting too, and its refinements name the handler's own products.
    pub async fn of(request: &mut GetProductsRequest, call: Call<'_>) -> Result<Query> {
        request::check(request)?;
        let mut query = Query::plain(request.clone());

        let reader = call.engine.registry.setting::<BriefReader>();
        if let Some((BriefReader(read), brief)) = reader.zip(request.brief.clone()) {
            let stated = read(brief).await?.filter(|stated| !targeting::is_empty(stated));
            query.stated = stated.map(Box::new);
            request.targeting_overlay = query.targeting()?;
            request::check(request)?;
        }

        if let Some(entries) = &mut request.refine {
            let ids: Vec<&ProductId> = entries.iter().filter_map(product_id).collect();
            let known = stored_products::configured(call, &ids).await?.into_values();
            query.refined.extend(known.filter_map(|offer| {
                let id = offer.id().clone();
                Some(Refined { id, base: offer.base?, targeting: offer.targeting? })
            }));
            query.refined.sort_by(|one, other| one.id.as_str().cmp(other.id.as_str()));
            *entries = query.refinements();
        }
        Ok(query)
    }

    /// A request with nothing read from its brief or its refinements.
    pub fn plain(mut request: GetProductsRequest) -> Query {
        // The task has the webhook, and forgets its credentials when it ends.
        request.push_notification_config = None;
        Query { request, stated: None, refined: Vec::new() }
    }

    /// The targeting that every product must run.
    pub fn targeting(&self) -> Result<Option<Box<Targeting>>> {
        let overlay = self.request.targeting_overlay.as_ref();
        Ok(match (&self.stated, overlay.filter(|own| !targeting::is_empty(own))) {
            (Some(stated), Some(overlay)) => Some(Box::new(targeting::joined(stated, overlay)?)),
            (stated, overlay) => stated.as_ref().or(overlay).cloned(),
        })
    }

    /// The refinements, with each product named as the handler knows it.
    pub fn refinements(&self) -> Vec<Refinement> {
        let mut entries = self.request.refine.clone().unwrap_or_default();
        for entry in &mut entries {
            if let Refinement::Product(entry) = entry
                && let Some(known) = self.refined.iter().find(|own| own.id == entry.product_id)
            {
                entry.product_id = known.base.clone();
            }
        }
        entries
    }
}

pub(super) fn product_id(entry: &Refinement) -> Option<&ProductId> {
    match entry {
        Refinement::Product(own) => Some(&own.product_id),
        _ => None,
    }
}
