"""Ported patches as commits or as a patch series."""
