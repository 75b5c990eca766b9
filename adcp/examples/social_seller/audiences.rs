//! Customer lists, as the platform's custom audiences.

use adcp::prelude::*;
use serde::Deserialize;
use serde_json::json;

use crate::network::{Network, unsupported};

const KIND: &str = "custom_audience";

#[derive(Deserialize)]
struct Audiences {
    audiences: Vec<Audience>,
}

#[derive(Deserialize)]
struct Audience {
    audience_id: String,
    status: String,
}

impl Audience {
    fn status(&self) -> AudienceStatus {
        if self.status == "active" { AudienceStatus::Ready } else { AudienceStatus::Processing }
    }
}

pub async fn list(network: Network<'_>) -> Result<Vec<SyncedAudience>> {
    let names = network.buyers_ids(KIND).await?;
    let Audiences { audiences } = network.list(KIND).await?;
    let rows = audiences.iter().filter_map(|audience| {
        let row =
            SyncedAudience::new(names.get(&audience.audience_id)?, SyncedAudienceAction::Unchanged);
        Some(row.seller_id(&audience.audience_id).status(audience.status()))
    });
    Ok(rows.collect())
}

pub async fn sync(audience: AudienceToSync, network: Network<'_>) -> Result<SyncedAudience> {
    // Saying that people were removed when they were not would break a promise to them.
    if audience.delete == Some(true) || audience.remove.is_some() {
        return Err(unsupported("remove an audience or its members"));
    }
    if audience.source.is_some() {
        return Err(unsupported("read an audience from another source"));
    }
    let (id, action) = match network.id(KIND, &audience.audience_id).await? {
        Some(id) if audience.add.is_none() => (id, SyncedAudienceAction::Unchanged),
        Some(id) => (id, SyncedAudienceAction::Updated),
        None => {
            let name = audience.name.as_ref().unwrap_or(&audience.audience_id);
            let new = json!({ "name": name, "description": audience.description, "source_type": "customer_file" });
            (
                network.create(KIND, "audience_id", &audience.audience_id, new).await?,
                SyncedAudienceAction::Created,
            )
        }
    };
    let members = audience.add.unwrap_or_default();
    let hashes = members.iter().flat_map(|member| {
        [&member.hashed_email, &member.hashed_phone]
            .into_iter()
            .flatten()
            .map(move |hash| (hash, &member.external_id))
    });
    let devices = members.iter().flat_map(|member| {
        let ids = member.uids.iter().flatten().filter(|uid| uid.type_ == UidType::Maid);
        ids.map(move |uid| (&uid.value, &member.external_id))
    });
    let batches: [(&str, (Vec<_>, Vec<_>)); 2] = [
        ("hashed_email_or_phone_sha256", hashes.unzip()),
        ("mobile_advertising_id", devices.unzip()),
    ];

    let mut status = None;
    for (identifier, (values, people)) in
        batches.into_iter().filter(|(_, (values, _))| !values.is_empty())
    {
        let batch = json!({ "audience_id": id, "identifier_type": identifier, "members": values, "external_ids": people });
        status = Some(network.post::<Audience>(KIND, "upload", &batch).await?.status());
    }
    if status.is_none() {
        let Audiences { audiences } = network.list(KIND).await?;
        status = audiences.iter().find(|own| own.audience_id == id).map(Audience::status);
    }
    let mut row = SyncedAudience::new(&audience.audience_id, action)
        .seller_id(id)
        .uploaded_count(members.len() as i64);
    (row.name, row.status) = (audience.name, status);
    Ok(row)
}
