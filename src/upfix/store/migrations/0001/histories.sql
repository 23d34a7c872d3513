-- What scanning needs of an upstream's history, so that it works with no clone at hand.
CREATE TABLE histories (upstream TEXT NOT NULL, key BLOB NOT NULL, data BLOB NOT NULL, UNIQUE (upstream, key));
-- Results that can be made again from `contents`.
CREATE TABLE derived (key TEXT PRIMARY KEY, data BLOB NOT NULL);
