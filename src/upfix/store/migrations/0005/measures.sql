-- They hold the length of each explanation by rules, and those are worded anew. The statistics count them again.
DELETE FROM measures;
