//! Report jobs, for an ad server whose delivery figures take longer than a request.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::platform::{Answer, Ctx, Deferred, Job, Platform, Reply, Step};
use crate::services::reports::readings::ReportJob;
use crate::types::tools::GetMediaBuyDelivery;

impl<P: Platform, S> Ctx<P, S> {
    /// Says that the figures are not ready. The handler is asked again later, and finds `job` in [`report_job`](Self::report_job).
    ///
    /// It needs [`Server::slow_reports`](crate::server::Server::slow_reports).
    pub fn report_later(&self, job: impl Serialize) -> Reply<GetMediaBuyDelivery> {
        let job = Job { name: String::new(), state: serde_json::to_value(job)? };
        Ok(Answer::new(Step::Deferred(Deferred::new(Some(job)))))
    }

    /// The job that the handler last gave to [`report_later`](Self::report_later) for this request, if it is unfinished.
    pub fn report_job<J: DeserializeOwned>(&self) -> Result<Option<J>> {
        let job = self.scope().handed_on.lock().get::<ReportJob>().and_then(|own| own.0.clone());
        Ok(job.map(serde_json::from_value).transpose()?)
    }
}
