-- Where each upstream's clone is. `url` is set for a clone in upfix's cache, and holds no credentials.
CREATE TABLE upstreams (name TEXT PRIMARY KEY, path BLOB NOT NULL, url TEXT NOT NULL, named INTEGER NOT NULL) WITHOUT ROWID;
