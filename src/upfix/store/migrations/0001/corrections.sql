-- No foreign key: a correction outlasts the fix's row, which each collection writes anew.
CREATE TABLE corrections (number INTEGER PRIMARY KEY, fix TEXT NOT NULL COLLATE NOCASE, data TEXT NOT NULL);
CREATE INDEX corrections_by_fix ON corrections (fix);
