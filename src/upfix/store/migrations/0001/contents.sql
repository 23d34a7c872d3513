-- Versions of one file are compressed together, since they hardly differ.
CREATE TABLE packs (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE contents (
    blob TEXT PRIMARY KEY,
    pack INTEGER NOT NULL REFERENCES packs,
    start INTEGER NOT NULL,
    size INTEGER NOT NULL
) WITHOUT ROWID;
