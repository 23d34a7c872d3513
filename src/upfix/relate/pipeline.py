"""From the commits that an advisory lists to a whole fix: its patches, their relations, roles and order."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from upfix.git.repository import Repository
from upfix.model import Fix, Patch, Relation, Role, Suggestion
from upfix.relate.discover import Discovery
from upfix.relate.index import Index
from upfix.relate.infer import infer
from upfix.relate.roles import assign_roles

_MOST_SUGGESTIONS = 8
_MOST_BRANCHES = 40


class Relater:
    """Relates the fixes of one upstream, whose history it indexes once."""

    def __init__(
        self, repository: Repository, upstream: str, *, discover: bool, read_patch: Callable[[str], Patch]
    ) -> None:
        self._repository = repository
        self._upstream = upstream
        self._discovers = discover
        self._read_patch = read_patch

    def relate(self, fix: Fix) -> Fix:
        """`fix` with this upstream's patches related and in order. Other upstreams' patches stay as they are."""
        self.index.unread.clear()
        listed = {patch.commit: patch for patch in fix.patches if patch.upstream == self._upstream}
        patches, suggestions = listed, []
        if self._discovers and listed:
            self.index.learn(listed.values())
            discovery = Discovery(self.index, fix.advisory, listed, self._read_patch)
            patches, suggestions = discovery.patches, discovery.suggestions(self._upstream)
        ordered, relations = self._arrange(fix, patches, set(listed))
        if strays := patches.keys() - {patch.commit for patch in ordered}:
            suggestions[:0] = [
                Suggestion(c, p.reason, p.upstream, p.subject) for c, p in patches.items() if c in strays
            ]
            ordered, relations = self._arrange(fix, {c: p for c, p in patches.items() if c not in strays}, set(listed))
        bugs = {introduction.commit for introduction in fix.introduced}
        suggested = {s.commit: s for s in (*suggestions, *fix.suggestions) if s.commit not in bugs}
        kept = {patch.commit for patch in ordered}
        own = [s for s in suggested.values() if s.upstream == self._upstream and s.commit not in kept]
        return replace(
            fix,
            patches=(*(p for p in fix.patches if p.upstream != self._upstream), *map(self._locate, ordered)),
            relations=(*(r for r in fix.relations if listed.keys().isdisjoint(r.objects)), *relations),
            suggestions=(*(s for s in fix.suggestions if s.upstream != self._upstream), *own[:_MOST_SUGGESTIONS]),
        )

    def with_inferred(self, fix: Fix, matches: Sequence[Suggestion]) -> Fix:
        """A related fix, with upfix's best matches as patches. What is discovered from a guess is a guess too."""
        known = {patch.commit for patch in fix.patches}
        new = [replace(self._read_patch(m.commit), source="discovered", reason=m.reason) for m in matches]
        new = [patch for patch in new if patch.commit not in known]
        if not any(patch.role is Role.REQUIRED for patch in new):
            return fix
        related = self.relate(replace(fix, patches=(*fix.patches, *new)))
        patches = (p if p.commit in known else replace(p, certainty="inferred") for p in related.patches)
        return replace(related, patches=tuple(patches))

    @property
    def unread(self) -> dict[str, str]:
        """The path of each blob that the last `relate` needed and could not have."""
        return self.index.unread

    @cached_property
    def index(self) -> Index:
        return Index(self._repository)

    def _arrange(self, fix: Fix, patches: dict[str, Patch], listed: set[str]) -> tuple[list[Patch], list[Relation]]:
        if not patches:
            return [], []
        self.index.learn(patches.values())
        found = infer(self.index, patches, listed)
        return assign_roles(self.index, fix.advisory, patches, listed, found), found.relations

    def _locate(self, patch: Patch) -> Patch:
        graph = self.index.graph
        return replace(
            patch, branches=graph.branches_of(patch.commit)[:_MOST_BRANCHES], release=graph.release_of(patch.commit)
        )
