"""Edits on the syntax tree. Each function here is a `Source`, and each file one family of them."""
