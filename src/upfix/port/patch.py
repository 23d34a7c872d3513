"""Ports one patch to one copy, up the ladder, and checks the result."""

from collections.abc import Callable, Iterable
from itertools import chain

from upfix.code.languages import CPP, language_of
from upfix.code.merge import with_markers
from upfix.code.syntax import count_errors
from upfix.code.tokens import CLOSERS, OPENERS
from upfix.model import Patch
from upfix.port.call_misfits import call_misfits
from upfix.port.changes import changed_functions
from upfix.port.draft import Draft, RefusedError
from upfix.port.extras import port_extras
from upfix.port.files import port_code
from upfix.port.function_misfits import function_misfits
from upfix.port.name_misfits import name_misfits
from upfix.port.prerequisites import RenamedError, supply
from upfix.port.providers import settle_imports
from upfix.port.renames import Renames
from upfix.results import Rung, Status
from upfix.scan.judge import Judge, judged_files
from upfix.scan.source import Source, changes_between
from upfix.scan.tally import judge_patch

Adapter = Callable[[Draft], None]
"""Places what it can of `Draft.stuck`."""


def port_patch(judge: Judge, patch: Patch, adapter: Adapter | None = None) -> Draft:
    """Raises `RefusedError` where the patch cannot be ported whole, or its port fails a check."""
    hunks = list(judge.hunks(patch))
    renames: Renames = {}
    while True:
        draft = Draft(judge, patch, renames)
        port_code(draft, hunks)
        if draft.stuck and adapter:
            adapter(draft)
        if draft.stuck:
            raise RefusedError(draft.stuck[0].reason, tuple(draft.stuck))
        try:
            supply(draft)
        except RenamedError as found:
            renames = renames | found.renames
        else:
            settle_imports(draft)
            _check(draft)
            port_extras(draft)
            return draft


def mark_conflicts(judge: Judge, patch: Patch) -> Draft:
    """As much of a patch as can be ported, with conflict markers in the files where the rest belongs."""
    draft = Draft(judge, patch, {})
    port_code(draft, list(judge.hunks(patch)))
    for change, path in {(stuck.judged.change, stuck.judged.path) for stuck in draft.stuck}:
        if path and judge.archive.signature(change):
            before, after = draft.sides(change)
            draft.contents[path] = with_markers(
                before.source, after.source, judge.tree.read(path) or b"", patch.commit[:12]
            )
    draft.reach(Rung.CONFLICTS)
    return draft


def is_mended(status: Status, patches: Iterable[Patch]) -> bool:
    """Patches that only delete files leave no code by which to see them."""
    only_deletes = all(change.new_blob is None for patch in patches for change in judged_files(patch))
    return status is Status.FIXED or (status is Status.ABSENT and only_deletes)


def _check(draft: Draft) -> None:
    for path, content in draft.contents.items():
        if not (content and language_of(path).grammar):
            continue
        change, own, merged = draft.origins.get(path), draft.original(path), draft.source(path)
        before, after = draft.sides(change) if change else (own, own)
        as_upstreams = content == after.source
        if not as_upstreams and _parses_worse(own, merged, before, after):
            raise RefusedError(f"{path} would parse worse than before")
        in_functions = () if as_upstreams else function_misfits(own, merged, before, after)
        if change and (reason := next(chain(in_functions, name_misfits(draft, path), call_misfits(draft, path)), "")):
            raise RefusedError(reason)
    status = judge_patch(draft.judge.after(draft.edits), draft.patch).status
    if not is_mended(status, [draft.patch]):
        raise RefusedError(f"after the port, a scan would say {status}, not fixed")


def _parses_worse(own: Source, merged: Source, before: Source, after: Source) -> bool:
    """Macros make sound C parse badly, so the port may add as many errors as upstream's patch did."""
    if _opened(own, merged) != _opened(before, after):
        return True

    def added_errors(old: Source, new: Source) -> int:
        return (found := _errors(new, old)) and found - _errors(old, new)

    return (added := added_errors(own, merged)) > 0 and added > added_errors(before, after)


def _errors(source: Source, other: Source) -> int:
    """In C, one macro can derail the parser for the rest of a file, so only the functions that differ are parsed."""
    if not source.language.preprocessed:
        return count_errors(source.source, source.language)
    pieces = (source.source[source.starts[f.start] : source.ends[f.end - 1]] for f in changed_functions(source, other))
    return sum(count_errors(piece, CPP) > 0 for piece in pieces)


def _opened(old: Source, new: Source) -> int:
    """How many more brackets an edit opens than it closes."""
    sides = ((old.texts[c.a_start : c.a_end], new.texts[c.b_start : c.b_end]) for c in changes_between(old, new))
    return sum(_balance(added) - _balance(removed) for removed, added in sides)


def _balance(tokens: list[bytes]) -> int:
    return sum(map(tokens.count, OPENERS)) - sum(map(tokens.count, CLOSERS))
