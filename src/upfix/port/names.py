"""Whether ported code fits the names that the tree has: its variables, its functions and their arguments."""

import os
import posixpath
import re
from collections.abc import Iterator
from itertools import pairwise

from upfix.code.align import similarity
from upfix.code.languages import CPP, C, language_of
from upfix.code.paths import is_ancillary
from upfix.code.tokens import is_name
from upfix.model import FileChange
from upfix.port.definitions import Kind, argument_counts, definitions_of, is_local, is_member
from upfix.port.draft import Draft
from upfix.scan.source import Source, Span, changes_between, source_of

_ARGUMENTS_REACH = 40


def added_names(old: Source, new: Source) -> Iterator[int]:
    """The positions of the names in what an edit added."""
    for change in changes_between(old, new):
        yield from (index for index in range(change.b_start, change.b_end) if is_name(new.texts[index]))


def changed_functions(source: Source, other: Source) -> list[Span]:
    """The functions of one version of a file that differ from the other's."""
    found = changes_between(source, other)
    return [f for f in source.functions if any(f.start < c.a_end and c.a_start < f.end for c in found)]


def misfit(draft: Draft, path: str) -> str:
    """Why a ported file would not build, where no definition could be brought in to mend it."""
    own, merged = draft.original(path), draft.source(path)
    before, after = draft.sides(draft.origins[path])
    candidates = [(source, changed_functions(source, other)) for source, other in ((own, merged), (after, before))]
    for function in changed_functions(merged, own):
        old, theirs = (_most_alike(merged, function, source, spans) for source, spans in candidates)
        if label := min(_lacking_labels(merged, function) - (_lacking_labels(own, old) if old else set()), default=b""):
            return f"the ported code jumps to {_text(label)}, which {function.name} does not have here"
        old_names = _free_names(own, old) if old else set()
        their_names = _free_names(after, theirs) if theirs else set()
        for name in sorted(_free_names(merged, function) - (old_names & their_names)):
            if is_local(name, merged, function) or _in_outer_scope(name, merged, function):
                continue
            if old and name in old_names:
                if is_local(name, own, old):
                    return f"the patch removes the variable {_text(name)}, which {function.name} still uses here"
            elif theirs and is_local(name, after, theirs):
                return f"the ported code uses the variable {_text(name)}, which {function.name} does not have here"
    for name in sorted(filter(is_name, (before.vocabulary - after.vocabulary) & merged.vocabulary)):
        if definitions_of(name, own) and not definitions_of(name, merged):
            return f"the patch removes {_text(name)}, which {path} still uses"
    checks_arguments = merged.language in (C, CPP) or merged.language.name == "Go"
    return _wrong_call(own, merged, before, after) if checks_arguments else ""


def tree_has(draft: Draft, name: bytes, beside: str) -> bool:
    """Does any shipped file of the copy, in a like language, have this name?"""
    comments, tree = language_of(beside).comments, draft.judge.tree
    paths = (path for path in draft.judge.files if language_of(path).comments == comments and not is_ancillary(path))
    return any(name in source_of(content, language_of(path)).vocabulary for path, content in tree.holding(name, paths))


def includes(draft: Draft, path: str, header: bytes) -> bool:
    """Does a file include a standard header, itself or through the copy's own headers?"""
    paths = [path]
    for current in paths:
        for name in re.findall(rb'#\s*include\s*[<"]([^>"]+)', draft.read(current) or b""):
            if name in (header, b"c" + header[:-2]) or (header, name) == (b"stdint.h", b"inttypes.h"):
                return True
            namesakes = draft.judge.sightings.by_name.get(posixpath.basename(os.fsdecode(name)), ())
            paths += [other for other in namesakes if other not in paths and draft.judge.copy.holds(other)]
    return False


def lacking_in_test(draft: Draft, change: FileChange, own: bytes, merged: bytes) -> bool:
    """Would a ported test use a helper or an import that upstream's file has and the tree's lacks?"""
    language = language_of(change.path)
    if not language.grammar or own == (before := draft.sides(change)[0]).source:
        return False
    novel = (source_of(merged, language).vocabulary - source_of(own, language).vocabulary) & before.vocabulary
    return any(definitions_of(n, before) or not tree_has(draft, n, change.path) for n in filter(is_name, novel))


def _text(name: bytes) -> str:
    return name.decode(errors="replace")


def _most_alike(source: Source, function: Span, other: Source, candidates: list[Span]) -> Span | None:
    tokens = source.texts[function.start : function.end]
    scores = {f: (f.name == function.name) + similarity(tokens, other.texts[f.start : f.end]) for f in candidates}
    return max((span for span in scores if scores[span] > 0.4), key=scores.__getitem__, default=None)


def _free_names(source: Source, function: Span) -> set[bytes]:
    """Those that are no field, and no keyword of an argument or key of a literal."""
    texts = source.texts
    keyed = source.language.statements_end_at == "line"
    return {
        texts[i]
        for i in range(function.start + 1, function.end - 1)
        if is_name(texts[i])
        and not is_member(source, i)
        and not (keyed and texts[i + 1] in (b"=", b":") and texts[i - 1] in (b"(", b",", b"{"))
    }


def _lacking_labels(source: Source, function: Span) -> set[bytes]:
    pairs = list(pairwise(source.texts[function.start : function.end]))
    return {label for word, label in pairs if word == b"goto"} - {label for label, colon in pairs if colon == b":"}


def _in_outer_scope(name: bytes, source: Source, function: Span) -> bool:
    outer = (span for span in source.functions if span.start < function.start and function.end <= span.end)
    if any(is_local(name, source, span) for span in outer):
        return True
    found = definitions_of(name, source)
    fields_need_dot = source.language is C or source.language.statements_end_at == "line"
    return any(d.kind is not Kind.VARIABLE or not fields_need_dot or _is_top_level(source, d.start) for d in found)


def _is_top_level(source: Source, index: int) -> bool:
    return not source.gap(index).endswith((b" ", b"\t"))


def _wrong_call(own: Source, merged: Source, before: Source, after: Source) -> str:
    """Upstream gives a function one number of arguments, and so did the tree, but the port would have two."""
    touched = {merged.texts[index] for index in added_names(own, merged)}
    for change in changes_between(before, after):
        touched.update(filter(is_name, after.texts[max(change.b_start - _ARGUMENTS_REACH, 0) : change.b_start]))
    for name in sorted(touched & own.vocabulary):
        if len(argument_counts(name, merged)) != 2:
            continue
        counts = [argument_counts(name, source) for source in (own, before, after)]
        if [len(found) for found in counts] == [1, 1, 1] and (counts[0] != counts[1] or counts[1] != counts[2]):
            return f"{_text(name)} takes other arguments in this tree"
    return ""
