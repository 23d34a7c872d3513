-- The package names and tags of each upstream that was named.
CREATE TABLE projects (upstream TEXT PRIMARY KEY, data BLOB NOT NULL) WITHOUT ROWID;
-- Records of format 1 lack their affected versions. So each file and feed is read again when it is next collected.
DELETE FROM documents;
DELETE FROM cursors WHERE feed LIKE 'nvd %';
UPDATE records SET modified = '' WHERE source = 'osv';
