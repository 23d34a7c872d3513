"""The names whose declarations an edit changes or removes. Files that have one of them may break."""

import os
from collections.abc import Iterator
from pathlib import PurePosixPath

from upfix.code.hunks import FunctionDiff, diff_units
from upfix.code.languages import language_of
from upfix.code.resolve import Declared, declarations
from upfix.code.unit import unit_of
from upfix.results import FileEdit

_NAMED_BY_FOLDER = ("__init__", "index", "mod")


def changed_names(edit: FileEdit) -> set[str]:
    if edit.before is None:
        return set()
    language, path = language_of(edit.path), PurePosixPath(edit.path)
    before, after = (unit_of(side or b"", language) for side in (edit.before, edit.after))
    names = {os.fsdecode(name) for function in diff_units(before, after) for name in _changed_in(function)}
    if edit.after is None:
        names.add(path.parent.name if path.stem in _NAMED_BY_FOLDER else path.stem)
    return names - {""}


def _changed_in(function: FunctionDiff) -> Iterator[bytes]:
    old, new = function.before, function.after
    if old is None:
        return
    language = old.unit.language
    if old.name:
        head = old.head.words if old.head else ()
        is_private = b"private" in head or (language.preprocessed and head[:1] == (b"static",))
        if not is_private and not (new and new.head and new.head.words == head):
            yield old.bare_name
        return
    statements = [statement for hunk in function.hunks for statement in hunk.old]
    for name in filter(language.is_name, {word for statement in statements for word in statement.words}):
        kinds = {
            item.kind for item in declarations(old.unit, name) if item.statement in statements and not item.function
        }
        # An import, or a variable that has no type, matters to other files only when it is gone.
        is_typed = language.block_scoped and kinds != {Declared.IMPORT}
        if kinds and (is_typed or not (new and declarations(new.unit, name))):
            yield name
