"""Upstream's definitions of a name: where they are, what their file is without them, and which commit added them."""

import posixpath
import re
from bisect import bisect_left
from dataclasses import dataclass, replace

from upfix.code.languages import language_of
from upfix.code.paths import is_ancillary
from upfix.history import blob_id
from upfix.port.definitions import Definition, Kind, definitions_of, shown
from upfix.port.draft import Draft
from upfix.port.uses import Use, is_hidden
from upfix.scan.judge import judged_files
from upfix.scan.source import Source, source_of

_MOST_FILES_READ = 40
_EMPTY_CONDITIONAL = re.compile(rb"\s*#\s*if.*(\n\s*#\s*el.*)*\n\s*#\s*endif.*")


@dataclass(frozen=True, slots=True)
class Piece:
    """The definitions of a name in one upstream file."""

    path: str
    source: Source
    definitions: list[Definition]
    new: bool = False
    """The patch itself adds it."""

    def rest_of_file(self) -> Source:
        """Less the definitions, and less a conditional that holds nothing else."""
        lines = self.source.source.split(b"\n")
        spans = (found.lines(self.source) for found in self.definitions)
        dropped = {number for first, last in spans for number in range(first - 1, last)}
        around = range(max(min(dropped) - 1, 0), min(max(dropped) + 2, len(lines)))
        if _EMPTY_CONDITIONAL.fullmatch(b"\n".join(lines[number] for number in around if number not in dropped)):
            dropped.update(around)
        kept: list[bytes] = []
        for number, line in enumerate(lines):
            doubles_blank = number - 1 in dropped and number < len(lines) - 1 and kept and not (kept[-1] + line).strip()
            if number not in dropped and not doubles_blank:
                kept.append(line)
        return source_of(b"\n".join(kept), self.source.language)


def files_with(draft: Draft, names: set[bytes]) -> list[str]:
    """Upstream's, from just before the patch."""
    if not (names and draft.patch.parents):
        return []
    found = draft.judge.archive.search(draft.patch.upstream, draft.patch.parents[0], sorted(names))
    return [path for path in found or () if not is_ancillary(path)]


def pieces_for(draft: Draft, use: Use, paths: list[str]) -> list[Piece]:
    """What a use can mean: in its own file, or else in those of `paths` that it can see, or else in the patch."""
    name, change, language = use.name, draft.origins.get(use.path), language_of(use.path)
    home = change.old_path if change else draft.judge.copy.upstream_path(use.path)
    if change and (piece := _piece(use, home, draft.sides(change)[0])):
        return [piece]
    imported = any(found.kind is Kind.IMPORT for found in definitions_of(name, draft.source(use.path)))
    anywhere = use.member or imported or language.preprocessed or not language.grammar

    def in_sight(path: str) -> bool:
        beside = posixpath.dirname(path) == posixpath.dirname(home)
        return (anywhere or beside) and language_of(path).comments == language.comments

    archive, patch = draft.judge.archive, draft.patch
    earlier = {path: archive.file_at(patch.upstream, patch.parents[0], path) for path in filter(in_sight, paths)}
    patched = {c.path: archive.content(c.new_blob) for c in judged_files(patch) if c.new_blob and in_sight(c.path)}
    patched.pop(home, None)
    return _pieces_in(earlier, use, home) or [replace(piece, new=True) for piece in _pieces_in(patched, use, home)]


def lack_of(draft: Draft, name: bytes, piece: Piece) -> str:
    """The reason for a refusal, with the commit that would mend it."""
    reason = f"it uses the {piece.definitions[0].kind} {shown(name)} of {piece.path}, which this tree lacks"
    if piece.new:
        return f"{reason}; the patch adds it where it cannot be ported"
    archive, patch = draft.judge.archive, draft.patch
    if (history := archive.histories(patch.upstream, {piece.path: [patch.commit]}).get(piece.path)) is None:
        return reason
    versions = history.line_to(blob_id(piece.source.source))
    word = re.compile(rb"\b%b\b" % re.escape(name))
    first = bisect_left(versions, True, key=lambda version: bool(word.search(archive.content(version.blob) or b"")))
    if first == len(versions):
        return reason
    return f"{reason}; upstream added it in {versions[first].commit[:12]} ({versions[first].subject})"


def _pieces_in(files: dict[str, bytes | None], use: Use, home: str) -> list[Piece]:
    word = re.escape(use.name)
    defining = re.compile(rb"(define|class|def|func|struct)\s+%b\b|^\w.*\b%b\b" % (word, word), re.MULTILINE)
    spelled = re.compile(rb"\b%b\s*\(|define\s+%b\b" % (word, word) if use.arguments is not None else word)
    contents = {path: content for path, content in files.items() if content and spelled.search(content)}

    def unlikeliness(path: str) -> tuple[bool, bool]:
        beside = posixpath.dirname(path) == posixpath.dirname(home)
        return not (defining.search(contents[path]) or (use.member and beside)), not beside

    likeliest = sorted(contents, key=unlikeliness)[:_MOST_FILES_READ]
    pieces = (_piece(use, path, source_of(contents[path], language_of(path))) for path in likeliest)
    return [piece for piece in pieces if piece and not is_hidden(use.name, piece.path, piece.source)]


def _piece(use: Use, path: str, source: Source) -> Piece | None:
    found = use.definitions_in(source)
    return Piece(path, source, found) if found else None
