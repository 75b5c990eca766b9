//! The store that several nodes share. Each operation is one statement in a transaction of its own.
//!
//! Nothing is set or prepared for a session, so a pooler may give each transaction another one.

mod connect;
mod tls;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use deadpool_postgres::{Object, Pool};
use futures_util::future::try_join;
use ring::digest;
use tokio::time::{Instant, timeout_at};
use tokio_postgres::Row;
use tokio_postgres::types::{ToSql, Type};

use super::{Backend, Commit, Condition, Key, Pending, Record, Space, StoreError, Write, sql};
use connect::describe;

/// How long an operation may take, with its wait for a connection.
const TIMEOUT: Duration = Duration::from_secs(5);
/// How long a pooled connection may take to begin a transaction before it is taken for dead.
const SIGN_OF_LIFE: Duration = Duration::from_secs(1);
/// How many bytes of an id are indexed as they are.
const HEAD: usize = 256;

/// Every statement has one right plan, by index. Left to its statistics, Postgres would plan while
/// the table is small and keep scanning all of it as it grows.
const BEGIN: &str = "
    BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = '4s';
    SET LOCAL idle_in_transaction_session_timeout = '10s'; SET LOCAL plan_cache_mode = force_generic_plan;
    SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off;
    SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off";
const GET: &str = "
    SELECT r.version, r.value, r.due, r.expires, k.place
    FROM unnest($1::bytea[], $2::bytea[], $3::bytea[]) WITH ORDINALITY k (space, head, tail, place),
    LATERAL (SELECT * FROM adcp_records
             WHERE (space, head, tail) = (k.space, k.head, k.tail) LIMIT 1) r
    WHERE (r.expires <= $4) IS NOT TRUE";
const LIST: &str = "
    SELECT version, value, due, expires, scope, id FROM adcp_records
    WHERE space = $1 AND head >= $2 AND id >= $3 AND (expires <= $4) IS NOT TRUE
    ORDER BY head, id LIMIT $5";
const DUE: &str = "
    SELECT version, value, due, expires, scope, id FROM adcp_records
    WHERE kind = $1 AND due <= $2 AND (expires <= $3) IS NOT TRUE ORDER BY due LIMIT $4";
/// It steps through the index from one scope to the next, and reads one row of each.
const SCOPES: &str = "
    WITH RECURSIVE found AS (
        (SELECT space, kind, scope FROM adcp_records WHERE space > $1 ORDER BY space LIMIT 1)
        UNION ALL
        SELECT next.* FROM found, LATERAL (
            SELECT space, kind, scope FROM adcp_records WHERE space > found.space
            ORDER BY space LIMIT 1) next)
    SELECT kind, scope FROM found LIMIT $2";
const COMMIT: &str = "SELECT adcp_commit_2($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)";
/// It passes over rows that a commit has locked, so the two never wait for each other in turn.
const SWEEP: &str = "
    DELETE FROM adcp_records WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM adcp_records WHERE expires <= $1 LIMIT $2 FOR UPDATE SKIP LOCKED))
    RETURNING 1";

const BYTES: Type = Type::BYTEA;
const BYTES_LIST: Type = Type::BYTEA_ARRAY;
const NUMBER: Type = Type::INT8;
const NUMBERS: Type = Type::INT8_ARRAY;

type Values<'a> = [(&'a (dyn ToSql + Sync), Type)];

pub(super) struct Postgres(Pool);

impl Postgres {
    pub(super) async fn open(url: &str) -> Result<Postgres, StoreError> {
        let store = Postgres(connect::pool(url).map_err(named)?);
        let mut client = store.connection(Instant::now() + TIMEOUT).await?;
        connect::migrate(&mut client).await.map_err(named)?;
        Ok(store)
    }

    async fn connection(&self, deadline: Instant) -> Result<Object, StoreError> {
        let client = timeout_at(deadline, self.0.get()).await.map_err(|_| late())?;
        client.map_err(|error| named(describe(error)))
    }

    /// Runs one statement, and reads each row of its answer with `read`.
    async fn query<T>(
        &self,
        statement: &str,
        values: &Values<'_>,
        read: impl Fn(&Row) -> Result<T, tokio_postgres::Error>,
    ) -> Result<Vec<T>, StoreError> {
        let deadline = Instant::now() + TIMEOUT;
        let mut begin_by = Instant::now() + SIGN_OF_LIFE;
        loop {
            let (client, has_begun) = (self.connection(deadline).await?, AtomicBool::new(false));
            let begin = async {
                let longest_wait = begin_by.max(Instant::now() + SIGN_OF_LIFE);
                let begun = timeout_at(longest_wait, client.batch_execute(BEGIN)).await;
                begun.map_err(|_| late())?.map_err(|error| named(describe(error)))?;
                has_begun.store(true, Ordering::Relaxed);
                Ok(())
            };
            let rest = async {
                let both =
                    try_join(client.query_typed(statement, values), client.batch_execute("COMMIT"));
                both.await.map(|(rows, ())| rows).map_err(|error| named(describe(error)))
            };
            // A commit is sent only once the connection has answered, so that it can go on another if it does not.
            let run = async {
                match statement == COMMIT {
                    true => begin.await.map(|()| rest)?.await,
                    false => try_join(begin, rest).await.map(|((), rows)| rows),
                }
            };
            let error = match timeout_at(deadline, run).await.unwrap_or_else(|_| Err(late())) {
                Ok(rows) => {
                    let rows: Result<_, _> = rows.iter().map(read).collect();
                    return rows.map_err(|error| named(describe(error)));
                }
                Err(error) => error,
            };
            // The connection may be stuck, or lead to a server that is no longer the primary.
            drop(Object::take(client));
            if has_begun.load(Ordering::Relaxed) || begin_by == deadline {
                return Err(error);
            }
            // Whatever cut this one off has most likely cut off the idle ones too.
            self.0.retain(|_, _| false);
            begin_by = deadline;
        }
    }
}

fn named(cause: StoreError) -> StoreError {
    StoreError::new(format!("the Postgres store: {cause}"))
}

fn late() -> StoreError {
    named(StoreError::new(format!("no answer within {} seconds", TIMEOUT.as_secs())))
}

fn head(key: &Key) -> &[u8] {
    &key.id.as_bytes()[..key.id.len().min(HEAD)]
}

/// The three columns of the primary key.
type Columns<'a> = (Vec<Vec<u8>>, Vec<&'a [u8]>, Vec<Vec<u8>>);

fn indexed<'a>(keys: impl Iterator<Item = &'a Key>) -> Columns<'a> {
    let tail = |id: &str| match id.len() {
        ..=HEAD => Vec::new(),
        _ => digest::digest(&digest::SHA256, id.as_bytes()).as_ref().to_vec(),
    };
    keys.map(|key| (sql::space(key).to_vec(), head(key), tail(&key.id))).collect()
}

fn record(key: Key, row: &Row) -> Result<Record, tokio_postgres::Error> {
    Ok(Record {
        key,
        version: row.try_get::<_, i64>(0)?.cast_unsigned(),
        value: row.try_get::<_, Vec<u8>>(1)?.into(),
        due: row.try_get(2)?,
        expires: row.try_get(3)?,
    })
}

fn keyed(kind: &'static str, row: &Row) -> Result<Record, tokio_postgres::Error> {
    record(sql::key(kind, row.try_get(4)?, row.try_get(5)?), row)
}

fn column<'a, T>(writes: &'a [Write], part: impl Fn(&'a Write) -> T) -> Vec<T> {
    writes.iter().map(part).collect()
}

impl Backend for Postgres {
    fn get<'a>(&'a self, keys: &'a [Key], now: i64) -> Pending<'a, Vec<Option<Record>>> {
        Box::pin(async move {
            let (spaces, heads, tails) = indexed(keys.iter());
            let read = |row: &Row| {
                let place = row.try_get::<_, i64>(4)? as usize - 1;
                Ok((place, record(keys[place].clone(), row)?))
            };
            let mut records = vec![None; keys.len()];
            let values: &Values<'_> = &[
                (&spaces, BYTES_LIST),
                (&heads, BYTES_LIST),
                (&tails, BYTES_LIST),
                (&now, NUMBER),
            ];
            for (place, found) in self.query(GET, values, read).await? {
                records[place] = Some(found);
            }
            Ok(records)
        })
    }

    fn list<'a>(&'a self, from: &'a Key, limit: usize, now: i64) -> Pending<'a, Vec<Record>> {
        Box::pin(async move {
            let (space, id, limit) = (sql::space(from), from.id.as_bytes(), sql::count(limit));
            let read = |row: &Row| keyed(from.kind, row);
            self.query(
                LIST,
                &[
                    (&&space[..], BYTES),
                    (&head(from), BYTES),
                    (&id, BYTES),
                    (&now, NUMBER),
                    (&limit, NUMBER),
                ],
                read,
            )
            .await
        })
    }

    fn commit(&self, writes: Vec<Write>, now: i64) -> Pending<'_, Commit> {
        Box::pin(async move {
            let (spaces, heads, tails) = indexed(writes.iter().map(|write| &write.key));
            let wanted = column(&writes, |write| match write.condition {
                Condition::Always => None,
                Condition::Absent => Some(-1),
                Condition::Version(version) => Some(i64::try_from(version).unwrap_or(0)),
            });
            let values: &Values<'_> = &[
                (&spaces, BYTES_LIST),
                (&heads, BYTES_LIST),
                (&tails, BYTES_LIST),
                (&column(&writes, |write| write.key.kind.as_bytes()), BYTES_LIST),
                (&column(&writes, |write| write.key.scope.as_bytes()), BYTES_LIST),
                (&column(&writes, |write| write.key.id.as_bytes()), BYTES_LIST),
                (&column(&writes, |write| write.value.as_deref()), BYTES_LIST),
                (&wanted, NUMBERS),
                (&column(&writes, |write| write.due), NUMBERS),
                (&column(&writes, |write| write.expires), NUMBERS),
                (&now, NUMBER),
            ];
            match self.query(COMMIT, values, |row| row.try_get(0)).await?[..] {
                [true] => Ok(Commit::Done),
                [false] => Ok(Commit::Conflict),
                _ => Err(named(StoreError::new("a commit gave no outcome"))),
            }
        })
    }

    fn due(
        &self,
        kind: &'static str,
        until: i64,
        limit: usize,
        now: i64,
    ) -> Pending<'_, Vec<Record>> {
        Box::pin(async move {
            let read = |row: &Row| keyed(kind, row);
            self.query(
                DUE,
                &[
                    (&kind.as_bytes(), BYTES),
                    (&until, NUMBER),
                    (&now, NUMBER),
                    (&sql::count(limit), NUMBER),
                ],
                read,
            )
            .await
        })
    }

    fn scopes<'a>(
        &'a self,
        after: Option<&'a Space>,
        limit: usize,
    ) -> Pending<'a, Option<Vec<Space>>> {
        Box::pin(async move {
            let read = |row: &Row| Ok(sql::named_space(row.try_get(0)?, row.try_get(1)?));
            self.query(SCOPES, &[(&sql::after(after), BYTES), (&sql::count(limit), NUMBER)], read)
                .await
                .map(Some)
        })
    }

    fn sweep(&self, limit: usize, now: i64) -> Pending<'_, usize> {
        Box::pin(async move {
            Ok(self
                .query(SWEEP, &[(&now, NUMBER), (&sql::count(limit), NUMBER)], |_| Ok(()))
                .await?
                .len())
        })
    }
}
