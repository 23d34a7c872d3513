"""Judges what was built from a copy, where its statements cannot be compared: rewritten scripts, and classes."""
