"""Whether a ported file fits the names that the tree has, and what they stand for there."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from upfix.code.languages import C
from upfix.code.tokens import is_name
from upfix.port.bindings import bindings_of, is_same_module, modules_of
from upfix.port.brackets import enclosing_opener, group_end
from upfix.port.changes import added_names
from upfix.port.definitions import Kind, definitions_of, shown
from upfix.port.draft import Draft
from upfix.port.renames import CONNECTORS
from upfix.port.variables import is_member
from upfix.scan.source import Source

_PARAMETERS_REACH = 120
_GO_MODULE = re.compile(rb"[\w-]+\.[\w.-]+/[\w./-]+|(?<=module )\S+|\b[\w.-]+\.[a-z]+(?= v)")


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
        yield from _unbound_names(own, merged, before)
    if merged.language is C:
        yield from _other_connectors(own, merged, after)
    if merged.language.name == "Go":
        yield from _unlisted_modules(draft, path)


def _other_connectors(own: Source, merged: Source, after: Source) -> Iterator[str]:
    """A field that is a pointer upstream and a struct here, or the other way round."""

    def connectors(name: bytes, source: Source) -> set[bytes]:
        fields = (at for at in source.occurrences(name) if is_member(source, at))
        return {token for at in fields for token in source.texts[at + 1 : at + 2]} & CONNECTORS

    for name in sorted({merged.texts[at] for at in added_names(own, merged) if is_member(merged, at)}):
        if len(connectors(name, merged)) == 2 and len(connectors(name, own)) == len(connectors(name, after)) == 1:
            yield f"the field {shown(name)} has another type in this tree"


def _unbound_names(own: Source, merged: Source, before: Source) -> Iterator[str]:
    """Variables of a function that has no name, and so escapes the checks of functions."""
    for index in added_names(own, merged):
        name = merged.texts[index]
        if name in own.vocabulary or merged.function_at(index) or is_member(merged, index):
            continue
        if _is_bound(name, before) and not _is_bound(name, merged) and not definitions_of(name, merged):
            yield f"the ported code uses the variable {shown(name)}, which the tree's code there does not have"


def _is_bound(name: bytes, source: Source) -> bool:
    """As a parameter of a function literal, or by a declaration in Go or a script."""
    texts = source.texts
    for at in source.occurrences(name):
        opener = enclosing_opener(source, at, max(at - _PARAMETERS_REACH, 1)) or 0
        is_item = texts[at - 1] in (b"(", b",", b"{")
        after_group = texts[group_end(source, at) + 1 :][:1] if is_item else []
        is_parameter = is_item and (texts[opener - 1] in (b"func", b"function") or after_group in ([b"=>"], [b"="]))
        declared = texts[at - 1] in (b"const", b"let", b"var") or b":=" in texts[at + 1 : at + 6 : 2]
        if is_parameter or declared or texts[at + 1 : at + 2] == [b"=>"]:
            return True
    return False


def _unlisted_modules(draft: Draft, path: str) -> Iterator[str]:
    """Go finds a package only in a module that `go.mod` lists. A patch that changes that file says what to get."""
    lists = (draft.read(str(folder / "go.mod")) for folder in PurePosixPath(path).parents)
    if not (listed := next(filter(None, lists), None)) or any(c.path.endswith("go.mod") for c in draft.patch.files):
        return
    modules = b"|".join(map(re.escape, _GO_MODULE.findall(listed)))
    own = {binding.module for binding in bindings_of(draft.original(path))}
    for package in (binding.module for binding in bindings_of(draft.source(path)) if binding.module not in own):
        if b"." in package.partition(b"/")[0] and not re.match(rb"(%b)(/(?!v\d+\b)|\Z)" % modules, package):
            yield f"the ported code imports {shown(package)}, whose module is not in this tree's go.mod"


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
