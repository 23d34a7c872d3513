"""Sets of relations: the separations that they leave, and whether they are complete and consistent."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import combinations

from upfix.model import Relation, RelationType

DEPENDENT = (RelationType.BETTER_SOLUTION, RelationType.FIXING_OF_FIXING, RelationType.COLLABORATION)
"""The types in which a later patch builds on an earlier one. Only these may share a pair."""


def members(relation: Relation) -> tuple[str, ...]:
    return (relation.subject, *relation.objects) if relation.subject else relation.objects


def pairs(relation: Relation) -> Iterator[frozenset[str]]:
    if relation.type is RelationType.MIRROR:
        yield from map(frozenset, combinations(members(relation), 2))
    elif relation.subject:
        yield from (frozenset((relation.subject, commit)) for commit in relation.objects)


def separations(changes: list[str], relations: Iterable[Relation]) -> list[Relation]:
    """One for each independent line of work, where there are several. Its first patch, or its merge, stands for it."""
    line_of = {commit: commit for commit in changes}
    merges = []
    for relation in relations:
        if relation.type is RelationType.MERGE:
            merges.append(relation)
        elif joined := {line_of[commit] for commit in (relation.subject, *relation.objects) if commit in line_of}:
            first = min(joined, key=changes.index)
            line_of = {commit: first if line in joined else line for commit, line in line_of.items()}
    for merge in merges:
        lines = {line_of[commit] for commit in merge.objects if commit in line_of}
        if merge.subject and len(lines) == 1 and lines.issubset(merge.objects):
            line_of = {c: merge.subject if line in lines or c == merge.subject else line for c, line in line_of.items()}
        elif merge.subject and lines:
            line_of.pop(merge.subject, None)
    heads = dict.fromkeys(line_of.values())
    evidence = "no other line of work in this fix shares its code or refers to it"
    return [Relation(RelationType.SEPARATION, None, (head,), evidence) for head in heads if len(heads) > 1]


def faults(relations: Iterable[Relation], contributing: Collection[str]) -> list[str]:
    """The paper's validation, in words. `contributing` are the patches that must each take part in a relation."""
    found = []
    covered: set[str] = set()
    labels: defaultdict[frozenset[str], set[RelationType]] = defaultdict(set)
    for relation in relations:
        covered.update(members(relation))
        if (relation.subject is None) != (relation.type is RelationType.SEPARATION) or not relation.objects:
            found.append(f"a {relation.type} needs objects, and a subject unless it is a separation")
        elif relation.subject in relation.objects:
            found.append(f"{relation.subject} is in a {relation.type} with itself")
        for pair in pairs(relation):
            labels[pair].add(relation.type)
    for pair, types in labels.items():
        if len(types) > 1 and not types.issubset(DEPENDENT):
            found.append(f"{' and '.join(sorted(pair))} cannot be both {' and '.join(sorted(types))}")
    if len(contributing) > 1:
        found += [f"{commit} takes part in no relation" for commit in contributing if commit not in covered]
    return found
