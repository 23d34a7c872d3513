-- A number that grows whenever a fix of the upstream is written or deleted, so that a scan knows what to index again.
CREATE TABLE revisions (upstream TEXT PRIMARY KEY, revision INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO revisions SELECT DISTINCT value, 0 FROM facets WHERE facet = 'upstream';
CREATE TRIGGER fix_written AFTER INSERT ON facets WHEN new.facet = 'upstream' BEGIN
    INSERT INTO revisions VALUES (new.value, 0) ON CONFLICT (upstream) DO UPDATE SET revision = revision + 1;
END;
CREATE TRIGGER fix_deleted AFTER DELETE ON facets WHEN old.facet = 'upstream' BEGIN
    UPDATE revisions SET revision = revision + 1 WHERE upstream = old.value;
END;
