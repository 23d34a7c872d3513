"""Which names the ported code uses that the tree does not provide."""

from collections.abc import Iterator

from upfix.code.align import changes
from upfix.code.languages import C, CPP, language_of
from upfix.code.paths import is_ancillary
from upfix.code.tokens import is_name
from upfix.model import FileChange
from upfix.port.definitions import Kind, argument_counts, definitions_of, is_local, is_member
from upfix.port.draft import Draft
from upfix.scan.source import Source, source_of


def added_names(old: Source, new: Source) -> Iterator[int]:
    """The positions of the names in what an edit added."""
    for change in changes(old.texts, new.texts):
        yield from (index for index in range(change.b_start, change.b_end) if is_name(new.texts[index]))


def misfit(draft: Draft, path: str) -> str:
    """Why a ported file would not build, where no definition could be brought in to mend it."""
    own, merged = draft.original(path), draft.source(path)
    before, after = draft.sides(draft.origins[path])
    their_functions = {function.name: function for function in after.functions}
    uses = {(merged.texts[i], merged.function_at(i)) for i in added_names(own, merged) if not is_member(merged, i)}
    for name, function in sorted(uses, key=str):
        theirs = their_functions.get(function.name) if function else None
        if function and theirs and is_local(name, after, theirs) and not is_local(name, merged, function):
            if not _outer_scope_has(name, merged) and not _used_before(name, own, function.name):
                return f"the ported code uses the variable {name.decode(errors='replace')}, which {function.name} does not have here"
    for function in merged.functions:
        old = next((span for span in own.functions if span.name == function.name), None)
        if (
            old
            and function.name in their_functions
            and own.texts[old.start : old.end] != merged.texts[function.start : function.end]
        ):
            theirs = their_functions[function.name]
            gone = set(merged.texts[function.start : function.end]).difference(after.texts[theirs.start : theirs.end])
            for name in sorted(filter(is_name, gone & before.vocabulary)):
                if is_local(name, own, old) and not is_local(name, merged, function):
                    return f"the patch removes the variable {name.decode(errors='replace')}, which {function.name} still uses here"
    for name in sorted(filter(is_name, (before.vocabulary - after.vocabulary) & merged.vocabulary)):
        if definitions_of(name, own) and not definitions_of(name, merged):
            return f"the patch removes {name.decode(errors='replace')}, which {path} still uses"
    return (
        _wrong_call(own, merged, before, after) if merged.language in (C, CPP) or merged.language.name == "Go" else ""
    )


def tree_has(draft: Draft, name: bytes, beside: str) -> bool:
    """Does any shipped file of the copy, in a like language, have this name?"""
    comments = language_of(beside).comments
    paths = dict.fromkeys([*draft.judge.files, *draft.judge.tree.edited])
    return any(
        name in content and name in source_of(content, language_of(path)).vocabulary
        for path in paths
        if language_of(path).comments == comments
        and not is_ancillary(path)
        and (content := draft.judge.tree.read(path))
    )


def lacking_in_test(draft: Draft, change: FileChange, own: bytes, merged: bytes) -> bool:
    """Would a ported test use a helper or an import that upstream's file has and the tree's lacks?"""
    language = language_of(change.path)
    if not language.grammar or own == (before := draft.sides(change)[0]).source:
        return False
    old = source_of(own, language)
    novel = (source_of(merged, language).vocabulary - old.vocabulary) & before.vocabulary
    return any(
        definitions_of(name, before) or not tree_has(draft, name, change.path) for name in filter(is_name, novel)
    )


def _outer_scope_has(name: bytes, source: Source) -> bool:
    return any(found.kind is not Kind.TYPE for found in definitions_of(name, source))


def _used_before(name: bytes, own: Source, function: str) -> bool:
    spans = [span for span in own.functions if span.name == function]
    return any(own.texts[i] == name and not is_member(own, i) for span in spans for i in range(span.start, span.end))


def _wrong_call(own: Source, merged: Source, before: Source, after: Source) -> str:
    """Upstream gives a function one number of arguments, and so did the tree, but the port would have two."""
    calls = [i for i in range(len(after) - 1) if after.texts[i + 1] == b"(" and is_name(after.texts[i])]
    touched = {merged.texts[index] for index in added_names(own, merged)}
    changed = [c.b_start for c in changes(before.texts, after.texts)]
    touched.update(after.texts[i] for i in calls if any(0 < start - i < 40 for start in changed))
    for name in sorted(touched & own.vocabulary):
        counts = [argument_counts(name, source) for source in (own, before, after, merged)]
        if [len(found) for found in counts] == [1, 1, 1, 2] and (counts[0] != counts[1] or counts[1] != counts[2]):
            return f"{name.decode(errors='replace')} takes other arguments in this tree"
    return ""
