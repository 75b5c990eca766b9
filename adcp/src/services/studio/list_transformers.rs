//! `list_transformers`. The handler offers the account's transformers, and the SDK filters and pages.

use crate::Result;
use crate::domain::studio::transformers;
use crate::server::Call;
use crate::services::paging::Pager;
use crate::types::tools::ListTransformers;
use crate::types::{ListTransformersRequest, ListTransformersResponse};

pub(super) async fn serve(
    mut request: ListTransformersRequest,
    call: Call<'_>,
) -> Result<ListTransformersResponse> {
    let pager = Pager::start(call, request.pagination.as_deref_mut())?;
    let mut listed = call.adapter::<ListTransformers>(request.clone()).await?.done()?;
    transformers::select(&mut listed.transformers, &request);
    let own_page = listed.pagination.take().map(|own| *own);
    let page = pager.cut(&mut listed.transformers, |own| &own.transformer_id, own_page);
    listed.pagination = Some(Box::new(page));
    if request.include_pricing != Some(true) {
        listed.transformers.iter_mut().for_each(|own| own.pricing_options = None);
    }
    Ok(listed)
}
