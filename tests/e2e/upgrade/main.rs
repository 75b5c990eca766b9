//! Tenants, and a SQLite file that the release of format 1 wrote.

mod checks;
mod fixture;
mod interruption;
mod scheduling;
mod tenants;

use checks::Database;
use rusqlite::{Connection, params};
use tempfile::TempDir;

struct File(TempDir);

impl File {
    fn connect(&self) -> Connection {
        Connection::open(self.0.path().join("agent.db")).unwrap()
    }
}

impl Database for File {
    fn load() -> File {
        let file = File(tempfile::tempdir().unwrap());
        let mut db = file.connect();
        db.execute_batch(fixture::sqlite_schema()).unwrap();
        let load = db.transaction().unwrap();
        for row in fixture::rows() {
            let [id, kind, scope, value] =
                [&row.id, &row.kind, &row.scope, &row.value].map(String::as_bytes);
            let values =
                params![row.space(), id, row.version, row.due, row.expires, kind, scope, value];
            load.execute("INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", values)
                .unwrap();
        }
        load.commit().unwrap();
        file
    }

    fn url(&self) -> String {
        format!("sqlite:{}/agent.db", self.0.path().display())
    }

    fn format(&self) -> i64 {
        self.connect().query_one("PRAGMA user_version", [], |row| row.get(0)).unwrap()
    }

    fn break_moves_of_buys(&self, broken: bool) {
        let trigger = "CREATE TRIGGER broken BEFORE INSERT ON records
            WHEN CAST(NEW.kind AS TEXT) = 'media_buy' AND CAST(NEW.scope AS TEXT) LIKE '%][%'
            BEGIN SELECT RAISE(ABORT, 'broken'); END";
        self.connect().execute_batch(if broken { trigger } else { "DROP TRIGGER broken" }).unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_of_format_1_opens_whole() {
    checks::everything_is_read_replayed_and_finished::<File>().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn two_nodes_finish_an_interrupted_upgrade() {
    checks::two_nodes_finish_an_upgrade_that_was_interrupted::<File>().await;
}
