"""Brings in what the ported code uses and the tree lacks, or names the upstream commit that would."""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

from upfix.code.languages import language_of
from upfix.code.paths import is_ancillary
from upfix.code.tokens import is_name
from upfix.history import blob_id
from upfix.port.definitions import Definition, Kind, definitions_of, is_local, is_member
from upfix.port.draft import Draft, RefusedError
from upfix.port.imports import import_line, standard_header, with_import, without_import
from upfix.port.names import added_names, includes, tree_has
from upfix.port.renames import Renames, learn, learn_module_paths
from upfix.results import Rung
from upfix.scan.place import Comparison
from upfix.scan.signature import unchanged
from upfix.scan.source import Source, source_of

_MOST_PIECES = 6
_LONGEST_PIECE = 600
"""Tokens. More is a feature, which its own commit should bring."""
_MOST_FILES_READ = 40
_SELF_CONTAINED = (Kind.MACRO, Kind.FUNCTION, Kind.CONSTANT)
"""A field or variable is no use without the code that keeps its value right."""


class RenamedError(Exception):
    """The tree has a name that seemed lacking under another spelling, so the port is to be made again."""

    def __init__(self, renames: Renames) -> None:
        self.renames = renames


@dataclass(frozen=True, slots=True)
class _Origin:
    """An upstream file, from just before the patch, that defines a name."""

    path: str
    source: Source
    definitions: list[Definition]


def supply(draft: Draft) -> None:
    """Raises `RefusedError` where something is lacking that cannot be brought in."""
    settled: set[tuple[str, bytes]] = set()
    pieces = 0
    while wanted := [use for use in _novel_names(draft) if use[:2] not in settled]:
        settled.update(use[:2] for use in wanted)
        lacking = [(path, name, member) for path, name, member in wanted if not _provided(draft, path, name, member)]
        holders = _upstream_files(draft, sorted({name for _, name, _ in lacking}))
        for path, name, member in lacking:
            if origins := _origins(draft, path, name, member, holders):
                if (pieces := pieces + 1) > _MOST_PIECES:
                    raise RefusedError(_needs(draft, name, origins[0]))
                _bring(draft, name, origins)


def _novel_names(draft: Draft) -> Iterator[tuple[str, bytes, bool]]:
    """Each name that a file did not have before, and whether it only ever follows a dot or an arrow."""
    for path, content in draft.contents.items():
        if content and language_of(path).grammar:
            old, new = draft.original(path), draft.source(path)
            members: dict[bytes, bool] = {}
            for index in added_names(old, new):
                if (name := new.texts[index]) not in old.vocabulary:
                    members[name] = members.get(name, True) and is_member(new, index)
            yield from ((path, name, member) for name, member in members.items())


def _provided(draft: Draft, path: str, name: bytes, member: bool) -> bool:
    shared = member or language_of(path).preprocessed
    for other, content in draft.contents.items():
        if content and (shared or other == path) and (found := definitions_of(name, draft.source(other))):
            return found[0].kind is not Kind.IMPORT or tree_has(draft, name, path)
    if (change := draft.origins.get(path)) and not member:
        before, after = draft.sides(change)
        line = import_line(name, after)
        if (header := standard_header(name)) and after.language.preprocessed:
            # Upstream may get a limit through a header of its own that did not include it yet.
            line = b"" if includes(draft, path, header) else line or (b"#include <%b>" % header) * name.isupper()
        if line and not import_line(name, draft.source(path)):
            paths = learn_module_paths(before.vocabulary, draft.original(path).vocabulary, after.vocabulary)
            line = reduce(lambda text, old: text.replace(old[0], paths[old][0]), paths, line)
            draft.contents[path] = with_import(draft.source(path), line)
            draft.notes.append(f"added {line.strip().decode(errors='replace')} to {path}")
            draft.reach(Rung.PREREQUISITES)
        elif any(found.kind is not Kind.IMPORT for found in definitions_of(name, before)) and _is_private(name, before):
            return False
    return bool(standard_header(name)) or tree_has(draft, name, path)


def drop_unused_imports(draft: Draft) -> None:
    """Go refuses to build a file with one."""
    for path in [path for path, content in draft.contents.items() if content and language_of(path).name == "Go"]:
        for name in sorted(filter(is_name, draft.original(path).vocabulary - draft.source(path).vocabulary)):
            if line := import_line(name, draft.source(path)):
                draft.contents[path] = without_import(draft.source(path), line)


def _is_private(name: bytes, source: Source) -> bool:
    """Another file's like name would not serve in place of this one."""
    if source.language.preprocessed:
        return any(b"static" in source.texts[found.start : found.name_at] for found in definitions_of(name, source))
    return source.language.name != "Go"


def _upstream_files(draft: Draft, names: list[bytes]) -> list[str]:
    if not (names and draft.patch.parents):
        return []
    found = draft.judge.archive.search(draft.patch.upstream, draft.patch.parents[0], names)
    return [path for path in found or () if language_of(path).grammar and not is_ancillary(path)]


def _origins(draft: Draft, path: str, name: bytes, member: bool, holders: list[str]) -> list[_Origin]:
    """Upstream's definitions that the use of a name in `path` can mean."""
    change, language = draft.origins.get(path), language_of(path)
    upstream_path = change.old_path if change else draft.judge.copy.upstream_path(path)
    if change and (found := definitions_of(name, before := draft.sides(change)[0])):
        if found[0].kind is not Kind.IMPORT:
            return [_Origin(upstream_path, before, found)]
    elif change and name not in draft.sides(change)[0].vocabulary and _declared_by_use(name, draft.source(path)):
        return []
    imported = any(found.kind is Kind.IMPORT for found in definitions_of(name, draft.source(path)))
    folder = None if member or imported or language.preprocessed else posixpath.dirname(upstream_path)
    contents = {
        other: content
        for other in holders
        if folder in (None, posixpath.dirname(other)) and language_of(other).comments == language.comments
        if name in (content := draft.judge.archive.file_at(draft.patch.upstream, draft.patch.parents[0], other) or b"")
    }
    defining = re.compile(
        rb"(define|class|def|func|struct)\s+%b\b|^\w.*\b%b\b" % ((re.escape(name),) * 2), re.MULTILINE
    )
    origins = []
    for other in sorted(contents, key=lambda other: not defining.search(contents[other]))[:_MOST_FILES_READ]:
        source = source_of(contents[other], language_of(other))
        found = [definition for definition in definitions_of(name, source) if definition.kind is not Kind.IMPORT]
        if found and not (other.endswith((".c", ".cc", ".cpp")) and _is_private(name, source)):
            origins.append(_Origin(other, source, found))
    return origins


def _declared_by_use(name: bytes, source: Source) -> bool:
    function = source.function_at(source.texts.index(name))
    return function is not None and (
        is_local(name, source, function) or re.search(rb"\bgoto\s+%b\b" % re.escape(name), source.source) is not None
    )


def _bring(draft: Draft, name: bytes, origins: list[_Origin]) -> None:
    targets = [_counterpart(draft, origin.path) for origin in origins]
    for origin, target in zip(origins, targets, strict=True):
        if target and (renames := _renamed(draft, name, origin.source, draft.original(target))):
            raise RenamedError(renames)
    for origin, target in zip(origins, targets, strict=True):
        small = sum(found.end - found.start for found in origin.definitions) <= _LONGEST_PIECE
        movable = all(found.kind in _SELF_CONTAINED for found in origin.definitions)
        if not (
            target
            and small
            and movable
            and len(origins) <= 2
            and draft.carry_over(_without(origin), origin.source, target)
        ):
            raise RefusedError(_needs(draft, name, origin))
        kind = origin.definitions[0].kind
        draft.notes.append(
            f"brought the {kind} {name.decode(errors='replace')} into {target}, from upstream's {origin.path}"
        )
    draft.reach(Rung.PREREQUISITES)


def _counterpart(draft: Draft, upstream_path: str) -> str | None:
    edited = (path for path, change in draft.origins.items() if change.old_path == upstream_path)
    paths = (*edited, draft.judge.copy.files.get(upstream_path), draft.judge.copy.expected(upstream_path))
    return next((path for path in paths if path and draft.read(path)), None)


def _renamed(draft: Draft, name: bytes, theirs: Source, own: Source) -> Renames:
    """What the tree's version of the defining file has in the name's place."""
    alignment = Comparison(unchanged(theirs), own).whole_file()
    renames = learn(theirs.texts, own.texts, alignment, {name})
    return {old: new for old, new in renames.items() if old == (name,) and old not in draft.renames}


def _without(origin: _Origin) -> bytes:
    """Upstream's file less the definitions, and less a conditional that holds nothing else."""
    lines = origin.source.source.split(b"\n")
    spans = sorted(found.lines(origin.source) for found in origin.definitions)
    dropped = {number for first, last in spans for number in range(first - 1, last)}
    first, last = min(dropped) - 1, max(dropped) + 1
    between = [line for number, line in enumerate(lines[max(first, 0) : last + 1], first) if number not in dropped]
    if re.fullmatch(rb"\s*#\s*if.*(\n\s*#\s*el.*)*\n\s*#\s*endif.*", b"\n".join(between)):
        dropped.update(range(first, last + 1))
    dropped.update(
        n + 1
        for n in list(dropped)
        if n + 1 < len(lines) - 1 and not lines[n + 1].strip() and _after_blank(lines, dropped, n)
    )
    return b"\n".join(line for number, line in enumerate(lines) if number not in dropped)


def _after_blank(lines: list[bytes], dropped: set[int], number: int) -> bool:
    while number in dropped:
        number -= 1
    return number >= 0 and not lines[number].strip()


def _needs(draft: Draft, name: bytes, origin: _Origin) -> str:
    thing = f"{origin.definitions[0].kind} {name.decode(errors='replace')}"
    reason = f"it uses the {thing} of {origin.path}, which this tree lacks"
    archive, patch = draft.judge.archive, draft.patch
    if (history := archive.histories(patch.upstream, {origin.path: [patch.commit]}).get(origin.path)) is None:
        return reason
    line = history.line_to(blob_id(origin.source.source))
    word = re.compile(rb"\b%b\b" % re.escape(name))
    first = bisect_left(line, True, key=lambda version: bool(word.search(archive.content(version.blob) or b"")))
    return (
        f"{reason}; upstream added it in {line[first].commit[:12]} ({line[first].subject})"
        if first < len(line)
        else reason
    )
