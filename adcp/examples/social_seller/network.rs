//! The social platform's API, for one advertiser. Replace this with your own platform's.

use adcp::platform::Records;
use adcp::prelude::*;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::Social;

#[derive(Clone, Copy)]
pub struct Network<'a>(pub &'a Ctx<Social>);

#[derive(Deserialize)]
pub struct Advertiser {
    #[serde(rename = "adcp_advertiser")]
    pub domain: String,
    pub currency: String,
    pub timezone: String,
}

impl<'a> Network<'a> {
    pub async fn advertiser(self) -> Result<Advertiser> {
        self.0.upstream().get(["v1.3", "advertiser", self.0.account(), "info"]).await
    }

    pub async fn list<T: DeserializeOwned>(self, kind: &str) -> Result<T> {
        self.0.upstream().get(["v1.3", "advertiser", self.0.account(), kind, "list"]).await
    }

    pub async fn post<T: DeserializeOwned>(
        self,
        kind: &str,
        verb: &str,
        body: &(impl Serialize + Sync),
    ) -> Result<T> {
        self.0.upstream().post(["v1.3", "advertiser", self.0.account(), kind, verb], body).await
    }

    /// The platform's ids, by the buyer's, for which the platform has no place.
    fn ids(self, kind: &str) -> Records<'a, (String, String)> {
        self.0.records(kind)
    }

    /// The platform's id of something that the buyer has synced.
    pub async fn id(self, kind: &str, buyers_id: &str) -> Result<Option<String>> {
        Ok(self.ids(kind).get(buyers_id).await?.map(|(_, id)| id))
    }

    /// The buyer's id and the platform's of everything of one kind that has been synced.
    pub async fn synced(self, kind: &str) -> Result<Vec<(String, String)>> {
        self.ids(kind).all().await
    }

    /// Creates something, and keeps its id, which the platform gives in `id_member`.
    pub async fn create(
        self,
        kind: &str,
        id_member: &str,
        buyers_id: &str,
        mut body: Value,
    ) -> Result<String> {
        body["client_request_id"] =
            self.0.idempotency_key().map(|key| format!("{key}:{buyers_id}")).into();
        let made: Map<String, Value> = self.post(kind, "create", &body).await?;
        let id = made
            .get(id_member)
            .and_then(Value::as_str)
            .ok_or_else(|| Error::internal("the platform gave no id"))?;
        self.ids(kind).put(buyers_id, &(buyers_id.to_owned(), id.to_owned())).await?;
        Ok(id.to_owned())
    }
}

pub fn unsupported(what: &str) -> Error {
    Error::new(ErrorCode::UnsupportedFeature, format!("this platform cannot {what}"))
}
