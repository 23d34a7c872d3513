"""The paper's last phase: do the relations cover the patches, and agree with each other?"""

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


def faults(relations: Iterable[Relation], contributing: Collection[str]) -> list[str]:
    """What is wrong, in words. `contributing` are the patches that must each take part in a relation."""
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
