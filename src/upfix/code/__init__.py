"""Tokens, functions, alignment and edits, for every language."""
