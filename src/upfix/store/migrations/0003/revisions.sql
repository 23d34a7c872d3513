-- A number that changes whenever a fix of the upstream is written or deleted, so that a scan knows what to index again.
-- It is random, so that another store does not have the same.
CREATE TABLE revisions (upstream TEXT PRIMARY KEY, revision INTEGER NOT NULL) WITHOUT ROWID;
INSERT INTO revisions SELECT value, random() FROM facets WHERE facet = 'upstream' GROUP BY value;
CREATE TRIGGER fix_written AFTER INSERT ON facets WHEN new.facet = 'upstream' BEGIN
    INSERT INTO revisions VALUES (new.value, random()) ON CONFLICT (upstream) DO UPDATE SET revision = random();
END;
CREATE TRIGGER fix_deleted AFTER DELETE ON facets WHEN old.facet = 'upstream' BEGIN
    UPDATE revisions SET revision = random() WHERE upstream = old.value;
END;
