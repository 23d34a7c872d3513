"""Merges: which patches each one brought in, and whether it or they go into the plan."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from upfix.git.graph import is_release_line
from upfix.git.walks import commits_between, pull_head
from upfix.model import Patch, Relation, RelationType, Role
from upfix.relate.index import LARGEST_TOPIC, Index
from upfix.relate.wording import pull_numbers

_MERGED_REF = re.compile(r"merge (?:(tag)|(?:remote-tracking |remote )?branch) '([^']+)'", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Merge:
    commit: str
    members: tuple[str, ...]
    stands: bool
    evidence: str

    @property
    def relation(self) -> Relation:
        return Relation(RelationType.MERGE, self.commit, self.members, self.evidence)


def find_merges(index: Index, patches: Mapping[str, Patch], listed: set[str]) -> list[Merge]:
    return [merge for patch in patches.values() for merge in _merge_at(index, patch, patches, listed)]


def is_topic_merge(index: Index, merge: str) -> bool:
    """Does it bring in one piece of work, rather than all that has happened on another line of releases?"""
    named = _MERGED_REF.match(index.commit(merge).subject)
    syncs = named is not None and bool(named[1] or is_release_line(named[2]))
    return not syncs and len(index.brought_in(merge)) <= LARGEST_TOPIC


def code_members(index: Index, merge: str) -> list[str]:
    """The commits of a merge that change shipped code."""
    plain = index.files(name for name in index.brought_in(merge) if len(index.commit(name).parents) == 1)
    return [name for name in plain if index.diff(name).files]


def squashed_from(index: Index, commit: str) -> list[str]:
    """The commits of the pull request that this commit's subject names, as far as the clone has its ref."""
    numbers = pull_numbers(index.commit(commit).subject)
    head = pull_head(index.repository, numbers[-1]) if numbers else None
    return commits_between(index.repository, head, [commit], LARGEST_TOPIC)[::-1] if head else []


def _merge_at(index: Index, patch: Patch, patches: Mapping[str, Patch], listed: set[str]) -> Iterator[Merge]:
    if len(patch.parents) > 1:
        first = patch.parents[0]
        held = [c for c in patches if c != first and index.precedes(c, patch.commit) and not index.precedes(c, first)]
        # What a merge consolidates is changes to code: not the tests beside them, nor the merges that passed them on.
        plain = [c for c in held if len(patches[c].parents) < 2]
        members = tuple([c for c in plain if patches[c].role is not Role.ANCILLARY] or plain or held)
        if members:
            yield Merge(
                patch.commit, members, stands(index, patch.commit, members, listed), "the merge commit brought it in"
            )
    elif index.is_published(patch.commit) and not all(map(index.is_published, patches)):
        members = tuple(c for c in squashed_from(index, patch.commit) if c in patches and not index.is_published(c))
        if members:
            yield Merge(patch.commit, members, True, f"it is pull request #{pull_numbers(patch.subject)[-1]}, squashed")


def stands(index: Index, merge: str, members: Collection[str], listed: set[str]) -> bool:
    """Does the merge go into the plan, in place of its members? It does where those listed are not all of it."""
    if merge not in listed or not index.is_published(merge):
        return False
    if not any(index.diff(member).files for member in listed.intersection(members)):
        return True
    return is_topic_merge(index, merge) and not listed.issuperset(code_members(index, merge))
