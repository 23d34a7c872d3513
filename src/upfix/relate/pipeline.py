"""From the commits that an advisory lists to a whole fix: its patches, their relations, roles and order."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from upfix.git.graph import graph_of
from upfix.git.repository import Repository
from upfix.model import Fix, Patch, Relation, RelationType, Role


class Relater:
    """Relates the fixes of one upstream, whose history it indexes once."""

    def __init__(
        self, repository: Repository, upstream: str, *, discover: bool, read_patch: Callable[[str], Patch]
    ) -> None:
        self._repository = repository
        self._upstream = upstream

    def relate(self, fix: Fix) -> Fix:
        """`fix` with this upstream's patches related and in order. Other upstreams' patches stay as they are."""
        graph = graph_of(self._repository)
        own = {p.commit: p for p in fix.patches if p.upstream == self._upstream}
        relations, twins = [], defaultdict(list)
        for patch in sorted(own.values(), key=lambda p: not graph.on_default_branch(p.commit)):
            held = [{c for c in own if graph.is_ancestor(c, parent)} for parent in patch.parents]
            if patch.commit not in graph.commits:
                own[patch.commit] = replace(patch, role=Role.UNMERGED)
            elif len(held) > 1 and (members := held[1] - held[0]):
                relations.append(Relation(RelationType.MERGE, patch.commit, tuple(sorted(members))))
                own[patch.commit] = replace(patch, role=Role.ALTERNATIVE)
            else:
                twins[patch.subject, patch.authored].append(patch.commit)
        for first, *others in twins.values():
            if others:
                relations.append(Relation(RelationType.MIRROR, first, tuple(others)))
                own |= {c: replace(own[c], role=Role.ALTERNATIVE) for c in others if own[c].role is Role.REQUIRED}
        ordered = sorted(own.values(), key=lambda p: graph.rank.get(p.commit, len(graph.rank)))
        kept = [r for r in fix.relations if r.objects[0] not in own]
        foreign = [p for p in fix.patches if p.upstream != self._upstream]
        return replace(fix, patches=(*foreign, *ordered), relations=(*kept, *relations))
