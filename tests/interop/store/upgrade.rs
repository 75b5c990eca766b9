//! A Postgres database that the release of format 1 wrote.

#[path = "../../e2e/upgrade/checks.rs"]
mod checks;
#[path = "../../e2e/upgrade/fixture.rs"]
mod fixture;
#[path = "../../e2e/upgrade/scheduling.rs"]
mod scheduling;

use adcp::store::Store;
use adcp_tests::postgres::Postgres;
use checks::Database;

impl Database for Postgres {
    fn load() -> Postgres {
        let server = Postgres::start();
        server.sql(include_str!("../../../adcp/src/store/postgres/v1.sql"));
        server.sql("CREATE TABLE adcp_format AS SELECT 1 AS version");
        let bytes = |bytes: &[u8]| format!("'\\x{}'", hex::encode(bytes));
        let time = |time: Option<i64>| time.map_or("NULL".to_owned(), |time| time.to_string());
        let insert = |row: &fixture::Row| {
            let [kind, scope, id, value] =
                [&row.kind, &row.scope, &row.id, &row.value].map(|text| bytes(text.as_bytes()));
            let [space, due, expires] = [bytes(&row.space()), time(row.due), time(row.expires)];
            let values = format!(
                "{space}, {id}, '', {}, {due}, {expires}, {kind}, {scope}, {id}, {value}",
                row.version
            );
            format!("INSERT INTO adcp_records VALUES ({values});")
        };
        // One argument of a command is limited in size.
        for rows in fixture::rows().chunks(8) {
            server.sql(&rows.iter().map(insert).collect::<String>());
        }
        server
    }

    fn url(&self) -> String {
        Postgres::url(self)
    }

    fn format(&self) -> i64 {
        self.sql("SELECT version FROM adcp_format").parse().unwrap()
    }

    fn break_moves_of_buys(&self, broken: bool) {
        let trigger = "
            CREATE FUNCTION broken() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''broken''; END';
            CREATE TRIGGER broken BEFORE INSERT ON adcp_records FOR EACH ROW
                WHEN (NEW.kind = 'media_buy' AND position('][' IN NEW.scope) > 0) EXECUTE FUNCTION broken()";
        self.sql(if broken { trigger } else { "DROP TRIGGER broken ON adcp_records" });
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_database_of_format_1_opens_whole() {
    checks::everything_is_read_replayed_and_finished::<Postgres>().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn two_nodes_finish_an_interrupted_upgrade() {
    checks::two_nodes_finish_an_upgrade_that_was_interrupted::<Postgres>().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_node_of_format_1_that_still_runs_can_commit_nothing() {
    let server = Postgres::load();
    let can_commit = || server.sql("SELECT to_regproc('adcp_commit') IS NOT NULL");
    assert_eq!(can_commit(), "t");
    Store::open(&server.url()).await.unwrap();
    assert_eq!(can_commit(), "f");
}
