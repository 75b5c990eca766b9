-- Rows are appended in the order of their creation, so only the narrow index by key is written at
-- random places, and only when a record is created or removed.
CREATE TABLE records (
    row INTEGER PRIMARY KEY,
    space BLOB NOT NULL,
    id BLOB NOT NULL,
    version INTEGER NOT NULL,
    due INTEGER,
    expires INTEGER,
    kind BLOB NOT NULL,
    scope BLOB NOT NULL,
    value BLOB NOT NULL
) STRICT;
CREATE UNIQUE INDEX records_by_key ON records (space, id);
CREATE INDEX records_by_due ON records (kind, due) WHERE due IS NOT NULL;
CREATE INDEX records_by_expiry ON records (expires) WHERE expires IS NOT NULL;
