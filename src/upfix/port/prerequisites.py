"""Brings in what the ported code uses and the tree lacks, or names the upstream commit that would."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from upfix.code.headers import standard_header
from upfix.code.languages import PLAIN, language_of
from upfix.port.brackets import argument_counts
from upfix.port.definitions import Kind, definitions_of, shown
from upfix.port.draft import Draft, RefusedError
from upfix.port.movable import lacking_locals, movable
from upfix.port.pieces import Piece, files_with, lack_of, pieces_for
from upfix.port.providers import import_for
from upfix.port.renames import Renames, learn
from upfix.port.uses import Use, answers, holders, is_hidden, novel_uses, tree_has
from upfix.results import Rung
from upfix.scan.place import Comparison
from upfix.scan.signature import unchanged
from upfix.scan.source import Source

_MOST_PIECES = 6
_DEPENDENCY = re.compile(r"(^|/)(vendor|node_modules)/")


class RenamedError(Exception):
    """The tree has a name that seemed lacking under another spelling, so the port is to be made again."""

    def __init__(self, renames: Renames) -> None:
        self.renames = renames


def supply(draft: Draft) -> None:
    """Raises `RefusedError` where something is lacking that cannot be brought in."""
    for path in [path for path in draft.origins if draft.contents[path]]:
        for name, piece in lacking_locals(draft, path):
            if draft.carry_over(piece.rest_of_file(), piece.source, path):
                draft.notes.append(f"brought the variable {shown(name)} into {path}")
                draft.reach(Rung.PREREQUISITES)
    settled: set[Use] = set()
    brought = 0
    while uses := [use for use in _novel_uses(draft) if use not in settled]:
        settled.update(uses)
        for use in uses:
            in_sight = language_of(use.path).preprocessed and _is_ported(draft, use)
            if not in_sight and not definitions_of(use.name, draft.source(use.path)):
                import_for(draft, use)
        doubtful = [use for use in uses if not _is_provided(draft, use)]
        paths = files_with(draft, {use.name for use in doubtful})
        for use in doubtful:
            if not _is_ported(draft, use) and (pieces := _lacking(draft, use, pieces_for(draft, use, paths))):
                if (brought := brought + 1) > _MOST_PIECES:
                    raise RefusedError(lack_of(draft, use.name, pieces[0]))
                _bring(draft, use, pieces)


def _novel_uses(draft: Draft) -> Iterator[Use]:
    for path, content in draft.contents.items():
        if content and language_of(path) is not PLAIN and language_of(path).name != "Settings":
            yield from novel_uses(path, draft.original(path), draft.source(path))


def _is_ported(draft: Draft, use: Use) -> bool:
    """Does the port define the name, or the file itself?"""
    language = language_of(use.path)
    shared = use.member or language.preprocessed or language.name in ("Go", "Java") or not language.grammar
    sources = (draft.source(path) for path in draft.contents if shared or path == use.path)
    return any(_defines(use, source) for source in sources)


def _defines(use: Use, source: Source) -> bool:
    return bool(use.definitions_in(source)) and (not use.fellows or answers(use, source))


def _is_provided(draft: Draft, use: Use) -> bool:
    """Can that be told without asking upstream's clone?"""
    if _is_ported(draft, use):
        return True
    change = draft.origins.get(use.path)
    imported = bool(definitions_of(use.name, draft.source(use.path)))
    if change and not imported and use.definitions_in(before := draft.sides(change)[0]):
        if use.member:
            return any(_defines(use, source) for _, source in holders(draft, use.name, use.path))
        if _is_private(use.name, before):
            return False
    if imported and any(use.definitions_in(draft.source(path)) for path in draft.contents):
        return True
    return bool(language_of(use.path).preprocessed and not use.member and standard_header(use.name)) or tree_has(
        draft, use
    )


def _is_private(name: bytes, source: Source) -> bool:
    """Another file's like name would not serve in place of this one."""
    if source.language.preprocessed:
        return any(b"static" in source.texts[found.start : found.name_at] for found in definitions_of(name, source))
    return source.language.name != "Go"


def _lacking(draft: Draft, use: Use, pieces: list[Piece]) -> list[Piece]:
    """Of upstream's definitions, those that the tree should have and has not."""
    if pieces and all(_is_fetched_elsewhere(draft, piece.path) for piece in pieces):
        draft.notes.append(f"uses {shown(use.name)}, which must be in your version of {pieces[0].path}")
        return []
    if pieces and use.fellows and tree_has(draft, replace(use, fellows=frozenset())):
        return [piece for piece in pieces if answers(use, piece.source)]
    if not pieces or use.arguments is None or _is_private(use.name, pieces[0].source):
        return pieces
    for path, source in holders(draft, use.name, use.path):
        functions = [found for found in definitions_of(use.name, source) if found.kind is not Kind.VARIABLE]
        if functions and not is_hidden(use.name, path, source):
            counts = argument_counts(use.name, source)
            if counts and not any(counts & argument_counts(use.name, piece.source) for piece in pieces):
                raise RefusedError(f"{shown(use.name)} takes other arguments in this tree's {path}")
            return []
    return pieces


def _is_fetched_elsewhere(draft: Draft, upstream_path: str) -> bool:
    """Is this a dependency that upstream keeps a copy of, and the tree leaves to its package manager?"""
    if not (folder := _DEPENDENCY.search(upstream_path)):
        return False
    own = draft.judge.copy.expected(upstream_path[: folder.end()] + "_")
    return not (own and draft.judge.tree.has_folder(posixpath.dirname(own)))


def _bring(draft: Draft, use: Use, pieces: list[Piece]) -> None:
    name = use.name
    targets = [(piece, _counterpart(draft, piece.path)) for piece in pieces]
    for piece, target in targets:
        if target and not piece.new and (renames := _renamed(draft, name, piece.source, draft.original(target))):
            raise RenamedError(renames)
    for _, target in targets:
        if target and use.definitions_in(draft.original(target)):
            raise RefusedError(f"it uses {shown(name)}, which this tree's {target} has in another form than upstream's")
    if not (whole := movable(draft, name, pieces)):
        raise RefusedError(lack_of(draft, name, pieces[0]))
    for piece in whole:
        target = _counterpart(draft, piece.path)
        if not (target and draft.carry_over(piece.rest_of_file(), piece.source, target)):
            raise RefusedError(lack_of(draft, name, pieces[0]))
        kind = piece.definitions[0].kind
        draft.notes.append(f"brought the {kind} {shown(name)} into {target}, from upstream's {piece.path}")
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
