"""What a finding shows of each hunk: its place in the tree, the facts there, and the rule that decided."""

from collections.abc import Iterator

from upfix.results import Evidence
from upfix.scan.hunks import diff_text
from upfix.scan.judge import Judged
from upfix.scan.rules import Case
from upfix.scan.versions import Era

_SHOWN_LINES = 4
_LONGEST_TEXT = 4000


def evidence_of(judged: Judged, commit: str) -> Evidence:
    """A hunk for which the tree has no file goes by upstream's path."""
    line, first, text = excerpt(judged)
    hunk = diff_text(judged.hunk)[:_LONGEST_TEXT] if judged.hunk else ""
    function = judged.facts.part.name if judged.facts else judged.hunk.name if judged.hunk else ""
    how = function, judged.rule, judged.weight.value, tuple(_facts(judged.case) if judged.case else ())
    return Evidence(
        judged.path or judged.change.path, line, judged.status, judged.reason, commit, text, first, hunk, *how
    )


def excerpt(judged: Judged) -> tuple[int, int, str]:
    """The line of a hunk's place in the tree, and the first line and the text of a stretch around it."""
    if judged.facts is None:
        return 1, 0, ""
    unit, (start, end) = judged.facts.part.unit, judged.facts.span
    first, text = unit.lines_around(start, end, _SHOWN_LINES)
    return unit.line(start), first, text[:_LONGEST_TEXT].decode(errors="replace")


def _facts(case: Case) -> Iterator[str]:
    if case.era is not Era.UNKNOWN:
        edits = "as upstream had it" if case.untouched else "the tree's own"
        yield f"the file is nearest to a version from {case.era.name.lower()} the fix, and the code here is {edits}"
    if facts := case.facts:
        shares = {"the code around it": facts.context, "what it adds": facts.added, "what it removes": facts.kept}
        yield "found " + ", ".join(f"{share:.0%} of {what}" for what, share in shares.items() if share is not None)
        for old, new in facts.placement.renames.items():
            yield f"{b''.join(old).decode(errors='replace')} is spelled {b''.join(new).decode(errors='replace')} here"
