"""The three-way merge of a file: by functions, then statements, then tokens."""
