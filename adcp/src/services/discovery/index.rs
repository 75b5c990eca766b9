//! Products that a handler gave a moment ago, so that a purchase need not read the catalog again.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::platform::wanted::Lookup;
use crate::types::{Product, ProductId, Shared};

/// The most products that are held, over all accounts, and the most accounts.
const MAX_PRODUCTS: usize = 50_000;
const MAX_ACCOUNTS: usize = 10_000;

/// The brand that a read was made for, by its domain and id.
pub(super) type Brand = Option<(String, Option<String>)>;

/// How long a product is taken to be as its handler last gave it.
#[derive(Clone, Copy)]
pub(crate) struct MaxAge(pub Duration);

impl Default for MaxAge {
    fn default() -> Self {
        MaxAge(Duration::from_secs(60))
    }
}

/// One agent's index. An account is named by its store scope, which has its caller and mode.
#[derive(Clone)]
pub(super) struct Index {
    max_age: Duration,
    shelves: Arc<Mutex<Shelves>>,
}

#[derive(Default)]
struct Shelves {
    by_account: HashMap<String, Shelf>,
    /// No fewer than the products and brands that are held.
    count: usize,
}

struct Shelf {
    /// It has a brand only once a lookup for it has returned more than was wanted.
    by_brand: HashMap<Brand, Products>,
    /// What this node has stored as listed to the account.
    listed: Products,
    /// Whether the handler has answered a lookup, so that what is listed need not be stored.
    answers_lookups: bool,
    reading: Arc<tokio::sync::Mutex<()>>,
    used: Instant,
}

type Products = HashMap<ProductId, KnownProduct>;

struct KnownProduct {
    product: Shared<Product>,
    read: Instant,
}

impl KnownProduct {
    fn new(product: &Shared<Product>, read: Instant) -> (ProductId, KnownProduct) {
        (product.product_id.clone(), KnownProduct { product: product.clone(), read })
    }

    fn is(&self, product: &Shared<Product>) -> bool {
        std::ptr::eq::<Product>(&*self.product, &**product) || self.product == *product
    }
}

impl Index {
    pub fn new(MaxAge(max_age): MaxAge) -> Index {
        Index { max_age, shelves: Arc::default() }
    }

    /// The product `id`, if it was read recently.
    pub fn get(&self, (account, brand): (&str, &Brand), id: &ProductId) -> Option<Shared<Product>> {
        let mut shelves = self.shelves.lock();
        let shelf = shelves.by_account.get_mut(account)?;
        let entry = shelf.by_brand.get_mut(brand)?.get_mut(id)?;
        shelf.used = Instant::now();
        (shelf.used.duration_since(entry.read) < self.max_age).then(|| entry.product.clone())
    }

    /// The lock that lets one purchase at a time read a whole catalog again, while the others wait for it.
    pub fn turn(&self, (account, brand): (&str, &Brand)) -> Option<Arc<tokio::sync::Mutex<()>>> {
        let shelves = self.shelves.lock();
        let shelf = shelves.by_account.get(account)?;
        let is_kept = shelf.by_brand.contains_key(brand) && !self.max_age.is_zero();
        is_kept.then(|| shelf.reading.clone())
    }

    /// Takes in what a lookup returned. It began at `read`.
    pub fn looked_up(
        &self,
        (account, brand): (&str, &Brand),
        lookup: &Lookup,
        products: &[Shared<Product>],
        read: Instant,
    ) {
        let wanted: HashSet<&ProductId> = lookup.ids.iter().collect();
        let has_more = products.iter().any(|product| !wanted.contains(&product.product_id));
        self.change(account, |shelf| {
            if has_more || lookup.was_heeded() {
                (shelf.answers_lookups, shelf.listed) = (true, Products::new());
            }
            if has_more && !self.max_age.is_zero() {
                shelf.by_brand.entry(brand.clone()).or_default();
            }
            let Some(known) = shelf.by_brand.get_mut(brand) else { return 0 };
            known.retain(|id, entry| !wanted.contains(id) && entry.read.elapsed() < self.max_age);
            // A catalog may be too long to hold whole, and what was wanted is the likeliest to be wanted again.
            let (first, rest): (Vec<_>, Vec<_>) =
                products.iter().partition(|product| wanted.contains(&product.product_id));
            1 + add(known, first.into_iter().chain(rest), read)
        });
    }

    /// Notes that the handler gave no answer to a lookup, so that what it lists must be stored.
    pub fn unanswered(&self, account: &str) {
        if let Some(shelf) = self.shelves.lock().by_account.get_mut(account) {
            shelf.answers_lookups = false;
            shelf.by_brand.clear();
        }
    }

    /// Takes in a read that passed through. A product that has changed is forgotten, and the `whole`
    /// catalog of a brand replaces what is held for it.
    pub fn saw(&self, (account, brand): (&str, &Brand), products: &[Shared<Product>], whole: bool) {
        let mut shelves = self.shelves.lock();
        let Some(shelf) = shelves.by_account.get_mut(account) else { return };
        let listed: Option<HashSet<&ProductId>> = (whole && !shelf.by_brand.is_empty())
            .then(|| products.iter().map(|product| &product.product_id).collect());
        let mut added = 0;
        for (own, known) in &mut shelf.by_brand {
            if whole && own == brand {
                let held = std::mem::take(known).len();
                added = add(known, products, Instant::now()).saturating_sub(held);
                continue;
            }
            if let Some(listed) = &listed {
                known.retain(|id, _| listed.contains(id));
            }
            for product in products {
                if known.get(&product.product_id).is_some_and(|entry| !entry.is(product)) {
                    known.remove(&product.product_id);
                }
            }
        }
        shelves.grow(added);
    }

    /// Those of `products` that must be stored as listed: this node has not stored them lately.
    pub fn unstored<'a>(
        &self,
        account: &str,
        products: impl Iterator<Item = &'a Shared<Product>>,
    ) -> Vec<&'a Shared<Product>> {
        let (shelves, now) = (self.shelves.lock(), Instant::now());
        let Some(shelf) = shelves.by_account.get(account) else { return products.collect() };
        if shelf.answers_lookups {
            return Vec::new();
        }
        let is_stored = |product: &Shared<Product>| {
            let entry = shelf.listed.get(&product.product_id);
            entry.is_some_and(|own| now.duration_since(own.read) < self.max_age && own.is(product))
        };
        products.filter(|product| !is_stored(product)).collect()
    }

    /// Notes that `products` were stored as listed.
    pub fn stored(&self, account: &str, products: &[&Shared<Product>]) {
        self.change(account, |shelf| {
            add(&mut shelf.listed, products.iter().copied(), Instant::now())
        });
    }

    /// Changes an account's shelf by `edit`, which says how many products it added.
    fn change(&self, account: &str, edit: impl FnOnce(&mut Shelf) -> usize) {
        let mut shelves = self.shelves.lock();
        let shelf = shelves.by_account.entry(account.to_owned()).or_insert_with(|| Shelf {
            by_brand: HashMap::new(),
            listed: Products::new(),
            answers_lookups: false,
            reading: Arc::default(),
            used: Instant::now(),
        });
        shelf.used = Instant::now();
        let added = edit(shelf);
        shelves.grow(added);
    }
}

/// Adds no more than half of what the index may hold, and says how many are new.
fn add<'a>(
    known: &mut Products,
    products: impl IntoIterator<Item = &'a Shared<Product>>,
    read: Instant,
) -> usize {
    let held = known.len();
    let products = products.into_iter().take(MAX_PRODUCTS / 2);
    known.extend(products.map(|product| KnownProduct::new(product, read)));
    known.len() - held
}

impl Shelves {
    /// Once a bound is passed, keeps the accounts that were used last, up to three quarters of it.
    fn grow(&mut self, added: usize) {
        self.count += added;
        if self.count <= MAX_PRODUCTS && self.by_account.len() <= MAX_ACCOUNTS {
            return;
        }
        let mut all: Vec<(String, Shelf)> = self.by_account.drain().collect();
        all.sort_by_key(|(_, shelf)| std::cmp::Reverse(shelf.used));
        self.count = 0;
        for (account, shelf) in all.into_iter().take(MAX_ACCOUNTS / 4 * 3) {
            let held = shelf.by_brand.values().map(|known| known.len() + 1).sum::<usize>();
            if self.count + held + shelf.listed.len() <= MAX_PRODUCTS / 4 * 3 {
                self.count += held + shelf.listed.len();
                self.by_account.insert(account, shelf);
            }
        }
    }
}
