-- An index entry is limited in size, so an id is indexed as its first bytes (`head`) and, if there
-- are more, its digest (`tail`). Text is held as bytes, which may include NUL and sort as bytes.
CREATE TABLE adcp_records (
    space bytea NOT NULL,
    head bytea NOT NULL,
    tail bytea NOT NULL,
    version bigint NOT NULL,
    due bigint,
    expires bigint,
    kind bytea NOT NULL,
    scope bytea NOT NULL,
    id bytea NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (space, head, tail)
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX adcp_records_by_due ON adcp_records (kind, due) WHERE due IS NOT NULL;
CREATE INDEX adcp_records_by_expiry ON adcp_records (expires) WHERE expires IS NOT NULL;

-- A whole commit in one round trip. Returns false, with nothing written, if a condition fails.
-- `wanted` is NULL for no condition, -1 for "absent", and otherwise a version.
--
-- Every caller passes its keys in the same order, so two commits cannot deadlock. A delete (a NULL
-- value) first writes its row, which locks the key even where it had no record.
CREATE FUNCTION adcp_commit(
    spaces bytea[], heads bytea[], tails bytea[], kinds bytea[], scopes bytea[], ids bytea[],
    contents bytea[], wanted bigint[], dues bigint[], expiries bigint[], moment bigint
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    w record;
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = on;
    END IF;
    FOR w IN
        SELECT * FROM unnest(spaces, heads, tails, kinds, scopes, ids, contents, wanted, dues, expiries)
            AS u (space, head, tail, kind, scope, id, value, version, due, expires)
    LOOP
        IF w.version >= 0 THEN
            UPDATE adcp_records r
            SET version = r.version + 1, due = w.due, expires = w.expires, value = coalesce(w.value, '')
            WHERE (r.space, r.head, r.tail) = (w.space, w.head, w.tail)
                AND r.version = w.version AND (r.expires <= moment) IS NOT TRUE;
        ELSE
            INSERT INTO adcp_records AS r
            VALUES (w.space, w.head, w.tail, 1, w.due, w.expires, w.kind, w.scope, w.id, coalesce(w.value, ''))
            ON CONFLICT (space, head, tail) DO UPDATE
            SET version = CASE WHEN r.expires <= moment THEN 1 ELSE r.version + 1 END,
                due = excluded.due, expires = excluded.expires, value = excluded.value
            WHERE w.version IS NULL OR r.expires <= moment;
        END IF;
        IF NOT FOUND THEN
            RAISE SQLSTATE 'AD001';
        END IF;
        IF w.value IS NULL THEN
            DELETE FROM adcp_records r WHERE (r.space, r.head, r.tail) = (w.space, w.head, w.tail);
        END IF;
    END LOOP;
    RETURN true;
EXCEPTION WHEN SQLSTATE 'AD001' THEN
    RETURN false;
END
$$;
