//! What is particular to a store in a file.

use std::os::unix::fs::PermissionsExt;

use adcp::store::{Store, Write};
use futures_util::future::join_all;
use tempfile::TempDir;

use crate::contract::{done, key, text};

/// A temporary folder, and the URL of a store in it.
pub fn location() -> (TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("sqlite:{}/state.db", folder.path().display());
    (folder, url)
}

async fn refusal(url: &str) -> String {
    Store::open(url).await.unwrap_err().to_string()
}

#[tokio::test]
async fn records_outlive_the_handle_in_files_for_their_owner_alone() {
    let (folder, url) = location();
    let store = Store::open(&url).await.unwrap();
    assert!(store.is_durable() && !Store::memory().is_durable());
    done(&store, [Write::put(key("a"), "kept")]).await;
    let modes = || -> Vec<u32> {
        let files = folder.path().read_dir().unwrap();
        files.map(|file| file.unwrap().metadata().unwrap().permissions().mode() & 0o777).collect()
    };
    assert_eq!(modes(), [0o600; 3]);
    drop(store);
    assert_eq!(modes(), [0o600], "a clean close leaves one file");
    let store = Store::open(&url.replace("sqlite:", "sqlite://")).await.unwrap();
    assert_eq!(text(&store, "a").await.as_deref(), Some("kept"));
}

#[tokio::test]
async fn many_may_create_one_file_at_once() {
    for _ in 0..5 {
        let (_folder, url) = location();
        let stores = join_all((0..6).map(|_| Store::open(&url))).await;
        for store in &stores {
            done(store.as_ref().unwrap(), [Write::put(key("a"), "")]).await;
        }
        assert_eq!(stores[0].as_ref().unwrap().get(&key("a")).await.unwrap().unwrap().version, 6);
    }
}

#[tokio::test]
async fn a_newer_or_foreign_file_is_refused_and_left_alone() {
    const USER_VERSION: usize = 60;
    const APPLICATION_ID: usize = 68;
    let (folder, url) = location();
    let path = folder.path().join("state.db");
    drop(Store::open(&url).await.unwrap());
    let ours = std::fs::read(&path).unwrap();
    let with = |offset: usize, number: u32| {
        let mut bytes = ours.clone();
        bytes[offset..offset + 4].copy_from_slice(&number.to_be_bytes());
        bytes
    };
    for (bytes, cause) in [
        (with(USER_VERSION, 99), "format version 99, written by a newer release"),
        (with(APPLICATION_ID, 0), "another application's database"),
        (b"listen = 3000\n".repeat(100), "not a database"),
    ] {
        std::fs::write(&path, &bytes).unwrap();
        let said = refusal(&url).await;
        assert!(said.contains(cause) && said.contains("state.db"), "{said}");
        assert!(std::fs::read(&path).unwrap() == bytes, "the file was changed");
    }
}

#[tokio::test]
async fn a_bad_url_is_explained_without_its_password() {
    let (_folder, url) = location();
    for (url, cause) in [
        (url.replace("state.db", "missing/state.db").as_str(), "cannot be created"),
        ("sqlite:", "needs a file's path"),
        ("sqlite::memory:", "needs a file's path"),
        ("state.db", "`sqlite:PATH`"),
        ("mysql://adcp:hunter2@127.0.0.1/db", "`sqlite:PATH`"),
        ("postgres://adcp:hunter2@127.0.0.1:port/db", "postgres://USER"),
        ("postgres://adcp:a@hunter2@127.0.0.1:port/db", "%40"),
    ] {
        let said = refusal(url).await;
        assert!(said.contains(cause) && !said.contains("hunter2"), "{said}");
    }
}

#[tokio::test]
async fn what_is_deleted_or_replaced_leaves_the_file() {
    let (folder, url) = location();
    let has_secret = || {
        let bytes = std::fs::read(folder.path().join("state.db")).unwrap();
        bytes.windows(7).any(|own| own == b"hunter2")
    };
    let secrets = [("short", 1), ("long", 5000), ("replaced", 5000)];
    let puts = secrets.map(|(id, count)| Write::put(key(id), "hunter2 ".repeat(count)));
    done(&Store::open(&url).await.unwrap(), puts).await;
    assert!(has_secret());
    let changes =
        [Write::delete(key("short")), Write::delete(key("long")), Write::put(key("replaced"), "")];
    done(&Store::open(&url).await.unwrap(), changes).await;
    assert!(!has_secret());
}
