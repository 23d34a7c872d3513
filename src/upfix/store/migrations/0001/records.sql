-- Each source's newest record of an advisory. Fixes are merged from these.
CREATE TABLE records (
    number INTEGER PRIMARY KEY,
    source TEXT NOT NULL,
    id TEXT NOT NULL COLLATE NOCASE,
    names TEXT NOT NULL,
    modified TEXT NOT NULL,
    digest TEXT NOT NULL,
    data TEXT NOT NULL,
    UNIQUE (source, id)
);
CREATE TABLE record_names (
    name TEXT NOT NULL COLLATE NOCASE,
    record INTEGER NOT NULL REFERENCES records ON DELETE CASCADE,
    PRIMARY KEY (name, record)
) WITHOUT ROWID;
CREATE INDEX record_names_by_record ON record_names (record);
-- Files that were read, so that one with the same stamp is not read again.
CREATE TABLE documents (address BLOB PRIMARY KEY, stamp TEXT NOT NULL, ids TEXT NOT NULL) WITHOUT ROWID;
-- Digests of what each fix was made from: its records (where upstream is empty), and each upstream's history.
CREATE TABLE stamps (
    upstream TEXT NOT NULL,
    fix TEXT NOT NULL COLLATE NOCASE,
    stamp TEXT NOT NULL,
    PRIMARY KEY (fix, upstream)
) WITHOUT ROWID;
-- How far each feed and each upstream's history has been read.
CREATE TABLE cursors (feed TEXT PRIMARY KEY, position TEXT NOT NULL) WITHOUT ROWID;
