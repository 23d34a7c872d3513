"""Whether a ported file fits the names that the tree has: what they stand for, and the arguments that they take."""

import posixpath
from collections.abc import Iterator

from upfix.code.languages import CPP
from upfix.code.tokens import is_name
from upfix.port.bindings import is_same_module, modules_of
from upfix.port.brackets import argument_counts, arguments_at, enclosing_opener, outer_tokens
from upfix.port.definitions import Kind, definitions_of, shown
from upfix.port.draft import Draft
from upfix.port.uses import counts_arguments, holders, is_hidden
from upfix.port.variables import added_names, is_member
from upfix.scan.source import Source, changes_between

_ARGUMENTS_REACH = 120


def name_misfits(draft: Draft, path: str) -> Iterator[str]:
    """Why a ported file would not build, or would use the wrong thing, where nothing could be brought in to mend it."""
    own, merged = draft.original(path), draft.source(path)
    before, after = draft.sides(draft.origins[path])
    if merged.source != after.source:
        for name in sorted(filter(is_name, (before.vocabulary - after.vocabulary) & merged.vocabulary)):
            if definitions_of(name, own) and not definitions_of(name, merged):
                yield f"the patch removes {shown(name)}, which {path} still uses"
        for name in sorted({merged.texts[index] for index in added_names(own, merged)} & own.vocabulary):
            if _is_taken(name, own, merged, before, after):
                yield f"the patch brings {shown(name)}, and {path} has something else of that name"
        if counts_arguments(merged) or merged.language is CPP:
            yield from _wrong_calls(own, merged, before, after)
    if counts_arguments(merged):
        yield from _broken_callers(draft, path)


def _is_taken(name: bytes, own: Source, merged: Source, before: Source, after: Source) -> bool:
    """Does the tree's file define or import a name that the patch adds to upstream's?"""
    if name in before.vocabulary:
        return False
    if (theirs := modules_of(name, after)) and (ours := modules_of(name, own)):
        return not any(is_same_module(module, theirs, own, before) for module in ours)
    own_times, merged_times, their_times = (_times_defined(name, source) for source in (own, merged, after))
    return min(own_times, their_times) > 0 and merged_times > max(own_times, their_times)


def _times_defined(name: bytes, source: Source) -> int:
    """For the whole file, so not as a method. A prototype may be repeated."""
    return sum(
        found.is_top_level(source)
        and not (found.kind is Kind.FUNCTION and source.texts[found.end - 1] == b";" and source.language.preprocessed)
        and source.texts[found.name_at - 1] not in (b")", b"::")
        for found in definitions_of(name, source)
    )


def _wrong_calls(own: Source, merged: Source, before: Source, after: Source) -> Iterator[str]:
    """Upstream gives a function one number of arguments, and so did the tree, but the port would have two."""
    touched = {merged.texts[index] for index in added_names(own, merged)} | _with_changed_arguments(before, after)
    for name in sorted(touched & own.vocabulary):
        if len(argument_counts(name, merged)) == 2:
            counts = [argument_counts(name, source) for source in (own, before, after)]
            if all(len(found) == 1 for found in counts) and not counts[0] == counts[1] == counts[2]:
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


def _defines_for_others(name: bytes, path: str, source: Source) -> bool:
    found = definitions_of(name, source)
    shared = any(d.is_top_level(source) and source.texts[d.name_at - 1] != b")" for d in found)
    variadic = any(b"..." in b"".join(outer_tokens(source, d.name_at + 2)) for d in found)
    return shared and not variadic and not is_hidden(name, path, source)


def _with_changed_arguments(old: Source, new: Source) -> set[bytes]:
    starts = (change.b_start for change in changes_between(old, new))
    openers = (enclosing_opener(new, start, max(start - _ARGUMENTS_REACH, 1)) for start in starts)
    return {new.texts[at - 1] for at in openers if at and new.texts[at] == b"(" and is_name(new.texts[at - 1])}
