"""Upstream's patches, adapted to a tree.

`porter` orders the patches of many fixes, and `ladder` takes one of them, as a `draft`, through these steps:

1. Merging: `files`, then `functions`, then `merge` for statements and `inline` for tokens. `insertion` places new code,
   `assemble` and `render` lay it out, and the model's `adapter` takes what is left.
2. Bringing in what the code lacks: `prerequisites`, `uses`, `pieces`, `movable`, `providers`, `imports`, `roots`.
3. Checking each `edited` file: `verify` lists the checks of `hazards`, `names` and `calls`.
4. Tests, documents and build files: `extras`.

Where that fails, `chains` finds the upstream commits to port first, with `blame`, `parts` and `state`. `exposure` finds
the other fixes that a port makes necessary.

`check` and `rescue` run the user's command. `refusals`, `commits` and `series` make what is handed back.
"""
