"""Moves a copy from the upstream `release` that it is nearest to, to a later one.

`layout` finds the tree's file for each of upstream's, `merging` carries the tree's own edits over, and `needs` finds
the further files without which the kept ones would not build. `plan` joins them.
"""
