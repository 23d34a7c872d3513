"""The only code that changes a user's tree: all of a set of edits or none, even across a kill."""
