"""The `tiny` preset's networks, which start from scratch.

A few thousand pairs cannot teach a transformer to spell code. These networks read whole words with features from the
whole function, point at the places and names of an edit, and leave its layout to rules.
"""
