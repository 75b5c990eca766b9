//! Carries a buyer's W3C `traceparent` to the upstream calls of its request.

use http::{HeaderMap, HeaderValue};

const TRACEPARENT: &str = "traceparent";

tokio::task_local! {
    static CURRENT: Option<HeaderValue>;
}

/// Runs `work` within the trace that a request's headers name, if they name one well.
pub(crate) fn within<F: Future>(
    headers: &HeaderMap,
    work: F,
) -> impl Future<Output = F::Output> + use<F> {
    CURRENT.scope(headers.get(TRACEPARENT).filter(|own| is_valid(own.as_bytes())).cloned(), work)
}

/// Adds the present trace to the headers of an upstream's calls.
pub(crate) fn pass_on(mut headers: HeaderMap) -> HeaderMap {
    if let Ok(Some(parent)) = CURRENT.try_with(Clone::clone) {
        headers.entry(TRACEPARENT).or_insert(parent);
    }
    headers
}

/// Whether it is four fields of lower-case hex, and neither id is all zeros.
fn is_valid(text: &[u8]) -> bool {
    let fields = Vec::from_iter(text.split(|own| *own == b'-'));
    fields.iter().map(|own| own.len()).eq([2, 32, 16, 2])
        && fields.concat().iter().all(|own| matches!(own, b'0'..=b'9' | b'a'..=b'f'))
        && fields[0] != b"ff"
        && fields[1..3].iter().all(|id| id.iter().any(|own| *own != b'0'))
}
