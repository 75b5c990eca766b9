//! The memory and SQLite stores, the accept loop and canonical JSON.

#[macro_use]
mod contract;
mod canonical;
mod files;
mod listen;

use adcp::store::Store;
use tempfile::TempDir;

contract!(memory, crate::in_memory());
contract!(sqlite, crate::on_one_file());

async fn in_memory() -> ((), Store, Store) {
    let store = Store::open("memory:").await.unwrap();
    ((), store.clone(), store)
}

async fn on_one_file() -> (TempDir, Store, Store) {
    let (folder, url) = files::location();
    (folder, Store::open(&url).await.unwrap(), Store::open(&url).await.unwrap())
}
