//! `get_signals`. The handler offers what the account may buy, and the SDK looks up, filters, versions and pages.

use crate::domain::signals::{feed, hide_early_keys, reference, search};
use crate::platform::Step;
use crate::server::Call;
use crate::server::service::Service;
use crate::services::paging::Pager;
use crate::types::tools::GetSignals;
use crate::types::{GetSignalsRequest, GetSignalsResponse};
use crate::{Error, Result};

/// The largest page that the deprecated `max_results` can ask for.
const MAX_PAGE: i64 = 100;

pub(super) struct Discovery;

impl Service for Discovery {
    type Tool = GetSignals;
    type Prepared = ();
    type Outcome = GetSignalsResponse;

    async fn prepare(request: &mut GetSignalsRequest, call: Call<'_>) -> Result<()> {
        search::check(request)?;
        request.signal_refs = Some(reference::named_in(request)).filter(|all| !all.is_empty());
        pager(request, call).map(drop)
    }

    async fn execute(request: GetSignalsRequest, (): &(), call: Call<'_>) -> Result<Step> {
        let is_wholesale = search::is_wholesale(&request);
        match call.adapter::<GetSignals>(request).await?.step() {
            Step::Deferred(_) if is_wholesale => {
                Err(Error::config("a wholesale get_signals must answer at once"))
            }
            step => Ok(step),
        }
    }

    async fn finish(
        (): (),
        mut found: GetSignalsResponse,
        call: Call<'_>,
    ) -> Result<GetSignalsResponse> {
        let mut request = call.request::<GetSignals>()?;
        if let Some(signals) = &mut found.signals {
            for signal in signals.iter_mut() {
                reference::spell_both(signal);
                hide_early_keys(&mut signal.deployments);
            }
            search::select(signals, &request);
        }
        feed::set_scope(&mut found, call.scope().caller.is_anonymous());

        // A handler that makes its own pages has not shown the whole feed.
        let own_page = found.pagination.take().map(|own| *own);
        if search::is_wholesale(&request) && own_page.is_none() {
            feed::set_version(&mut found, &request);
        }
        if let Some(signals) = &mut found.signals {
            let pager = pager(&mut request, call)?;
            let page = pager.cut(signals, |signal| &signal.signal_agent_segment_id, own_page);
            found.pagination = Some(Box::new(page));
        }
        Ok(found)
    }
}

fn pager<'a>(request: &mut GetSignalsRequest, call: Call<'a>) -> Result<Pager<'a>> {
    if let Some(size) = request.max_results {
        request.pagination.get_or_insert_default().max_results.get_or_insert(size.min(MAX_PAGE));
    }
    Pager::start(call, request.pagination.as_deref_mut())
}
