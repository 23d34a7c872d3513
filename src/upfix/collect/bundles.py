"""A pull request that fixes several CVEs, each in commits of its own."""

from collections.abc import Sequence

from upfix.advisories.ids import database_of, ids_in
from upfix.collect.mentions import meanings
from upfix.collect.messages import headline_and_body
from upfix.collect.patches import PatchReader
from upfix.git.graph import Graph


def share_of(name: str, pull: Sequence[str], graph: Graph, reader: PatchReader) -> list[str]:
    """Where a change of code names this advisory, the commits that name only others are left to those, with the merge.

    A commit that names none stays, since the fix may need it.
    """
    plain = [commit for member in pull if (commit := graph.commits.get(member)) and len(commit.parents) < 2]
    own = [commit.id for commit in plain if name in ids_in(commit.message)]
    others = {
        commit.id
        for commit in plain
        if commit.id not in own and database_of(name) in map(database_of, meanings(*headline_and_body(commit)))
    }
    if others and any(map(reader.changes_code, own)) and any(map(reader.changes_code, others)):
        return [commit.id for commit in plain if commit.id not in others]
    return list(pull)
