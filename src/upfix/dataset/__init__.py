"""Fixes as records, pairs and statistics."""
