//! Finds buys by buyer, brand, status, mode and the words of their names.

use super::index::{NAMES, POSTINGS, entries, list, term, words};
use super::{BuySummary, Operator};
use crate::Result;
use crate::mode::Mode;
use crate::platform::scope_of;
use crate::store::Record;

/// The most postings that one page looks at, where no one list has just the buys that are wanted.
const EFFORT: usize = 1000;

/// Which buys are wanted. Each field that is set narrows them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BuySearch {
    /// The mode of their accounts.
    pub mode: Mode,
    /// The name of the caller that booked them.
    pub buyer: Option<String>,
    /// The domain of their brand.
    pub brand: Option<String>,
    /// Their status, such as `active`.
    pub status: Option<String>,
    /// Whole words of their name, id or purchase order, in any case.
    pub words: Option<String>,
    /// The `next` of the page before.
    pub after: Option<String>,
}

impl BuySearch {
    /// All the buys of one mode.
    pub fn new(mode: Mode) -> BuySearch {
        BuySearch { mode, ..BuySearch::default() }
    }
}

/// Some buys, and the way to the rest.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BuyPage {
    /// The buys. A page that is short, or even empty, may still have a `next`.
    pub buys: Vec<BuySummary>,
    /// What to give as `after` for the next page.
    pub next: Option<String>,
}

impl Operator {
    /// Up to `limit` buys, newest first, as far as they are [indexed](Self::index).
    pub async fn buys(&self, search: &BuySearch, limit: usize) -> Result<BuyPage> {
        let mut words = Vec::from_iter(words(search.words.as_deref().unwrap_or_default()));
        words.sort_by_key(String::len);
        let buyer = search.buyer.as_ref().map(|own| term("buyer", own));
        let brand = search.brand.as_ref().map(|own| term("brand", &own.to_lowercase()));
        let mut terms = Vec::from_iter(
            buyer.into_iter().chain(brand).chain(words.iter().map(|own| term("word", own))),
        );

        // The last term is likely the rarest. A word's list has the buys of every status.
        let (rarest, mut status) = (terms.pop(), search.status.as_deref());
        terms.extend(status.take_if(|_| !words.is_empty()).map(|own| term("status", own)));
        let effort = if terms.is_empty() { limit } else { EFFORT.max(limit) };
        let scope = list(search.mode, rarest.as_deref(), status);
        let postings = self
            .store
            .list(POSTINGS, &scope, search.after.as_deref(), effort.saturating_add(1))
            .await?;
        let is_wanted = |posting: &Record| {
            let own = String::from_utf8_lossy(&posting.value);
            terms.iter().all(|term| own.split('\n').any(|line| line == term))
        };
        self.page(&postings, (effort, limit), is_wanted).await
    }

    /// The buys of the first `limit` wanted postings among the first `effort`.
    pub(super) async fn page(
        &self,
        postings: &[Record],
        (effort, limit): (usize, usize),
        is_wanted: impl Fn(&Record) -> bool,
    ) -> Result<BuyPage> {
        let (mut references, mut seen) = (Vec::new(), 0);
        while seen < effort.min(postings.len()) && references.len() < limit {
            let posting = &postings[seen];
            references.extend(posting.key.id.rsplit('.').next().filter(|_| is_wanted(posting)));
            seen += 1;
        }
        let last = postings[..seen].last().filter(|_| seen < postings.len());
        let buys = entries(&self.store).get_many(references).await?.into_iter().flatten().collect();
        Ok(BuyPage { buys, next: last.map(|own| own.key.id.clone()) })
    }

    /// Up to `limit` of the buyers, and of the brands, that have had a buy in `mode`.
    pub async fn buyers_and_brands(
        &self,
        mode: Mode,
        limit: usize,
    ) -> Result<(Vec<String>, Vec<String>)> {
        let names = async |field: &str| {
            let records =
                self.store.list(NAMES, &scope_of(&[mode.as_str(), field]), None, limit).await;
            records.map(|all| Vec::from_iter(all.into_iter().map(|own| own.key.id)))
        };
        Ok((names("buyer").await?, names("brand").await?))
    }
}
