"""Which of a fix's patches make the same change, and which hold the changes of others.

Mirrors make one change. A merge holds its members' changes, and a squash those of its parts. Either may hold more than
the patches that are known, so it also counts as a change of its own.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from upfix.model import Relation, RelationType
from upfix.relate.relations import DEPENDENT


class Changes:
    """A change goes by the commit of its original."""

    def __init__(self, relations: Sequence[Relation]) -> None:
        self._relations = relations
        subjects = defaultdict(set)
        for subject, commit in self._pairs([RelationType.MIRROR]):
            subjects[commit].add(subject)
        self.squashes = {commit: parts for commit, parts in subjects.items() if len(parts) > 1}
        """A squash is the mirror of each of its parts."""
        self._originals: dict[str, str] = {}
        for subject, commit in self._pairs([RelationType.MIRROR]):
            if commit not in self.squashes:
                old, new = self.original(commit), self.original(subject)
                self._originals = {c: new if first == old else first for c, first in self._originals.items()}
                self._originals |= {old: new, new: new}
        squashed = [(whole, part) for whole, parts in self.squashes.items() for part in parts]
        self._parts = self._graph([*self._pairs([RelationType.MERGE]), *squashed])

    def original(self, commit: str) -> str:
        return self._originals.get(commit, commit)

    def same_as(self, commit: str) -> list[str]:
        """The commit and its mirrors."""
        return [other for other, first in self._originals.items() if first == self.original(commit)] or [commit]

    def held_by(self, commit: str) -> set[str]:
        held, waiting = set(), [self.original(commit)]
        while waiting:
            if (change := waiting.pop()) not in held:
                held.add(change)
                waiting += self._parts.get(change, ())
        return held

    def held_by_any(self, commits: Iterable[str]) -> set[str]:
        return {change for commit in commits for change in self.held_by(commit)}

    def circle(self) -> list[str]:
        """Changes that build on each other, or hold each other, all the way round. The last is the first again."""
        return _circle(self._graph(self._pairs(DEPENDENT))) or _circle(self._parts)

    def _pairs(self, types: Sequence[RelationType]) -> list[tuple[str, str]]:
        return [(r.subject, commit) for r in self._relations if r.subject and r.type in types for commit in r.objects]

    def _graph(self, pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
        graph: dict[str, list[str]] = {}
        for start, end in pairs:
            graph.setdefault(self.original(start), []).append(self.original(end))
        return graph


def _circle(graph: Mapping[str, Sequence[str]]) -> list[str]:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []
