//! Turns a URL into a pool of connections to a database of the current format.

use std::error::Error;
use std::time::Duration;

use deadpool_postgres::{Manager, Pool};
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};
use tokio_postgres::{Config, IsolationLevel};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::TlsOptions;
use crate::store::{StoreError, sql};

/// Each takes the database from the format version that is its index to the next.
const MIGRATIONS: &[&str] = &[include_str!("v1.sql"), include_str!("v2.sql")];
/// The advisory lock under which nodes migrate one at a time: "AdCP" in ASCII.
const MIGRATION_LOCK: i64 = u32::from_be_bytes(*b"AdCP") as i64;
/// The most connections that one node opens.
const CONNECTIONS: usize = 16;
/// How long one host has to accept a connection, unless the URL says.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// An error with its causes. The server's detail is left out, since it can quote a stored value.
pub(super) fn describe(error: impl Error + 'static) -> StoreError {
    let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    let mut parts = Vec::new();
    for cause in chain.skip_while(|cause| cause.is::<deadpool_postgres::PoolError>()) {
        parts.push(match cause.downcast_ref::<tokio_postgres::error::DbError>() {
            Some(refusal) => refusal.message().to_owned(),
            None => cause.to_string(),
        });
    }
    StoreError::new(if parts.is_empty() { error.to_string() } else { parts.join(": ") })
}

/// A pool for `url`. It connects on first use.
pub(super) fn pool(url: &str) -> Result<Pool, StoreError> {
    let (url, options) = TlsOptions::take(url);
    let (config, tls) = (configure(&url, &options)?, MakeRustlsConnect::new(options.config()?));
    Pool::builder(Manager::new(config, tls)).max_size(CONNECTIONS).build().map_err(describe)
}

fn configure(url: &str, tls: &TlsOptions) -> Result<Config, StoreError> {
    // With a bare `@` or `/` in a password, part of it would be read as a host and sent to DNS.
    let invalid = || {
        StoreError::new(
            "its URL is not postgres://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE with known \
             options (write `@`, `/`, `?` and `%` in a password as %40, %2F, %3F and %25)",
        )
    };
    if url.matches('@').count() > 1 {
        return Err(invalid());
    }
    // The parser's own message can quote part of the URL.
    let mut config: Config = url.parse().map_err(|_| invalid())?;
    if config.get_ssl_mode() == SslMode::Prefer && tls.names_authority() {
        config.ssl_mode(SslMode::Require);
    }
    // A local server usually offers a self-signed certificate, and there is no network to protect.
    if config.get_ssl_mode() == SslMode::Prefer && is_local(&config) {
        config.ssl_mode(SslMode::Disable);
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if config.get_application_name().is_none() {
        config.application_name("adcp");
    }
    // A standby could answer with a record as it was before a commit.
    config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    Ok(config)
}

fn is_local(config: &Config) -> bool {
    let local = |host: &Host| match host {
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
        }
        #[cfg(unix)]
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(local) && config.get_hostaddrs().iter().all(|ip| ip.is_loopback())
}

/// Brings the database to the current format. It needs no right to create once that is done.
pub(super) async fn migrate(client: &mut tokio_postgres::Client) -> Result<(), StoreError> {
    let change = client.build_transaction().isolation_level(IsolationLevel::ReadCommitted);
    let change = change.start().await.map_err(describe)?;
    let run = async |statements: &str| change.batch_execute(statements).await.map_err(describe);
    run(&format!(
        "SET LOCAL statement_timeout = 0; SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"
    ))
    .await?;
    let value = async |query: &str| {
        let row = change.query_typed(query, &[]).await.map_err(describe)?.pop();
        row.ok_or_else(|| StoreError::new("the table adcp_format is empty"))
    };
    let exists = "SELECT EXISTS (SELECT FROM pg_tables
                  WHERE tablename = 'adcp_format' AND schemaname = ANY (current_schemas(false)))";
    if !value(exists).await?.try_get(0).map_err(describe)? {
        run("CREATE TABLE adcp_format AS SELECT 0 AS version").await?;
    }
    let version = value("SELECT version FROM adcp_format").await?.try_get(0).map_err(describe)?;
    for migration in sql::missing(MIGRATIONS, version)? {
        run(migration).await?;
        run("UPDATE adcp_format SET version = version + 1").await?;
    }
    change.commit().await.map_err(describe)
}
