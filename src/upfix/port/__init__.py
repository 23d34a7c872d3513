"""Upstream's patches, adapted to a tree.

`porter` orders the patches of many fixes, and `patch` takes one of them, as a `draft`, through these steps:

1. Merging: `files`, `token_merge`, `spots`, `render`, `renames`, and the model's `adapter`.
2. Bringing in what the code lacks: `prerequisites`, `uses`, `pieces`, `movable`, `providers`, `imports`, `roots`.
3. Checking that it fits: `function_misfits`, `name_misfits`, `call_misfits`.
4. Tests, documents and build files: `extras`.

`statements`, `brackets`, `variables`, `definitions`, `bindings` and `changes` read a file's tokens for those steps.
`check` and `rescue` run the user's command. `conflicts`, `commits` and `series` make what is handed back.
"""
