CREATE TABLE fixes (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE COLLATE NOCASE,
    cvss REAL,
    published TEXT NOT NULL,
    patches INTEGER NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX fixes_by_date ON fixes (published);
CREATE INDEX fixes_by_cvss ON fixes (cvss, published);
CREATE INDEX fixes_by_patches ON fixes (patches, published);
CREATE TABLE aliases (
    alias TEXT NOT NULL COLLATE NOCASE,
    fix INTEGER NOT NULL REFERENCES fixes ON DELETE CASCADE,
    PRIMARY KEY (alias, fix)
) WITHOUT ROWID;
CREATE INDEX aliases_by_fix ON aliases (fix);
-- What fixes are filtered and counted by.
CREATE TABLE facets (
    facet TEXT NOT NULL,
    value TEXT NOT NULL,
    fix INTEGER NOT NULL REFERENCES fixes ON DELETE CASCADE,
    PRIMARY KEY (facet, value, fix)
) WITHOUT ROWID;
CREATE INDEX facets_by_fix ON facets (fix);
-- A row's rowid is the fix's number.
CREATE VIRTUAL TABLE fix_words USING fts5 (words, columnsize = 0);
