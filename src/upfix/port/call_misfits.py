"""Whether the calls in and into a ported file give the arguments that the functions take in this tree."""

import posixpath
from collections.abc import Iterator

from upfix.code.languages import CPP, C
from upfix.code.tokens import is_name
from upfix.port.brackets import argument_counts, arguments_at, enclosing_opener, outer_tokens
from upfix.port.changes import added_names
from upfix.port.definitions import definitions_of, shown
from upfix.port.draft import Draft
from upfix.port.uses import accepted_arguments, counts_arguments, holders, included_files, is_hidden, novel_uses
from upfix.port.variables import is_member
from upfix.scan.source import Source, changes_between

_ARGUMENTS_REACH = 120


def call_misfits(draft: Draft, path: str) -> Iterator[str]:
    """Why a call would not build after the port. Only in C and Go do the arguments tell, and partly in C++."""
    own, merged = draft.original(path), draft.source(path)
    before, after = draft.sides(draft.origins[path])
    if merged.source != after.source and (counts_arguments(merged) or merged.language is CPP):
        yield from _wrong_calls(own, merged, before, after)
    if merged.language is C:
        yield from _unaccepted_calls(draft, path)
    if counts_arguments(merged):
        yield from _broken_callers(draft, path)
        yield from _twin_callers(draft, path)
        yield from _mixed_calls(draft, path)


def _wrong_calls(own: Source, merged: Source, before: Source, after: Source) -> Iterator[str]:
    """Upstream gives a function one number of arguments, and so did the tree, but the port would have two."""
    touched = {merged.texts[index] for index in added_names(own, merged)} | _with_changed_arguments(before, after)
    for name in sorted(touched & own.vocabulary):
        if len(argument_counts(name, merged)) == 2:
            counts = [argument_counts(name, source) for source in (own, before, after)]
            if all(len(found) == 1 for found in counts) and not counts[0] == counts[1] == counts[2]:
                yield f"{shown(name)} takes other arguments in this tree"
        if merged.language is C and len(_text_places(name, merged)) == 2:
            ours, theirs = _text_places(name, own), _text_places(name, before)
            if len(ours) == len(theirs) == 1 and ours != theirs == _text_places(name, after):
                yield f"{shown(name)} takes its text as another argument in this tree"


def _text_places(name: bytes, source: Source) -> set[int]:
    """Which argument of each call is the first string, as a format is. Counting tells nothing of such calls."""
    calls = (list(outer_tokens(source, at + 2)) for at in source.occurrences(name) if arguments_at(source, at))
    texts = ((call, next((at for at, token in enumerate(call) if token[:1] == b'"'), None)) for call in calls)
    return {call[:at].count(b",") for call, at in texts if at is not None}


def _unaccepted_calls(draft: Draft, path: str) -> Iterator[str]:
    """Calls of a new form that the tree's definition does not take, as where a renamed macro also changed."""
    for use in novel_uses(path, draft.original(path), draft.source(path)):
        for other in [path, *included_files(draft, path)] if use.arguments is not None else ():
            has_name = use.name in (draft.read(other) or b"")
            if has_name and (accepted := list(accepted_arguments(use.name, draft.source(other)))):
                if all(use.arguments not in counts for counts in accepted):
                    yield f"{shown(use.name)} takes other arguments in this tree's {other}"
                break


def _mixed_calls(draft: Draft, path: str) -> Iterator[str]:
    """Calls that are part the tree's and part upstream's, with a number of arguments that neither gives."""
    own, merged, after = draft.original(path), draft.source(path), draft.sides(draft.origins[path])[1]
    for name in sorted(_with_changed_arguments(own, merged) | {merged.texts[at] for at in added_names(own, merged)}):
        ours, theirs = argument_counts(name, own), argument_counts(name, after)
        mixed = max(len(ours), len(theirs)) == 1 and argument_counts(name, merged) - ours - theirs
        if mixed and not _is_redefined(draft, name):
            yield f"{shown(name)} takes other arguments in this tree"


def _broken_callers(draft: Draft, path: str) -> Iterator[str]:
    """The port changes how many arguments a function takes, and another file still calls it in the old way."""
    own, merged = draft.original(path), draft.source(path)
    for name in sorted(_with_changed_arguments(own, merged) & own.vocabulary):
        old, new = argument_counts(name, own), argument_counts(name, merged)
        if not (len(old) == len(new) == 1 and old != new and _defines_for_others(name, path, merged)):
            continue
        for other, _ in holders(draft, name, path):
            source = draft.source(other)
            in_reach = source.language.preprocessed or posixpath.dirname(other) == posixpath.dirname(path)
            calls = (at for at in source.occurrences(name) if not is_member(source, at))
            if in_reach and any(arguments_at(source, at) in old for at in calls) and not definitions_of(name, source):
                yield f"the patch changes the arguments of {shown(name)}, which {other} also calls"


def _twin_callers(draft: Draft, path: str) -> Iterator[str]:
    """Nothing tells whose method a call means, unless another file has the very call that the port had to change."""
    own, merged = draft.original(path), draft.source(path)
    for name in sorted(_with_changed_arguments(own, merged) & own.vocabulary):
        gone = _method_calls(name, own) - _method_calls(name, merged)
        for other, _ in holders(draft, name, path) if gone and _is_redefined(draft, name) else ():
            if gone & _method_calls(name, draft.source(other)):
                yield f"the patch changes the arguments of {shown(name)}, which {other} also calls"


def _is_redefined(draft: Draft, name: bytes) -> bool:
    """Does the port give a function another number of parameters?"""

    def counts(source: Source) -> set[int | None]:
        return {arguments_at(source, found.name_at) for found in definitions_of(name, source)}

    return any(counts(draft.source(path)) - counts(draft.original(path)) for path in draft.contents)


def _method_calls(name: bytes, source: Source) -> set[tuple[bytes, int | None]]:
    """Each one's object, and how many arguments it gives."""
    calls = (at for at in source.occurrences(name) if is_member(source, at))
    return {(source.texts[at - 2], arguments_at(source, at)) for at in calls}


def _defines_for_others(name: bytes, path: str, source: Source) -> bool:
    found = definitions_of(name, source)
    shared = any(d.is_top_level(source) and source.texts[d.name_at - 1] != b")" for d in found)
    variadic = any(b"..." in b"".join(outer_tokens(source, d.name_at + 2)) for d in found)
    return shared and not variadic and not is_hidden(name, path, source)


def _with_changed_arguments(old: Source, new: Source) -> set[bytes]:
    starts = (change.b_start for change in changes_between(old, new))
    openers = (enclosing_opener(new, start, max(start - _ARGUMENTS_REACH, 1)) for start in starts)
    return {new.texts[at - 1] for at in openers if at and new.texts[at] == b"(" and is_name(new.texts[at - 1])}
