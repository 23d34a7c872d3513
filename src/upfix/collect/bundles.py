"""A pull request that fixes several CVEs, each in commits of its own."""

from collections.abc import Sequence

from upfix.collect.mentions import cves_in, meanings
from upfix.collect.messages import headline_and_body
from upfix.collect.patches import PatchReader
from upfix.git.graph import Graph


def share_of(cve: str, pull: Sequence[str], graph: Graph, reader: PatchReader) -> list[str]:
    """Where a change of code names this CVE, the commits that name only others are left to those, with the merge.

    A commit that names none stays, since the fix may need it.
    """
    plain = [commit for name in pull if (commit := graph.commits.get(name)) and len(commit.parents) < 2]
    own = [commit.id for commit in plain if cve in cves_in(commit.message)]
    others = {commit.id for commit in plain if commit.id not in own and meanings(*headline_and_body(commit))}
    if others and any(map(reader.changes_code, own)) and any(map(reader.changes_code, others)):
        return [commit.id for commit in plain if commit.id not in others]
    return list(pull)
