"""Finds the commit that fixes an advisory which names none.

`windows` picks the commits that the fixed releases added, `query` reads the advisory, and `changes` reads the commits.
`signals` gives each commit points, `ranking` orders them, and `choice` takes the best one where it clearly leads.
"""
