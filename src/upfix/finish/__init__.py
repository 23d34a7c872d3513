"""Finishing by hand a patch that upfix cannot port, as in `git rebase`.

A `stop` is the tree as the earlier patches leave it, with as much of that patch as fits, and markers where `clashes`
finds that the rest belongs. What the user or a `resolver` makes of it is a resolution. `memory` keeps those for later.

Nothing is committed before the end. To go on, upfix takes the resolution from the files (`edits`), puts the files back
as they were, and ports everything again, now with the `resolutions` that the `state` holds. So each fix is still whole
or not there at all, a resolution passes the checks that any port does, and an abort has no commit to undo.
"""
