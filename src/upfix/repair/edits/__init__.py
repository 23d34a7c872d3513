"""Edits on the syntax tree. Each function here is an `EditSource`, and each file one family of them."""
