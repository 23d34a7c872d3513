"""The library's functions: each joins stages and the store."""
