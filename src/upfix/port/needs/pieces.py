"""Upstream's declarations of a name: where they are, what their file is without them, and which commit added them."""

import posixpath
import re
from dataclasses import dataclass, replace

from upfix.code.edits import Edit, apply_edits
from upfix.code.imports import modules_of
from upfix.code.languages import language_of
from upfix.code.paths import is_ancillary
from upfix.code.resolve import Declaration
from upfix.code.statements import Kind, Statement
from upfix.code.unit import Unit, unit_of
from upfix.port.chains.blame import Blame
from upfix.port.draft import Draft, LackingError, RefusedError, shown
from upfix.port.needs.uses import Need, is_private
from upfix.scan.judge import judged_files

_MOST_FILES_READ = 40


@dataclass(frozen=True, slots=True)
class Piece:
    """The declarations of a name in one upstream file."""

    path: str
    unit: Unit
    declarations: list[Declaration]
    new: bool = False
    """The patch itself adds it."""

    def rest_of_file(self) -> Unit:
        """Less the declarations. One may lie in another, as a constructor does in its class."""
        edits, done = [], 0
        for start, end in sorted(map(self._span, self.declarations)):
            edits.append(Edit(max(start, done), done := max(end, done), b""))
        return unit_of(apply_edits(self.unit.source, edits), self.unit.language)

    def _span(self, item: Declaration) -> tuple[int, int]:
        """With the comments above it, and with an `#if` that holds nothing else."""
        body, (first, last) = item.part.body, item.extent
        named = {other.statement for other in self.declarations}
        ends = (found for found in body.statements[last.index + 1 :] if found.words == (b"#", b"endif"))
        if first.arms and (closing := next(ends, None)):
            opening = first.arms[-1]
            while opening.continues:
                opening = opening.continues
            inside = body.statements[opening.index : closing.index + 1]
            if all(found in named or (found.kind is Kind.DIRECTIVE and _is_conditional(found)) for found in inside):
                first, last = opening, closing
        start, end = item.part.span(first, last)
        gap = body.gap(first.start)
        start -= len(gap) - len(gap.partition(b"\n")[0]) if first.start else 0
        line_end = self.unit.source.find(b"\n", end)
        return start, line_end if line_end >= 0 else len(self.unit.source)


def files_with(draft: Draft, names: set[bytes]) -> list[str]:
    """Upstream's, from just before the patch."""
    if not (names and draft.patch.parents):
        return []
    found = draft.judge.archive.search(draft.patch.upstream, draft.patch.parents[0], sorted(names))
    return [path for path in found or () if not is_ancillary(path)]


def pieces_for(draft: Draft, need: Need, paths: list[str]) -> list[Piece]:
    """What a use can mean: in its own file, or else in those of `paths` that it can see, or else in the patch."""
    change, language = draft.origins.get(need.path), language_of(need.path)
    home = change.old_path if change else draft.judge.copy.upstream_path(need.path)
    for is_new, side in enumerate(draft.sides(change) if change else ()):
        if piece := _piece(need, home, side):
            return [replace(piece, new=bool(is_new))]
    anywhere = need.use.owner or language.visibility == "tree" or modules_of(need.use.name, draft.unit(need.path))

    def in_sight(path: str) -> bool:
        beside = posixpath.dirname(path) == posixpath.dirname(home)
        return bool(anywhere or beside) and language_of(path).comments == language.comments

    archive, patch = draft.judge.archive, draft.patch
    earlier = {path: archive.file_at(patch.upstream, patch.parents[0], path) for path in filter(in_sight, paths)}
    patched = {c.path: archive.content(c.new_blob) for c in judged_files(patch) if c.new_blob and in_sight(c.path)}
    patched.pop(home, None)
    return _pieces_in(earlier, need, home) or [replace(piece, new=True) for piece in _pieces_in(patched, need, home)]


def lack_of(draft: Draft, piece: Piece) -> RefusedError:
    """The refusal, with the commit that would mend it."""
    item = piece.declarations[0]
    reason = f"it uses the {item.kind} {shown(item.name)} of {piece.path}, which this tree lacks"
    if piece.new:
        return RefusedError(f"{reason}; the patch adds it where it cannot be ported")
    for version, _ in Blame(draft.judge, draft.patch, piece.path, piece.unit).of_name(item.name):
        reason += f"; upstream added it in {version.commit[:12]} ({version.subject})"
    return LackingError(reason, piece.path, piece.unit, item.name)


def _pieces_in(files: dict[str, bytes | None], need: Need, home: str) -> list[Piece]:
    word = re.escape(need.use.name)
    defining = re.compile(rb"(define|class|def|func|struct)\s+%b\b|^\w.*\b%b\b" % (word, word), re.MULTILINE)
    spelled = re.compile(rb"\b%b\s*\(|define\s+%b\b" % (word, word) if need.counts_arguments else word)
    contents = {path: content for path, content in files.items() if content and spelled.search(content)}

    def unlikeliness(path: str) -> tuple[bool, bool]:
        beside = posixpath.dirname(path) == posixpath.dirname(home)
        return not (defining.search(contents[path]) or (need.use.owner and beside)), not beside

    likeliest = sorted(contents, key=unlikeliness)[:_MOST_FILES_READ]
    pieces = (_piece(need, path, unit_of(contents[path], language_of(path))) for path in likeliest)
    return [piece for piece in pieces if piece and not is_private(piece.path, piece.unit, need.use.name)]


def _piece(need: Need, path: str, unit: Unit) -> Piece | None:
    found = need.declarations_in(unit)
    return Piece(path, unit, found) if found else None


def _is_conditional(directive: Statement) -> bool:
    return b"".join(directive.words).startswith((b"#if", b"#el", b"#endif"))
