"""Programs under search: a variant is the starting tree after some mutations."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from upfix.code.align import changes
from upfix.code.edits import Edit, apply_edits
from upfix.results import FileEdit

_REPEAT_DELAY = 1.0


class Mutation(NamedTuple):
    """One idea for a repair, as edits of one file."""

    cost: float
    """How unlikely it is, roughly as minus the logarithm of its chance."""
    kind: str
    path: str
    edits: tuple[Edit, ...]
    divisible: bool = False
    """Its edits may be of use one without another."""
    repeated: bool = False
    """It makes one change at several places."""
    place_cost: float = 0
    """The part of `cost` that is due to where it is, and not to what it does."""
    has_reason: bool = False
    """Something besides the tests speaks for it; see `luck.weighed`."""

    @property
    def turn(self) -> float:
        """Its place in the order of trying. A change at one place goes before a repeated one that is as likely."""
        return self.cost + _REPEAT_DELAY * self.repeated


@dataclass(frozen=True, slots=True)
class Variant:
    start: Mapping[str, bytes]
    """The files that may be edited, as they were."""
    changed: Mapping[str, bytes] = field(default_factory=dict)
    steps: tuple[Mutation, ...] = ()
    """The edits of each are placed in the file as the steps before it left it."""

    @property
    def cost(self) -> float:
        return sum(step.cost for step in self.steps)

    @property
    def turn(self) -> float:
        return sum(step.turn for step in self.steps)

    @property
    def key(self) -> int:
        """Equal for equal programs, however they were reached."""
        return hash(frozenset(self.changed.items()))

    @property
    def edits(self) -> tuple[FileEdit, ...]:
        return tuple(FileEdit(path, self.start[path], after) for path, after in sorted(self.changed.items()))

    @property
    def kinds(self) -> tuple[str, ...]:
        """Of the steps that were not taken back. A step back has the negative of the cost that it saves."""
        costs: defaultdict[str, float] = defaultdict(float)
        for step in self.steps:
            costs[step.kind] += step.cost
        return tuple(kind for kind, cost in costs.items() if cost > 1e-6)

    def source(self, path: str) -> bytes:
        return self.changed.get(path, self.start[path])

    def mutated(self, mutation: Mutation) -> "Variant":
        changed = {**self.changed, mutation.path: apply_edits(self.source(mutation.path), mutation.edits)}
        if changed[mutation.path] == self.start[mutation.path]:
            del changed[mutation.path]
        return Variant(self.start, changed, (*self.steps, mutation))


def rebased(mutation: Mutation, over: Iterable[Mutation]) -> Mutation | None:
    """`mutation`, placed in the file as the steps `over` leave it; None where they touch the same text."""
    edits = mutation.edits
    for step in over:
        if step.path == mutation.path:
            if any(_collide(edit, other) for edit in edits for other in step.edits):
                return None
            shifts = [sum(_growth(other) for other in step.edits if other.end <= edit.start) for edit in edits]
            edits = tuple(Edit(e.start + by, e.end + by, e.text) for e, by in zip(edits, shifts, strict=True))
    return mutation._replace(edits=edits)


def inverse(source: bytes, edits: Sequence[Edit]) -> tuple[Edit, ...]:
    """For each of `edits` to `source`, in order of place, the edit that takes it back."""
    undoing, shift = [], 0
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        undoing.append(Edit(edit.start + shift, edit.start + shift + len(edit.text), source[edit.start : edit.end]))
        shift += _growth(edit)
    return tuple(undoing)


def line_edits(before: bytes, after: bytes, offset: int = 0) -> tuple[Edit, ...]:
    """The edits, of whole lines, that turn `before` into `after` where it stands at `offset` in a file."""
    old, new = before.splitlines(keepends=True), after.splitlines(keepends=True)
    starts = [offset]
    for line in old:
        starts.append(starts[-1] + len(line))
    return tuple(
        Edit(starts[c.a_start], starts[c.a_end], b"".join(new[c.b_start : c.b_end])) for c in changes(old, new)
    )


def _growth(edit: Edit) -> int:
    return len(edit.text) - (edit.end - edit.start)


def _collide(a: Edit, b: Edit) -> bool:
    return a.start == b.start or (a.start < b.end and b.start < a.end)
