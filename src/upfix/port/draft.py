"""One patch's port while it is being made."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from upfix.code.languages import language_of
from upfix.code.renames import Phrase
from upfix.code.statements import Statement
from upfix.code.unit import Part, Unit, unit_of
from upfix.model import FileChange, Patch
from upfix.results import Chain, FileEdit, PortedPatch, Rung
from upfix.scan.judge import Judge, Judged


@dataclass(frozen=True, slots=True)
class Stuck:
    """A hunk that could not be placed."""

    judged: Judged
    reason: str


class RefusedError(Exception):
    """Why a patch cannot be ported."""

    def __init__(self, reason: str, stuck: tuple[Stuck, ...] = (), *, draft: "Draft | None" = None) -> None:
        super().__init__(reason)
        self.stuck = stuck
        self.chain: Chain | None = None
        """Prerequisites that would overcome it."""
        self.draft = draft
        """The port that a check refused."""


class LackingError(RefusedError):
    """The ported code needs `name` as upstream's file `path` declares it."""

    def __init__(self, reason: str, path: str, unit: Unit, name: bytes) -> None:
        super().__init__(reason)
        self.path, self.unit, self.name = path, unit, name


@dataclass
class Draft:
    judge: Judge
    """Of the tree before this patch."""
    patch: Patch
    later: Sequence[Patch]
    """The patches that follow it in its fix."""
    hunks: Sequence[Judged]
    """What a scan says of the patch in that tree."""
    renames: dict[Phrase, Phrase] = field(default_factory=dict)
    """Those that the tree's other files have shown."""
    contents: dict[str, bytes | None] = field(default_factory=dict)
    origins: dict[str, FileChange] = field(default_factory=dict)
    """The patch's file that each edited one was ported from."""
    notes: list[str] = field(default_factory=list)
    stuck: list[Stuck] = field(default_factory=list)
    rung: Rung = Rung.LINES
    prerequisites: tuple[PortedPatch, ...] = ()
    """Those that were ported for it. Its judge has the tree after them."""
    is_partial: bool = False
    """The user will port the other hunks, so a declaration that nothing uses yet comes along."""

    def read(self, path: str) -> bytes | None:
        return self.contents[path] if path in self.contents else self.judge.tree.read(path)

    def write(self, path: str, content: bytes | None, origin: FileChange) -> None:
        self.contents[path] = content
        self.origins[path] = origin

    def unit(self, path: str) -> Unit:
        origin = self.origins.get(path)
        theirs = origin and self.judge.upstream_unit(origin.path, origin.old_blob or origin.new_blob)
        return unit_of(self.read(path) or b"", theirs.language if theirs else language_of(path))

    def original(self, path: str) -> Unit:
        return unit_of(self.judge.tree.read(path) or b"", self.unit(path).language)

    def sides(self, change: FileChange) -> tuple[Unit, Unit]:
        """Upstream's file before and after the patch."""
        before, after = (
            self.judge.archive.content(blob) if blob else b"" for blob in (change.old_blob, change.new_blob)
        )
        if before is None or after is None:
            raise RefusedError(f"upstream's {change.path} is not in the store")
        return unit_of(before, language_of(change.path)), unit_of(after, language_of(change.path))

    def reach(self, rung: Rung) -> None:
        self.rung = max(self.rung, rung, key=list(Rung).index)

    def was_upstreams(self, change: FileChange, part: Part, statement: Statement) -> bool:
        """Did upstream have one of the tree's statements at some time before the patch?"""
        history = self.judge.histories.get(change.path)
        return history is not None and history.once_had(change.old_blob, part.body.fingerprint(statement, statement))

    @property
    def edits(self) -> tuple[FileEdit, ...]:
        edits = (
            FileEdit(path, self.judge.tree.read(path), after, path in self.origins and self.origins[path].executable)
            for path, after in self.contents.items()
        )
        return tuple(edit for edit in edits if edit.before != edit.after)

    @property
    def ported(self) -> PortedPatch:
        """For no fix yet."""
        return PortedPatch(self.patch, (), self.judge.root, self.rung, self.edits, tuple(dict.fromkeys(self.notes)))


def shown(name: bytes) -> str:
    return name.decode(errors="replace")
