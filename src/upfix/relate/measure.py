"""Precision, recall and F1 for each type of relation, matched as in the paper."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import mean

from upfix.model import Relation, RelationType
from upfix.relate.relations import members

_Instance = tuple[RelationType, str | None, frozenset[str]]


@dataclass(frozen=True, slots=True)
class Row:
    """In percent."""

    labelled: int
    precision: float
    recall: float
    f1: float


class Tally:
    def __init__(self) -> None:
        self._predicted: Counter[RelationType] = Counter()
        self._labelled: Counter[RelationType] = Counter()
        self._right: Counter[RelationType] = Counter()

    def add(self, predicted: Iterable[Relation], labelled: Iterable[Relation]) -> None:
        """The relations of one fix."""
        ours, theirs = _instances(predicted), _instances(labelled)
        for counts, instances in ((self._predicted, ours), (self._labelled, theirs), (self._right, ours & theirs)):
            counts.update(kind for kind, _, _ in instances)

    def table(self) -> dict[str, Row]:
        """A row for each type that has labels, and their mean as `macro`."""
        rows = {kind.value: self._row(kind) for kind in RelationType if self._labelled[kind]}
        if not rows:
            return {}
        means = (mean(getattr(row, figure) for row in rows.values()) for figure in ("precision", "recall", "f1"))
        return rows | {"macro": Row(self._labelled.total(), *means)}

    def _row(self, kind: RelationType) -> Row:
        right, predicted, labelled = 100 * self._right[kind], self._predicted[kind], self._labelled[kind]
        return Row(labelled, right / max(predicted, 1), right / labelled, 2 * right / (predicted + labelled))


def _instances(relations: Iterable[Relation]) -> set[_Instance]:
    """A mirror counts as the set of its patches, a separation by its patch, and the rest by subject and objects."""
    found: set[_Instance] = set()
    objects: defaultdict[tuple[RelationType, str | None], set[str]] = defaultdict(set)
    for relation in relations:
        if relation.type is RelationType.SEPARATION:
            found |= {(relation.type, None, frozenset([commit])) for commit in relation.objects}
        elif relation.type is RelationType.MIRROR:
            own = frozenset(members(relation))
            touching = {other for other in found if other[0] is RelationType.MIRROR and other[2] & own}
            found = found - touching | {(relation.type, None, own.union(*(other[2] for other in touching)))}
        else:
            objects[relation.type, relation.subject].update(relation.objects)
    return found | {(kind, subject, frozenset(commits)) for (kind, subject), commits in objects.items()}
