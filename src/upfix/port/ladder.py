"""The ways to port one patch, from the surest to the least sure. The first whose result passes every check is taken."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from upfix.code.renames import Phrase
from upfix.model import Patch
from upfix.port.draft import Draft, RefusedError
from upfix.port.files import merge_functions, merge_whole_file, port_code
from upfix.port.needs.prerequisites import RenamedError, supply
from upfix.port.needs.providers import settle_imports
from upfix.port.shipping.extras import port_extras
from upfix.port.shipping.outputs import note_outputs, without_outputs
from upfix.port.verify import verify
from upfix.scan.judge import Judge

Attempt = Callable[[Draft], None]
"""Makes the patch's changes to the code in a new draft. What does not fit goes to `Draft.stuck`."""


def by_functions(draft: Draft) -> None:
    """Each function by its lines where they merge, and else by its statements."""
    port_code(draft, partial(merge_functions, try_lines=True))


def by_statements(draft: Draft) -> None:
    """Lines may merge and still put new code on the wrong side of the tree's own."""
    port_code(draft, partial(merge_functions, try_lines=False))


def by_files(draft: Draft) -> None:
    """As git does, for code whose structure could not be read, and for functions that the patch moves."""
    port_code(draft, merge_whole_file)


LADDER: tuple[Attempt, ...] = (by_functions, by_statements, by_files)


def port_patch(judge: Judge, patch: Patch, later: Sequence[Patch], ladder: Sequence[Attempt] = LADDER) -> Draft:
    """Raises the first rung's `RefusedError` where none will do. `later` has the patches that follow in the fix."""
    portable = without_outputs(judge, patch)
    start = Draft(judge, portable, later, list(judge.hunks(portable, later)))
    refusals: list[RefusedError] = []
    tried: list[dict[str, bytes | None]] = []
    for attempt in ladder:
        if attempt is by_statements and refusals[-1].stuck:  # what was stuck had been tried by statements
            continue
        try:
            if draft := _climb(attempt, start, {}, tried):
                note_outputs(draft, patch)
                return draft
        except RefusedError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _climb(
    attempt: Attempt, start: Draft, renames: dict[Phrase, Phrase], tried: list[dict[str, bytes | None]]
) -> Draft | None:
    """None where a rung gives what an earlier one did."""
    draft = replace(start, renames=renames, contents={}, origins={}, notes=[], stuck=[])
    attempt(draft)
    if draft.stuck:
        raise RefusedError(draft.stuck[0].reason, tuple(draft.stuck))
    if draft.contents in tried and not renames:
        return None
    tried.append(dict(draft.contents))
    try:
        supply(draft)
        settle_imports(draft)
        verify(draft)
        port_extras(draft)
    except RenamedError as found:
        return _climb(attempt, start, renames | found.renames, tried)
    except RefusedError as error:
        error.draft = draft
        raise
    return draft
