"""One patch's port while it is being made."""

from dataclasses import dataclass, field
from functools import partial

from upfix.code.languages import language_of
from upfix.code.layout import indented_alike
from upfix.code.merge import merge_lines
from upfix.model import FileChange, Patch
from upfix.port.renames import Renames
from upfix.port.token_merge import TokenMerge
from upfix.results import FileEdit, PortedPatch, Rung
from upfix.scan.judge import Judge, Judged
from upfix.scan.signature import Signature, sign
from upfix.scan.source import Source, source_of


@dataclass(frozen=True, slots=True)
class Stuck:
    judged: Judged
    reason: str


class RefusedError(Exception):
    """Why a patch cannot be ported."""

    def __init__(self, reason: str, stuck: tuple[Stuck, ...] = ()) -> None:
        super().__init__(reason)
        self.stuck = stuck


@dataclass
class Draft:
    judge: Judge
    """Of the tree before this patch."""
    patch: Patch
    renames: Renames
    """Those that the tree's other files have shown."""
    contents: dict[str, bytes | None] = field(default_factory=dict)
    origins: dict[str, FileChange] = field(default_factory=dict)
    """The patch's file that each edited one was ported from."""
    notes: list[str] = field(default_factory=list)
    stuck: list[Stuck] = field(default_factory=list)
    rung: Rung = Rung.LINES

    def read(self, path: str) -> bytes | None:
        return self.contents[path] if path in self.contents else self.judge.tree.read(path)

    def source(self, path: str) -> Source:
        return source_of(self.read(path) or b"", language_of(path))

    def original(self, path: str) -> Source:
        return source_of(self.judge.tree.read(path) or b"", language_of(path))

    def sides(self, change: FileChange) -> tuple[Source, Source]:
        """Upstream's file before and after the patch."""
        contents = [self.judge.archive.content(blob) if blob else b"" for blob in (change.old_blob, change.new_blob)]
        if contents[0] is None or contents[1] is None:
            raise RefusedError(f"upstream's {change.path} is not in the store")
        return source_of(contents[0], language_of(change.path)), source_of(contents[1], language_of(change.path))

    def reach(self, rung: Rung) -> None:
        self.rung = max(self.rung, rung, key=list(Rung).index)

    def token_merge(self, signature: Signature, before: Source, after: Source, path: str) -> TokenMerge:
        own = source_of(self.read(path) or b"", before.language)
        return TokenMerge(signature, before, after, own, self.renames, partial(self._was_upstreams, path))

    def _was_upstreams(self, path: str, statements: set[bytes]) -> bool:
        """Did upstream have each of some statements of the tree's, at some time before the patch?"""
        changes = (c for c in self.patch.files if c.path in self.judge.histories and self.judge.path_of(c) == path)
        if (change := next(changes, None)) is None:
            return False
        return self.judge.histories[change.path].once_had(change.old_blob, statements)

    def carry_over(self, before: Source, after: Source, path: str) -> bool:
        """Make a change of upfix's own devising, whole or not at all."""
        merged = self.merge_lines(before, after, path) or self._merge_tokens(before, after, path)
        if merged is None or merged == self.read(path):
            return False
        self.contents[path] = merged
        return True

    def merge_lines(self, before: Source, after: Source, path: str) -> bytes | None:
        """Where the tree indents in another way, a merge of tokens that gives the same text lays it out."""
        own = self.read(path) or b""
        merged = merge_lines(before.source, after.source, own)
        if merged is None or indented_alike(own, before.source):
            return merged
        restyled = self._merge_tokens(before, after, path)
        return restyled if restyled and restyled.split() == merged.split() else merged

    def _merge_tokens(self, before: Source, after: Source, path: str) -> bytes | None:
        signature = sign(before.source, after.source, after.language)
        result = self.token_merge(signature, before, after, path).merge(signature.hunks)
        return None if result.stuck else result.content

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
