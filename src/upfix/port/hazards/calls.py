"""Checks that the calls in and into a ported file give the arguments that the functions take in this tree."""

import posixpath
from collections.abc import Iterator

from upfix.code.brackets import arguments_at
from upfix.code.resolve import declarations
from upfix.code.unit import Part, Unit
from upfix.port.draft import shown
from upfix.port.edited import EditedFile
from upfix.port.needs.uses import Use, accepted_arguments, holders, included_files, is_private, uses_of


def arguments_fit(file: EditedFile) -> Iterator[str]:
    """By the function's declaration where one is in sight, and else by how upstream and the tree call it."""
    draft = file.draft
    for part, at, use in _touched_calls(file) if file.merged.language.fixed_arity else ():
        own = _counts(file.own, use.name)
        if use.owner or use.arguments is None or own == {use.arguments}:
            continue
        units = ((path, draft.unit(path)) for path in (file.path, *included_files(draft, file.path)))
        path, accepted = next(
            ((p, a) for p, unit in units if (a := accepted_arguments(unit, use.name))), (file.path, [])
        )
        before, after = _counts(file.before, use.name), _counts(file.after, use.name)
        if use.arguments in own and accepted == accepted_arguments(draft.original(path), use.name):
            fits = True  # a macro among the arguments may stand for several
        elif accepted:
            fits = any(use.arguments in counts for counts in accepted)
        elif len(own) == len(before) == len(after) == 1 and before == after:
            fits = use.arguments in own
        else:
            fits = max(len(own), len(after)) != 1 or use.arguments in own | after
        if not fits:
            place = file.place(part, part.body.statement_at(at))
            yield f"{shown(use.name)} takes other arguments in this tree's {path} than the ported call in {place} gives"


def formats_are_in_the_same_place(file: EditedFile) -> Iterator[str]:
    """Counting tells nothing of a call that takes a format, but which argument the format is does."""

    def places(unit: Unit, name: bytes) -> set[int]:
        calls = (arguments_at(part.body.texts, at) or [] for part, at in unit.occurrences(name))
        texts = ([index for index, argument in enumerate(call) if argument[0][:1] == b'"'] for call in calls)
        return {found[0] for found in texts if found}

    for part, at, use in _touched_calls(file) if file.merged.language.fixed_arity else ():
        if any(word[:1] == b'"' for argument in arguments_at(part.body.texts, at) or () for word in argument[:1]):
            own, before, after = (places(unit, use.name) for unit in (file.own, file.before, file.after))
            if len(own) == len(before) == 1 and own != before == after and own != places(file.merged, use.name):
                yield f"{shown(use.name)} takes its text as another argument in this tree's {file.path}"


def other_callers_still_fit(file: EditedFile) -> Iterator[str]:
    """The port changes how many arguments a function takes, and some code still calls it in the old way."""
    for name, old in _changed_signatures(file) if file.merged.language.fixed_arity else ():
        if file.draft.later and old in _counts(file.after, name):
            continue  # upstream too mended the callers only in a later patch
        paths = [file.path]
        if not is_private(file.path, file.merged, name):
            paths += [path for path, _ in holders(file.draft, name, file.path)]
        for path in dict.fromkeys(paths):
            if any(use.arguments == old for use in _calls_of(file, name, path)):
                yield f"the patch changes the arguments of {shown(name)}, which {path} also calls"


def _calls_of(file: EditedFile, name: bytes, path: str) -> list[Use]:
    """Those in a file that mean the ported file's function, and not a namesake."""
    draft, unit = file.draft, file.draft.unit(path)
    heads = [item.head for item in declarations(file.merged, name) if name in item.head[1:]]
    if all(head[head.index(name) - 1] == b")" for head in heads):
        # Nothing tells whose method a call means, unless it has the very object of a call that the port had to change.
        changed: set[Use] = set()
        for edited in draft.origins:
            changed |= set(uses_of(draft.original(edited), name)) - set(uses_of(draft.unit(edited), name))
        return [use for use in uses_of(unit, name) if use.owner and use in changed]
    in_reach = unit.language.visibility == "tree" or posixpath.dirname(path) == posixpath.dirname(file.path)
    has_namesake = path != file.path and any(item.function for item in declarations(unit, name))
    return [use for use in uses_of(unit, name) if in_reach and not (use.owner or has_namesake)]


def _touched_calls(file: EditedFile) -> Iterator[tuple[Part, int, Use]]:
    """Each call in a statement that the port adds or changes."""
    for _, part, statement, _ in file.new_code:
        texts = part.body.texts
        for at in range(statement.start, statement.end - 1) if statement is not part.head and part.name else ():
            if texts[at + 1] == b"(" and part.unit.language.is_name(texts[at]):
                yield part, at, Use.at(part, at)


def _changed_signatures(file: EditedFile) -> Iterator[tuple[bytes, int]]:
    """Each function that the port gives another number of parameters, with the old number."""
    heads = (
        new.part.body.texts[at]
        for new in file.new_code
        if new.statement is new.part.head or not new.part.name
        for at in range(new.statement.start, new.statement.end - 1)
        if new.part.body.texts[at + 1] == b"("
    )
    for name in sorted(set(filter(file.own.language.is_name, heads))):
        old, new = (set(accepted_arguments(unit, name)) for unit in (file.own, file.merged))
        if len(old) == len(new) == 1 and len(counts := old.pop()) == 1 and counts.start not in new.pop():
            yield name, counts.start


def _counts(unit: Unit, name: bytes) -> set[int]:
    return {use.arguments for use in uses_of(unit, name) if use.arguments is not None and not use.owner}
