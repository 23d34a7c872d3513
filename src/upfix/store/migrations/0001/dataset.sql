-- Kept by id, so that collecting a fix again loses no review. `commits` are the patches that it was written for.
CREATE TABLE explanations (fix TEXT PRIMARY KEY COLLATE NOCASE, commits TEXT NOT NULL, data TEXT NOT NULL) WITHOUT ROWID;
-- What the statistics need of each fix. A row goes when its fix changes, and is made again on first need.
CREATE TABLE measures (fix INTEGER PRIMARY KEY REFERENCES fixes ON DELETE CASCADE, data BLOB NOT NULL);
