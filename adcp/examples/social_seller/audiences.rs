//! Customer lists, as the platform's custom audiences.

use std::collections::HashMap;

use adcp::prelude::*;
use serde::Deserialize;
use serde_json::json;

use crate::network::{Network, unsupported};

const KIND: &str = "custom_audience";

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

/// The status of each audience that the platform has, by the platform's id.
pub type Statuses = HashMap<String, AudienceStatus>;

pub async fn statuses(network: Network<'_>) -> Result<Statuses> {
    #[derive(Deserialize)]
    struct Audiences {
        audiences: Vec<Audience>,
    }
    let Audiences { audiences } = network.list(KIND).await?;
    Ok(audiences.iter().map(|own| (own.audience_id.clone(), own.status())).collect())
}

pub async fn list(statuses: &Statuses, network: Network<'_>) -> Result<Vec<SyncedAudience>> {
    let row = |(buyers_id, id): (String, String)| match statuses.get(&id) {
        Some(status) => SyncedAudience::new(buyers_id, SyncedAudienceAction::Unchanged)
            .seller_id(id)
            .status(status.clone()),
        None => SyncedAudience::new(buyers_id, SyncedAudienceAction::Deleted),
    };
    Ok(network.synced(KIND).await?.into_iter().map(row).collect())
}

fn hashes(member: &AudienceMember) -> Vec<&String> {
    member.hashed_email.iter().chain(&member.hashed_phone).collect()
}

fn devices(member: &AudienceMember) -> Vec<&String> {
    let mobile = member.uids.iter().flatten().filter(|uid| uid.type_ == UidType::Maid);
    mobile.map(|uid| &uid.value).collect()
}

/// Syncs the audience at `index` in the request.
pub async fn sync(
    audience: &AudienceToSync,
    index: usize,
    statuses: &Statuses,
    network: Network<'_>,
) -> Result<SyncedAudience> {
    // A list with some people left out would go on showing ads to those who had opted out.
    let members = audience.add.as_deref().unwrap_or_default();
    let unmatchable = |member| hashes(member).is_empty() && devices(member).is_empty();
    if let Some(place) = members.iter().position(unmatchable) {
        let refusal = unsupported("match a member with no hashed_email, hashed_phone or maid");
        return Err(refusal.at(format!("/audiences/{index}/add/{place}")));
    }

    let buyers_id = &audience.audience_id;
    let known = network.id(KIND, buyers_id).await?.filter(|id| statuses.contains_key(id));
    let (id, action) = match known {
        Some(id) if members.is_empty() => (id, SyncedAudienceAction::Unchanged),
        Some(id) => (id, SyncedAudienceAction::Updated),
        None => {
            let name = audience.name.as_ref().unwrap_or(buyers_id);
            let new = json!({ "name": name, "description": audience.description, "source_type": "customer_file" });
            let id = network.create(KIND, "audience_id", buyers_id, new).await?;
            (id, SyncedAudienceAction::Created)
        }
    };

    let mut status = statuses.get(&id).cloned().unwrap_or(AudienceStatus::Processing);
    let batches = [
        ("hashed_email_or_phone_sha256", batch(members, hashes)),
        ("mobile_advertising_id", batch(members, devices)),
    ];
    for (identifier, (values, people)) in batches {
        if !values.is_empty() {
            let upload = json!({ "audience_id": id, "identifier_type": identifier, "members": values, "external_ids": people });
            status = network.post::<Audience>(KIND, "upload", &upload).await?.status();
        }
    }
    let row = SyncedAudience::new(buyers_id, action).seller_id(id).status(status);
    Ok(row.uploaded_count(members.len() as i64))
}

/// The members' identifiers of one kind, and beside each the buyer's id of its person.
fn batch(
    members: &[AudienceMember],
    identifiers: fn(&AudienceMember) -> Vec<&String>,
) -> (Vec<&String>, Vec<&String>) {
    let pairs = members.iter().flat_map(|member| {
        identifiers(member).into_iter().map(move |value| (value, &member.external_id))
    });
    pairs.unzip()
}
