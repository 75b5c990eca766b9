//! Upstream paths, which cannot leave their base URL.

use url::Url;

use crate::types::ErrorCode;
use crate::{Error, Result};

/// A path below an upstream's base URL, as a list of segments: `["v1", "orders", &id]`.
///
/// Each segment is escaped, so an id from a buyer stays one segment.
#[diagnostic::on_unimplemented(
    message = "upstream paths are lists of segments",
    label = "not a list of segments",
    note = "write `[\"v1\", \"orders\", &id]`; the SDK adds the base URL of the account's mode"
)]
pub trait Segments {
    /// The segments, unescaped.
    fn segments(&self) -> impl Iterator<Item = &str>;
}

#[diagnostic::do_not_recommend]
impl<S: AsRef<str>, const N: usize> Segments for [S; N] {
    fn segments(&self) -> impl Iterator<Item = &str> {
        self.iter().map(S::as_ref)
    }
}

#[diagnostic::do_not_recommend]
impl<S: AsRef<str>> Segments for Vec<S> {
    fn segments(&self) -> impl Iterator<Item = &str> {
        self.iter().map(S::as_ref)
    }
}

/// `base` with `path` below it.
pub(super) fn join(base: &Url, path: &impl Segments) -> Result<Url> {
    if path.segments().any(climbs) {
        return Err(Error::new(
            ErrorCode::ReferenceNotFound,
            "an id in the request cannot name anything",
        ));
    }
    let mut url = base.clone();
    url.path_segments_mut()
        .map_err(|()| Error::config("the upstream's URL cannot have a path"))?
        .pop_if_empty()
        .extend(path.segments());
    Ok(url)
}

/// Whether a server could read `segment` as another level of the path, even one that unescapes it first.
fn climbs(segment: &str) -> bool {
    let unescaped = percent_encoding::percent_decode_str(segment).decode_utf8_lossy();
    let mut parts = unescaped.split(['/', '\\', ';']);
    segment.is_empty()
        || segment.contains(char::is_control)
        || parts.any(|part| matches!(part.trim(), "." | ".."))
}
