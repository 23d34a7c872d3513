"""What a search for a repair found, as frozen data."""

from dataclasses import dataclass
from enum import StrEnum

from upfix.results import FileEdit
from upfix.sandbox import Confinement


class RepairStatus(StrEnum):
    PLAUSIBLE = "plausible"
    """A patch passes the checks. That does not make it correct."""
    NOT_FOUND = "not_found"
    NOTHING_FAILS = "nothing_fails"
    UNTESTED = "untested"


@dataclass(frozen=True, slots=True)
class Candidate:
    edits: tuple[FileEdit, ...]
    kinds: tuple[str, ...]
    """Of its mutations, or where they came from."""
    evidence: tuple[str, ...] = ()
    """The checks that it passed, and how it changes what worked before."""


@dataclass(frozen=True, slots=True)
class Repair:
    status: RepairStatus
    candidates: tuple[Candidate, ...] = ()
    """Up to three that pass; or, untested, up to ten. The likeliest comes first."""
    checks: tuple[str, ...] = ()
    """What the first passed."""
    notes: tuple[str, ...] = ()
    suspects: tuple[str, ...] = ()
    """The likeliest lines, each as `path:line`."""
    method: str = ""
    variants: int = 0
    variants_to_first: int | None = None
    seconds: float = 0
    written: bool = False
    sandbox: Confinement | None = None
    """What confined the builds and tests. None where there were none."""

    @property
    def edits(self) -> tuple[FileEdit, ...]:
        """Those of the likeliest patch that passes, if there is one."""
        return self.candidates[0].edits if self.status is RepairStatus.PLAUSIBLE else ()

    @property
    def clean(self) -> bool:
        """Does the tree, as it now is, pass its tests?"""
        return self.written or self.status is RepairStatus.NOTHING_FAILS
