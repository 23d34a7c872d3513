"""Finds the files of a tree that hold upstream code, and sorts them into copies."""
