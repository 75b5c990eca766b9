//! Seeded formats, and the overlay around `list_creative_formats`.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::Result;
use crate::controller::fixtures::{Seeds, conforms, fixture};
use crate::controller::json::{Object, typed};
use crate::controller::{Refusal, table, text};
use crate::domain::formats::named;
use crate::server::Call;
use crate::services::creatives::list_creative_formats::{cut, identity, unfiltered};
use crate::services::paging::Pager;
use crate::store::Table;
use crate::types::json::Node;
use crate::types::tools::ListCreativeFormats;
use crate::types::{
    Format, ListCreativeFormatsRequest, ListCreativeFormatsResponse, PaginationRequest,
};

/// Where the protocol's standard formats are defined.
const STANDARD_FORMATS: &str = "https://creative.adcontextprotocol.org/";

fn seeded(call: Call<'_>) -> Table<'_, Format> {
    table(call, "seeded_format")
}

/// The `agent_url` for a fixture's format that names none: that of the agent's own formats.
pub(crate) async fn format_agent(call: Call<'_>) -> Result<String> {
    let formats = unfiltered(&ListCreativeFormatsRequest::new(), call).await?.formats;
    let first = formats.first().map(|format| format.format_id.agent_url.as_str());
    Ok(first.unwrap_or(STANDARD_FORMATS).to_owned())
}

pub(super) async fn seed(params: Node<'_>, call: Call<'_>) -> Result<Value, Refusal> {
    let id = text(params, field!(Format.format_id))?;
    let given = fixture(params)?;
    let seeds = Seeds::of(call, "format");
    let again = seeds.repeats(id, &given).await?;
    let bare = Format::new(crate::types::FormatId::new(format_agent(call).await?, id), id);
    let mut format = json!(bare);
    format.patch(&given.except(&[field!(Format.format_id)]));
    conforms(&format, "core/format.json")?;
    seeded(call).put(id, &typed(&format)?).await?;
    seeds.record(id, &given, again).await
}

/// Asks for the whole list if formats are seeded, since they are paged together with the agent's own.
pub(super) async fn request(
    mut request: ListCreativeFormatsRequest,
    call: Call<'_>,
) -> Result<ListCreativeFormatsRequest> {
    if !seeded(call).page(None, 1).await?.is_empty() {
        Pager::resume(call)?;
        request.pagination = Some(Box::new(PaginationRequest::new().max_results(i32::MAX)));
    }
    Ok(request)
}

pub(super) async fn response(
    mut response: ListCreativeFormatsResponse,
    call: Call<'_>,
) -> Result<ListCreativeFormatsResponse> {
    let seeded = seeded(call).all().await?;
    if seeded.is_empty() {
        return Ok(response);
    }
    let request = call.request::<ListCreativeFormats>()?;
    let known: HashSet<String> = response.formats.iter().map(identity).collect();
    for format in seeded {
        if named::passes(&format, &request) && !known.contains(&identity(&format)) {
            call.touched_overlay();
            response.formats.push(format);
        }
    }
    response.pagination = None;
    cut(&mut response, &Pager::resume(call)?);
    Ok(response)
}
