"""Upstream's patches, adapted to a tree.

`porter` orders the patches of many fixes, and `ladder` takes one of them, as a `draft`, through these steps:

1. `files` chooses the hunks that the tree needs, and `merging` makes them. The model's `adapter` takes what is left.
2. `needs` brings in the imports and declarations that the code lacks.
3. `verify` runs the checks of `hazards` on each `edited` file.
4. `shipping` ports tests, documents and build files, and keeps checksums right.

Where that fails, `chains` finds the upstream commits to port first. `exposure` finds the other fixes that a port makes
necessary. `check` leaves out the fixes that a compiler or the user's command rejects, and `rescue` repairs them.
`refusals` and `output` make what is handed back.
"""
