//! The statements that read and write records.

use rusqlite::blob::ZeroBlob;
use rusqlite::{Connection, MAIN_DB, OptionalExtension, Result, Row, ToSql, params};

use crate::store::{Key, Record, Space, Write, sql};

/// A longer value is written into its row in place, since a statement would copy it twice.
const LONGEST_BOUND: usize = 1 << 20;

fn record(key: Key, row: &Row<'_>) -> Result<Record> {
    let (version, value): (i64, Vec<u8>) = (row.get(0)?, row.get(1)?);
    let (version, value) = (version.cast_unsigned(), value.into());
    Ok(Record { key, version, value, due: row.get(2)?, expires: row.get(3)? })
}

fn keyed(kind: &'static str, row: &Row<'_>) -> Result<Record> {
    record(sql::key(kind, row.get_ref(4)?.as_blob()?, row.get_ref(5)?.as_blob()?), row)
}

pub(super) fn get(db: &Connection, keys: Vec<Key>, now: i64) -> Result<Vec<Option<Record>>> {
    let _snapshot = (keys.len() > 1).then(|| db.unchecked_transaction()).transpose()?;
    let mut select = db.prepare_cached(
        "SELECT version, value, due, expires FROM records
         WHERE space = ? AND id = ? AND (expires IS NULL OR expires > ?)",
    )?;
    let find = |key: Key| {
        let mut rows = select.query(params![sql::space(&key), key.id.as_bytes(), now])?;
        rows.next()?.map(|row| record(key, row)).transpose()
    };
    keys.into_iter().map(find).collect()
}

pub(super) fn list(db: &Connection, from: &Key, limit: usize, now: i64) -> Result<Vec<Record>> {
    let bounds = params![sql::space(from), from.id.as_bytes(), now];
    db.prepare_cached(
        "SELECT version, value, due, expires, scope, id FROM records
         WHERE space = ? AND id >= ? AND (expires IS NULL OR expires > ?) ORDER BY id",
    )?
    .query_map(bounds, |row| keyed(from.kind, row))?
    .take(limit)
    .collect()
}

pub(super) fn due(
    db: &Connection,
    kind: &'static str,
    until: i64,
    limit: usize,
    now: i64,
) -> Result<Vec<Record>> {
    db.prepare_cached(
        "SELECT version, value, due, expires, scope, id FROM records
         WHERE kind = ? AND due <= ? AND (expires IS NULL OR expires > ?) ORDER BY due",
    )?
    .query_map(params![kind.as_bytes(), until, now], |row| keyed(kind, row))?
    .take(limit)
    .collect()
}

/// Steps through the index from one scope to the next, and reads one row of each.
pub(super) fn scopes(db: &Connection, mut after: Vec<u8>, limit: usize) -> Result<Vec<Space>> {
    let mut select = db.prepare_cached(
        "SELECT space, kind, scope FROM records WHERE space > ? ORDER BY space LIMIT 1",
    )?;
    let mut found = Vec::new();
    while found.len() < limit {
        let next: Option<(Vec<u8>, Vec<u8>, Vec<u8>)> =
            select.query_row([&after], |row| row.try_into()).optional()?;
        let Some((space, kind, scope)) = next else { break };
        found.push(sql::named_space(&kind, &scope));
        after = space;
    }
    Ok(found)
}

/// Applies `writes` if every condition holds, and says whether it did. Needs the write lock.
pub(super) fn commit(db: &Connection, writes: &[Write], now: i64) -> Result<bool> {
    let mut select = db.prepare_cached(
        "SELECT row, iif(expires <= ?, NULL, version) FROM records WHERE space = ? AND id = ?",
    )?;
    let mut planned = Vec::with_capacity(writes.len());
    for write in writes {
        let space = sql::space(&write.key);
        let found: Option<(i64, Option<i64>)> = select
            .query_row(params![now, space, write.key.id.as_bytes()], |row| row.try_into())
            .optional()?;
        let current = found.and_then(|(_, version)| version);
        if !write.condition.holds(current.map(i64::cast_unsigned)) {
            return Ok(false);
        }
        planned.push((space, found.map(|(row, _)| row), current.unwrap_or(0) + 1));
    }
    for (Write { key, value, due, expires, .. }, (space, row, version)) in
        writes.iter().zip(planned)
    {
        let (kind, scope, id) = (key.kind.as_bytes(), key.scope.as_bytes(), key.id.as_bytes());
        let Some(value) = value.as_deref() else {
            if let Some(row) = row {
                db.prepare_cached("DELETE FROM records WHERE row = ?")?.execute([row])?;
            }
            continue;
        };
        let room =
            value.len().try_into().ok().filter(|_| value.len() > LONGEST_BOUND).map(ZeroBlob);
        let bound: &dyn ToSql = room.as_ref().map_or(&value, |room| room);
        match row {
            None => db
                .prepare_cached("INSERT INTO records VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)")?
                .execute(params![space, id, version, due, expires, kind, scope, bound])?,
            Some(row) => db
                .prepare_cached(
                    "UPDATE records SET version = ?, due = ?, expires = ?, value = ? WHERE row = ?",
                )?
                .execute(params![version, due, expires, bound, row])?,
        };
        if room.is_some() {
            let row = row.unwrap_or_else(|| db.last_insert_rowid());
            let mut blob = db.blob_open(MAIN_DB, c"records", c"value", row, false)?;
            blob.write_at(value, 0)?;
            blob.close()?;
        }
    }
    Ok(true)
}

pub(super) fn sweep(db: &Connection, limit: usize, now: i64) -> Result<usize> {
    db.prepare_cached(
        "DELETE FROM records WHERE row IN (SELECT row FROM records WHERE expires <= ? LIMIT ?)",
    )?
    .execute([now, sql::count(limit)])
}
