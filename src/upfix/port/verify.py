"""The checks that every port must pass, as a list. Each gives the reasons why one ported file is wrong."""

from collections.abc import Callable, Iterator, Sequence

from upfix.code.hunks import diff_units
from upfix.code.languages import CPP
from upfix.code.syntax import count_errors
from upfix.code.tokens import CLOSERS, OPENERS
from upfix.code.unit import Part, Unit
from upfix.port.draft import Draft, RefusedError
from upfix.port.edited import EditedFile, edited_files
from upfix.port.hazards import calls, exits, names, placement
from upfix.port.refusals import with_lines_after
from upfix.results import Status
from upfix.scan.rules import Weight
from upfix.scan.tally import JudgedPatch, judge_patch

Check = Callable[[EditedFile], Iterator[str]]


def parses_no_worse(file: EditedFile) -> Iterator[str]:
    """Macros make sound C parse badly, so the port may add as many errors as upstream's patch did."""
    errors = _added_errors(file.own, file.merged)
    unclosed = _opened(file.own, file.merged) not in (0, _opened(file.before, file.after))
    if unclosed or (errors > 0 and errors > _added_errors(file.before, file.after)):
        yield f"{file.path} would parse worse than before"


CHECKS_IN_THE_FILE: tuple[Check, ...] = (
    parses_no_worse,
    placement.own_code_keeps_its_conditions,
    placement.new_code_follows_what_it_uses,
    placement.inline_code_fits_its_caller,
    placement.all_code_can_be_reached,
    placement.awaits_only_in_async_functions,
    placement.new_code_fits_the_trees_storage,
    placement.new_arms_follow_the_trees_choice,
    exits.new_exit_leaves_the_same_block,
    exits.new_exit_releases_what_is_held,
    exits.new_jump_finds_its_label_ready,
    exits.new_exit_lets_the_loop_advance,
    exits.new_release_follows_the_last_use,
    exits.returns_the_same_type,
    names.labels_exist,
    names.new_code_means_the_same_variables,
    names.own_code_keeps_its_variables,
    names.no_constant_is_assigned,
    names.nothing_is_declared_twice,
    names.no_function_is_defined_twice,
    names.no_key_is_given_twice,
    names.no_import_is_shadowed,
    names.declarations_precede_their_uses,
    names.removed_names_are_unused,
    names.fields_have_the_same_type,
    calls.formats_are_in_the_same_place,
)
"""These cannot fail where the result is upstream's very file."""
CHECKS_IN_THE_TREE: tuple[Check, ...] = (
    calls.arguments_fit,
    calls.other_callers_still_fit,
    names.removed_names_are_unused_elsewhere,
    names.modules_are_listed,
)


def verify(draft: Draft) -> None:
    """Raises `RefusedError` with the first reason."""
    for file in edited_files(draft):
        in_file = () if file.merged.source == file.after.source else CHECKS_IN_THE_FILE
        for check in (*in_file, *CHECKS_IN_THE_TREE) if file.path in draft.origins else (parses_no_worse,):
            if reason := next(check(file), ""):
                raise RefusedError(reason)
    judged = judge_patch(draft.judge.after(draft.edits), draft.patch, draft.later)
    if not judged.status.clean and any(hunk.weight is not Weight.NONE for hunk in judged.hunks):
        raise RefusedError(with_lines_after(why_unmended([judged]), [edit.undone for edit in draft.edits]))


def why_unmended(patches: Sequence[JudgedPatch]) -> str:
    """The hunk that a scan of the ported tree does not recognise."""
    hunks = (hunk for judged in patches if judged.status is not Status.FIXED for hunk in judged.hunks)
    worst = min(hunks, key=lambda hunk: (hunk.status.clean, hunk.facts is None), default=None)
    if worst is None:
        return "the patch changes no file's content"
    line = f":{worst.facts.part.unit.line(worst.facts.span[0])}" if worst.facts else ""
    place = f"{worst.hunk.name} at " if worst.hunk and worst.hunk.name else ""
    return f"the result would not count as fixed: in {place}{worst.path or worst.change.path}{line}, {worst.reason}"


def _added_errors(old: Unit, new: Unit) -> int:
    """In C, one macro can derail the parser for the rest of a file, so only the functions that differ are parsed."""
    if not new.language.preprocessed or new.language.declaration_query:
        return (errors := count_errors(new.source, new.language)) and errors - count_errors(old.source, old.language)

    def is_broken(part: Part | None) -> bool:
        return bool(part and part.name and count_errors(part.unit.source[part.start : part.end], CPP))

    return sum(is_broken(diff.after) and not is_broken(diff.before) for diff in diff_units(old, new))


def _opened(old: Unit, new: Unit) -> int:
    """How many more brackets an edit opens than it closes."""

    def balance(part: Part | None) -> int:
        texts = part.body.texts if part else []
        return sum(map(texts.count, OPENERS)) - sum(map(texts.count, CLOSERS))

    return sum(balance(diff.after) - balance(diff.before) for diff in diff_units(old, new))
