-- A corrected fix as it was collected, so that a correction can be undone without the upstream's clone.
CREATE TABLE uncorrected (fix TEXT PRIMARY KEY COLLATE NOCASE, data TEXT NOT NULL) WITHOUT ROWID;
