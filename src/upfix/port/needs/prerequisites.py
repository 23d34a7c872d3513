"""Brings in what the ported code uses and the tree lacks, or names the upstream commit that would."""

import posixpath
import re

from upfix.code.imports import modules_of
from upfix.code.languages import language_of
from upfix.code.match import counterpart, match_bodies
from upfix.code.renames import Phrase
from upfix.code.resolve import Declared, declarations
from upfix.code.unit import Unit
from upfix.port.draft import Draft, RefusedError, shown
from upfix.port.edited import edited_files
from upfix.port.hazards.names import unresolved_variables
from upfix.port.merging.functions import FileMerge
from upfix.port.needs.movable import movable, only_names_a_value, whole_enum
from upfix.port.needs.pieces import Piece, files_with, lack_of, pieces_for
from upfix.port.needs.providers import import_for
from upfix.port.needs.uses import Need, accepted_arguments, holders, is_private, needs, tree_has
from upfix.results import Rung

_MOST_PIECES = 6
"""A fix that needs more is built on a feature, which its own commits should bring."""
_DEPENDENCY = re.compile(r"(^|/)(vendor|node_modules)/")


class RenamedError(Exception):
    """The tree has a name that seemed lacking under another spelling, so the port is to be made again."""

    def __init__(self, renames: dict[Phrase, Phrase]) -> None:
        self.renames = renames


def supply(draft: Draft) -> None:
    """Raises `RefusedError` where something is lacking that cannot be brought in."""
    for file in edited_files(draft):
        lacking = {variable.name: variable for _, _, variable in unresolved_variables(file)}
        for name, variable in lacking.items():
            piece = Piece(draft.origins[file.path].path, file.after, [variable])
            if only_names_a_value(variable) and _carry_over(draft, piece, file.path):
                draft.notes.append(f"brought the variable {shown(name)} into {file.path}")
    settled: set[Need] = set()
    brought = 0
    while new := [need for need in _needs(draft) if need not in settled]:
        settled.update(new)
        for need in new:
            in_sight = language_of(need.path).preprocessed and _is_ported(draft, need)
            if not in_sight and not declarations(draft.unit(need.path), need.use.name):
                import_for(draft, need)
        doubtful = [need for need in new if not _is_provided(draft, need)]
        paths = files_with(draft, {need.use.name for need in doubtful})
        for need in doubtful:
            if not _is_ported(draft, need) and (pieces := _lacking(draft, need, pieces_for(draft, need, paths))):
                if (brought := brought + 1) > _MOST_PIECES:
                    raise lack_of(draft, pieces[0])
                _bring(draft, need, pieces)


def _needs(draft: Draft) -> list[Need]:
    files = (file for file in edited_files(draft) if file.merged.language.grammar)
    return list(dict.fromkeys(need for file in files for need in needs(file)))


def _is_ported(draft: Draft, need: Need) -> bool:
    """Does the port declare the name, or the file itself?"""
    shared = need.use.owner or language_of(need.path).visibility != "file"
    return any(_declares(need, draft.unit(path)) for path in draft.contents if shared or path == need.path)


def _declares(need: Need, unit: Unit) -> bool:
    return bool(need.declarations_in(unit)) and (not need.sibling_fields or need.is_met_by(unit))


def _is_provided(draft: Draft, need: Need) -> bool:
    """Can that be told without asking upstream's clone?"""
    use, change = need.use, draft.origins.get(need.path)
    if _is_ported(draft, need):
        return True
    imported = bool(modules_of(use.name, draft.unit(need.path)))
    if change and not imported and need.declarations_in(theirs := draft.sides(change)[1]):
        if use.owner:
            return any(_declares(need, unit) for _, unit in holders(draft, use.name, need.path))
        if _serves_its_file_alone(change.old_path, theirs, use.name):
            return False
    if imported and any(need.declarations_in(draft.unit(path)) for path in draft.contents):
        return True
    return bool(language_of(need.path).imports.standard_import(use.owner, use.name)) or tree_has(draft, need)


def _serves_its_file_alone(path: str, unit: Unit, name: bytes) -> bool:
    """Then another file's like name would not do in its place."""
    language = unit.language
    return (
        is_private(path, unit, name)
        if language.preprocessed
        else language.visibility == "file" or language.implicit_this
    )


def _lacking(draft: Draft, need: Need, pieces: list[Piece]) -> list[Piece]:
    """Of upstream's declarations, those that the tree should have and has not."""
    name = need.use.name
    if pieces and all(_is_fetched_elsewhere(draft, piece.path) for piece in pieces):
        draft.notes.append(f"uses {shown(name)}, which must be in your version of {pieces[0].path}")
        return []
    if pieces and need.sibling_fields and tree_has(draft, need._replace(sibling_fields=frozenset())):
        return [piece for piece in pieces if need.is_met_by(piece.unit)]
    if not pieces or not need.counts_arguments or _serves_its_file_alone(pieces[0].path, pieces[0].unit, name):
        return pieces
    for path, unit in holders(draft, name, need.path):
        if (accepted := accepted_arguments(unit, name)) and not is_private(path, unit, name):
            if not any(need.use.arguments in counts for counts in accepted):
                raise RefusedError(f"{shown(name)} takes other arguments in this tree's {path}")
            return []
    return pieces


def _is_fetched_elsewhere(draft: Draft, upstream_path: str) -> bool:
    """Is this a dependency that upstream keeps a copy of, and the tree leaves to its package manager?"""
    if not (folder := _DEPENDENCY.search(upstream_path)):
        return False
    own = draft.judge.copy.expected(upstream_path[: folder.end()] + "_")
    return not (own and draft.judge.tree.has_folder(posixpath.dirname(own)))


def _bring(draft: Draft, need: Need, pieces: list[Piece]) -> None:
    name = need.use.name
    targets = [(piece, target) for piece in pieces if (target := _counterpart(draft, piece.path))]
    for piece, target in targets:
        if not piece.new and (renames := _other_spelling(piece, draft.original(target))).keys() - draft.renames.keys():
            raise RenamedError(renames)
    for _, target in targets:
        if need.declarations_in(draft.original(target)):
            raise RefusedError(f"it uses {shown(name)}, which this tree's {target} has in another form than upstream's")
    if not (whole := movable(draft, pieces)):
        raise lack_of(draft, pieces[0])
    for piece in whole:
        path = _counterpart(draft, piece.path)
        if path and _carry_over(draft, piece, path):
            what = f"the {piece.declarations[0].kind} {shown(name)}"
        elif path and (enum := whole_enum(piece, draft.unit(path))) and _carry_over(draft, enum, path):
            what = f"the enum that has {shown(name)}"
        else:
            raise lack_of(draft, pieces[0])
        draft.notes.append(f"brought {what} into {path}, from upstream's {piece.path}")


def _carry_over(draft: Draft, piece: Piece, path: str) -> bool:
    """Add a piece to one of the tree's files, whole or not at all, and under the `#if`s that upstream has it under."""
    own = draft.unit(path)
    merged = FileMerge(piece.rest_of_file(), piece.unit, own, draft.renames, lambda *_: False).whole()
    if merged is None or merged == own.source:
        return False
    draft.contents[path] = merged
    draft.reach(Rung.PREREQUISITES)
    theirs = [item for item in piece.declarations if item.kind is Declared.MACRO]
    return not theirs or _arms(draft.unit(path), theirs[0].name) >= _arms(piece.unit, theirs[0].name)


def _arms(unit: Unit, name: bytes) -> int:
    return min((len(item.statement.arms) for item in declarations(unit, name)), default=0)


def _counterpart(draft: Draft, upstream_path: str) -> str | None:
    edited = (path for path, change in draft.origins.items() if change.old_path == upstream_path)
    paths = (*edited, draft.judge.copy.files.get(upstream_path), draft.judge.copy.expected(upstream_path))
    return next((path for path in paths if path and draft.read(path)), None)


def _other_spelling(piece: Piece, own: Unit) -> dict[Phrase, Phrase]:
    """What the tree's version of the declaring file has in the name's place."""
    item = piece.declarations[0]
    theirs = item.function or item.part
    found = counterpart(theirs, own)
    renames = match_bodies(theirs.body, found.body).renames if found else {}
    return {old: new for old, new in renames.items() if old == (item.name,)}
