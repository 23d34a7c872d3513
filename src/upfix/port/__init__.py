"""Upstream's patches, adapted to a tree."""
