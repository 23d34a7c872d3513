"""Relations among a fix's patches, by the paper's hierarchy: merge and mirror, then dependence, then separation."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import combinations, permutations

from upfix.model import Patch, Relation, RelationType, Role
from upfix.relate.dependence import Tie, classify, tie, undoes
from upfix.relate.index import Index
from upfix.relate.merges import Merge, find_merges
from upfix.relate.mirrors import evidence_of, find_groups, squashed_parts
from upfix.relate.relations import separations

_MOST_COMPARED = 60
"""Of a larger fix, the dependent relations of each patch are sought among this many before it."""


@dataclass
class Inference:
    merges: list[Merge]
    copies: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For the one patch that stands for each distinct change, every commit that makes that change, itself first."""
    squashes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """For a commit that makes several of those changes at once, which."""
    undone: dict[str, str] = field(default_factory=dict)
    """The commit that reverts each reverted one."""
    order: list[str] = field(default_factory=list)
    """The keys of `copies`, as upstream applied them."""
    relations: list[Relation] = field(default_factory=list)

    def merges_of(self, commit: str) -> tuple[str, ...]:
        return tuple(merge.commit for merge in self.merges if commit in merge.members)


def infer(index: Index, patches: Mapping[str, Patch], listed: set[str]) -> Inference:
    """`listed` are the patches that are known to belong to the fix; the others were found by their ties to these."""
    found = Inference(find_merges(index, patches, listed))
    found.relations += [merge.relation for merge in found.merges]
    _find_reverts(index, patches, found)
    _find_mirrors(index, patches, listed, found)
    found.order = _upstream_order(index, found.copies)
    _find_dependence(index, found)
    found.relations += separations(found.order, found.relations)
    return found


def _find_reverts(index: Index, patches: Mapping[str, Patch], found: Inference) -> None:
    code = sorted(
        (c for c in patches if index.is_published(c) and index.diff(c).files), key=index.graph.rank.__getitem__
    )
    for earlier, later in combinations(code, 2):
        # Undoing a revert applies the fix again.
        if earlier in found.undone or earlier in found.undone.values() or len(patches[later].parents) > 1:
            continue
        if undoes(index, earlier, later, found.merges_of(earlier)) and index.precedes(earlier, later):
            found.undone[earlier] = later


def _find_mirrors(index: Index, patches: Mapping[str, Patch], listed: set[str], found: Inference) -> None:
    aside = {merge.commit for merge in found.merges if not merge.stands}
    for merge in found.merges:
        # A squashed pull request's commits, and those found in a listed merge, say nothing that the merge does not.
        hidden = (c for c in merge.members if c not in listed or not index.is_published(c))
        aside.update(hidden if merge.stands else ())
    commits = [commit for commit in patches if commit not in aside]
    wanted = listed | {commit for commit in commits if patches[commit].role is Role.REQUIRED}
    published = [commit for commit in commits if index.is_published(commit)]
    squashes = {c: parts for c in commits if (parts := squashed_parts(index, c, published))}
    squashes = {whole: parts for whole, parts in squashes.items() if squashes.keys().isdisjoint(parts)}

    def preference(commit: str) -> tuple[int, ...]:
        doubts = not index.is_published(commit), commit in found.undone, commit not in listed
        return (
            *doubts,
            patches[commit].source != "advisory",
            not index.graph.on_default_branch(commit),
            patches[commit].committed,
        )

    first_of: dict[str, str] = {}
    for group in find_groups(index, [commit for commit in commits if commit not in squashes], wanted):
        first, *others = sorted(group, key=preference)
        found.copies[first] = (first, *others)
        first_of |= dict.fromkeys(group, first)
        for other in others:
            evidence = evidence_of(index, first, other, listed={first, other} <= wanted)
            found.relations.append(Relation(RelationType.MIRROR, first, (other,), evidence))
    for whole, parts in squashes.items():
        found.squashes[whole] = tuple(dict.fromkeys(first_of[part] for part in parts))
        evidence = f"it makes the changes of {len(parts)} patches at once"
        found.relations += [Relation(RelationType.MIRROR, part, (whole,), evidence) for part in found.squashes[whole]]
    _find_rebased_squashes(index, patches, found)


def _find_rebased_squashes(index: Index, patches: Mapping[str, Patch], found: Inference) -> None:
    """Unmerged commits that one published commit makes at once, though it names no pull request."""
    unmerged = [c for c in found.copies if not index.is_published(c) and patches[c].role is not Role.ANCILLARY]
    for whole in [commit for commit in found.copies if index.is_published(commit)] if len(unmerged) > 1 else ():
        if parts := squashed_parts(index, whole, unmerged):
            found.merges.append(Merge(whole, parts, True, "it makes their changes at once, as a squashed merge does"))
            found.relations.append(found.merges[-1].relation)


def _upstream_order(index: Index, copies: Mapping[str, tuple[str, ...]]) -> list[str]:
    """Ancestors first, on whichever branch two changes meet; otherwise the older first."""
    waiting = sorted(copies, key=lambda change: min(index.commit(c).committed for c in copies[change]))
    before: dict[str, set[str]] = {change: set() for change in waiting}
    for one, other in permutations(waiting, 2):
        if (pair := _meeting(index, copies[one], copies[other])) and index.precedes(*pair):
            before[other].add(one)
    order: list[str] = []
    while waiting:
        order.append(next((change for change in waiting if before[change].isdisjoint(waiting)), waiting[0]))
        waiting.remove(order[-1])
    return order


def _meeting(index: Index, ones: tuple[str, ...], others: tuple[str, ...]) -> tuple[str, str] | None:
    """A copy of each of two changes, on one line of history."""
    return next(((one, other) for one in ones for other in others if index.in_line(one, other)), None)


def _find_dependence(index: Index, found: Inference) -> None:
    """Each change is related to the one that it is most closely tied to, and to all else that it cannot do without."""
    code = [change for change in found.order if index.diff(change).files]
    builds_on: dict[str, set[str]] = {change: set() for change in code}
    for place, later in enumerate(code):
        ties: list[tuple[Tie, str, list[RelationType], str]] = []
        for earlier in reversed(code[max(place - _MOST_COMPARED, 0) : place]):
            if later in found.merges_of(earlier):
                continue
            pair = _meeting(index, found.copies[earlier], found.copies[later]) or (earlier, later)
            link = tie(index, *pair, found.copies[earlier] + found.merges_of(earlier))
            kinds, why = classify(index, *pair, link)
            if kinds:
                ties.append((link, earlier, kinds, why))
        for link, earlier, kinds, why in sorted(ties, key=lambda row: -row[0].strength):
            if builds_on[later]:
                if earlier in builds_on[later] or not link.code.names:
                    continue
                kinds, why = [RelationType.COLLABORATION], ""
            builds_on[later] |= {earlier, *builds_on[earlier]}
            evidence = "the later patch " + "; ".join(filter(None, [str(link), why]))
            found.relations += [Relation(kind, earlier, (later,), evidence) for kind in kinds]
