//! `list_creative_formats`: the agent's named formats, filtered and paged.

use std::collections::HashSet;

use crate::Result;
use crate::domain::formats::named;
use crate::server::Call;
use crate::services::discovery::catalog;
use crate::services::paging::Pager;
use crate::services::studio;
use crate::types::tools::ListCreativeFormats;
use crate::types::{Format, ListCreativeFormatsRequest, ListCreativeFormatsResponse};

pub(super) async fn serve(
    mut request: ListCreativeFormatsRequest,
    call: Call<'_>,
) -> Result<ListCreativeFormatsResponse> {
    let pager = Pager::start(call, request.pagination.as_deref_mut())?;
    let mut response = unfiltered(&request, call).await?;
    response.formats.retain(|format| named::passes(format, &request));
    cut(&mut response, &pager);
    Ok(response)
}

/// The handler's formats, or else a creative agent's own, or else those that the products name.
pub(crate) async fn unfiltered(
    request: &ListCreativeFormatsRequest,
    call: Call<'_>,
) -> Result<ListCreativeFormatsResponse> {
    if call.handles::<ListCreativeFormats>() {
        return call.adapter::<ListCreativeFormats>(request.clone()).await?.done();
    }
    if let Some(formats) = studio::named_formats(&call.engine.registry) {
        return Ok(ListCreativeFormatsResponse::new(formats));
    }
    let mut known = HashSet::new();
    let mut formats = Vec::new();
    if catalog::is_complete(&call.engine.registry) {
        catalog::each(call, |products| {
            let defined = products.iter().flat_map(|product| named::definitions(product));
            formats.extend(defined.filter(|format| known.insert(identity(format))));
            true
        })
        .await?;
    }
    Ok(ListCreativeFormatsResponse::new(formats))
}

/// Cuts a response down to its page.
pub(crate) fn cut(response: &mut ListCreativeFormatsResponse, pager: &Pager<'_>) {
    let formats = std::mem::take(&mut response.formats).into_iter();
    let mut formats: Vec<_> = formats.map(|format| (identity(&format), format)).collect();
    let own = response.pagination.take().map(|own| *own);
    response.pagination = Some(Box::new(pager.cut(&mut formats, |(id, _)| id, own)));
    response.formats = formats.into_iter().map(|(_, format)| format).collect();
}

/// Two agents may each have a format of one name, and a template has many sizes.
pub(crate) fn identity(format: &Format) -> String {
    let id = &format.format_id;
    format!("{} {} {:?}", id.agent_url, id.id, (id.width, id.height, id.duration_ms))
}
