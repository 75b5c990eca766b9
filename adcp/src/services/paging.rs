//! Cuts a list into pages, with cursors that work only for the caller and query that got them.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use ring::digest;
use serde::{Deserialize, Serialize};

use crate::server::Call;
use crate::types::{PaginationRequest, PaginationResponse, Wire};
use crate::wire::jcs;
use crate::{Error, Result};

const DEFAULT_SIZE: usize = 50;

/// The members that may differ between the pages of one query.
const INCIDENTAL: &[&[&str]] = &[
    &["pagination"],
    &["cursor"],
    &["max_results"],
    &["context"],
    &["context_id"],
    &["idempotency_key"],
    &["ext"],
];

/// The size of page that a request asks for, for a list that has cursors of its own.
pub(super) fn size_asked(asked: Option<&PaginationRequest>) -> usize {
    asked.and_then(|asked| usize::try_from(asked.max_results?).ok()).unwrap_or(DEFAULT_SIZE)
}

/// Where a page begins.
#[derive(Serialize, Deserialize)]
enum Place {
    /// After the item with this id, or if that has gone, where it was.
    After(String, usize),
    /// At a cursor of the handler's own.
    Handler(String),
}

/// One request's page.
pub(crate) struct Pager<'a> {
    call: Call<'a>,
    size: usize,
    from: Option<Place>,
}

impl<'a> Pager<'a> {
    /// Checks the request's cursor, and leaves in its place the handler's own, or none.
    pub fn start(call: Call<'a>, asked: Option<&mut PaginationRequest>) -> Result<Self> {
        let mut pager = Pager { call, size: DEFAULT_SIZE, from: None };
        let Some(asked) = asked else { return Ok(pager) };
        if let Some(size) = asked.max_results {
            pager.size = usize::try_from(size).unwrap_or_default().max(1);
        }
        if let Some(cursor) = asked.cursor.take() {
            pager.from = Some(pager.open(&cursor).ok_or_else(Pager::foreign_cursor)?);
        }
        if let Some(Place::Handler(cursor)) = &pager.from {
            asked.cursor = Some(cursor.clone());
        }
        Ok(pager)
    }

    /// The page of a request that [started](Self::start) earlier, for an `after` rule.
    pub fn resume(call: Call<'a>) -> Result<Self> {
        let mut asked = call.input.get("pagination").map(PaginationRequest::read).transpose()?;
        Pager::start(call, asked.as_mut())
    }

    /// The refusal of a cursor that belongs to another query.
    pub fn foreign_cursor() -> Error {
        Error::invalid("/pagination/cursor", "this cursor was not given for this query")
            .suggestion("send the query that gave the cursor, or start again without one")
    }

    /// The most items that the page may have.
    #[cfg(feature = "media-buy")]
    pub fn size(&self) -> usize {
        self.size
    }

    /// Gives the whole list to a request that asks for no page.
    pub fn whole_unless_asked(self) -> Self {
        let asked = self.call.input.get("pagination").is_some();
        if asked { self } else { Pager { size: usize::MAX, ..self } }
    }

    /// Whether the handler is being asked for a later page of its own.
    pub fn continues_handler(&self) -> bool {
        matches!(self.from, Some(Place::Handler(_)))
    }

    /// Cuts the whole list down to the page. If the handler's own `paged` shows that it made the
    /// page itself, the items stay and only its cursor is bound.
    pub fn cut<T>(
        &self,
        items: &mut Vec<T>,
        id: impl Fn(&T) -> &str,
        paged: Option<PaginationResponse>,
    ) -> PaginationResponse {
        let begin = match (&self.from, paged) {
            (_, Some(mut own)) if own.has_more || self.continues_handler() => {
                own.cursor = own.cursor.map(|cursor| self.seal(&Place::Handler(cursor)));
                return own;
            }
            (Some(Place::Handler(_)), _) => return PaginationResponse::new(false),
            (Some(Place::After(last, was)), _) => {
                items.iter().position(|item| id(item) == last).map_or(*was, |at| at + 1)
            }
            (None, _) => 0,
        };
        let total = items.len();
        let begin = begin.min(total);
        let end = total.min(begin.saturating_add(self.size));
        items.truncate(end);
        items.drain(..begin);
        let mut page = PaginationResponse::new(end < total).total_count(total as i64);
        let last = items.last().filter(|_| page.has_more);
        page.cursor = last.map(|last| self.seal(&Place::After(id(last).to_owned(), end - 1)));
        page
    }

    fn seal(&self, place: &Place) -> String {
        let mut bytes = self.binding().to_vec();
        bytes.extend(serde_json::to_vec(place).unwrap_or_default());
        BASE64_URL_SAFE_NO_PAD.encode(bytes)
    }

    fn open(&self, cursor: &str) -> Option<Place> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?;
        serde_json::from_slice(bytes.strip_prefix(&self.binding())?).ok()
    }

    /// A cursor grants nothing, since each page is read afresh as its caller, so this needs no key.
    fn binding(&self) -> [u8; 12] {
        let mut bound =
            format!("{}{}", self.call.scope().of_account(), self.call.tool.name).into_bytes();
        jcs::write(self.call.input, &mut bound, INCIDENTAL);
        let hash = digest::digest(&digest::SHA256, &bound);
        std::array::from_fn(|index| hash.as_ref()[index])
    }
}
