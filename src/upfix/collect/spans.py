"""The fix between the ends of a comparison that an advisory links."""

import re
from collections.abc import Iterator

from upfix.collect.claims import Claim
from upfix.collect.patches import PatchReader
from upfix.git.graph import graph_of
from upfix.git.repository import Repository
from upfix.model import Advisory

_LONGEST_SPAN = 2000
_SHORT_SPAN = 12


def names_advisory(message: str, advisory: Advisory) -> bool:
    return any(re.search(rf"(?i)\b{re.escape(name)}\b", message) for name in (advisory.id, *advisory.aliases))


def fixes_between(
    repository: Repository, reader: PatchReader, advisory: Advisory, first: str, last: str
) -> Iterator[Claim]:
    """The changes of code that name the advisory or, failing those, the only one that there is."""
    graph = graph_of(repository)
    listing = repository.run("rev-list", "--no-merges", f"--max-count={_LONGEST_SPAN}", last, f"^{first}")
    commits = [commit for commit in listing.decode().split() if commit in graph.commits]
    where = f"between {first[:10]} and {last[:10]}"
    if named := [c for c in commits if names_advisory(graph.commits[c].message, advisory) and reader.changes_code(c)]:
        yield from (Claim(commit, f"it names the advisory, {where}") for commit in named)
    elif len(commits) <= _SHORT_SPAN and len(code := list(filter(reader.changes_code, commits))) == 1:
        yield Claim(code[0], f"it is the only change of code {where}")
