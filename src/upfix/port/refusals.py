"""Says what blocks a port, and where in the user's own files.

A port is made in memory, after other ports. The steps that refuse it count lines in the files as they see them, so each
line is taken back here to the file on disk.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from upfix.code.lines import nearest_line
from upfix.code.merge import split_lines
from upfix.code.statements import Statement
from upfix.model import Patch
from upfix.port.chains.blame import differing_commits
from upfix.port.check import Fault
from upfix.port.draft import Draft, RefusedError, Stuck
from upfix.port.edited import edited_files
from upfix.results import Conflict, FileEdit, Finding, Port, PortedPatch, Refusal, Rung, net_edits
from upfix.scan.evidence import excerpt
from upfix.scan.hunks import diff_text
from upfix.scan.judge import Judge, Judged

_PLACE = re.compile(r"([\w./+@-]+)(?::|\(|\", line )(\d+)")
"""A file and line, as compilers and tracebacks give them."""
_NAME = re.compile(r"[A-Za-z_$][\w$]*")


def refusal_of(finding: Finding, judge: Judge, patch: Patch, error: RefusedError) -> Refusal:
    """`judge` has the tree that the patch was tried on."""
    conflicts = tuple(_conflict(judge, patch, stuck) for stuck in error.stuck)
    path, line = (conflicts[0].path, conflicts[0].line) if conflicts else _place(judge, patch, error)
    refusal = Refusal(finding, f"{patch.commit[:10]}: {error}", conflicts, patch.commit, path, line, chain=error.chain)
    moved = renumbered(refusal, _back_to_disk(judge))
    on_disk = (judge.unedited or judge.tree).read(path)
    if line and _line_at(judge.tree.read(path), line) != _line_at(on_disk, moved.line):
        return _with_remark(moved, "an earlier patch of this run writes that code")
    return moved


def _line_at(content: bytes | None, line: int) -> list[bytes]:
    return split_lines(content or b"")[line - 1 : line]


def _with_remark(refusal: Refusal, remark: str) -> Refusal:
    first = [replace(conflict, reason=f"{conflict.reason} ({remark})") for conflict in refusal.conflicts[:1]]
    return replace(refusal, reason=f"{refusal.reason} ({remark})", conflicts=(*first, *refusal.conflicts[1:]))


def _back_to_disk(judge: Judge) -> list[FileEdit]:
    """The edits from a tree in memory to the one on disk."""
    disk = judge.unedited or judge.tree
    return [FileEdit(path, content, disk.read(path)) for path, content in judge.tree.edited.items()]


def after_failed_check(refusal: Refusal, trial: Port, fault: Fault) -> Refusal:
    """Adds the patch and the place to the refusal of a fix whose port, `trial`, failed a compiler or a command."""
    own = trial.patches_of(refusal.finding)
    if not own:
        return refusal
    places = (
        (edit.path, nearest_line(edit.after or b"", edit.before or b"", int(line)))
        for name, line in _PLACE.findall(refusal.reason)
        for edit in trial.edits
        if edit.path in _paths(own) and (f"/{name}".endswith(f"/{edit.path}") or edit.path.endswith(f"/{name}"))
    )
    # The default checks start with a place in the user's own file. A command names places in the ported one.
    start = re.match(r"([^`\n]+?):(\d+): ", refusal.reason)
    path, line = (start[1], int(start[2])) if start else next(places, ("", 0))

    def suspicion(ported: PortedPatch) -> tuple[bool, bool]:
        return ported.rung in (Rung.MODEL, Rung.RESOLVED), path in _paths([ported])

    def shows_fault(ported: PortedPatch) -> bool:
        """The user could not mend a fault at a stop that comes before it."""
        if ported is own[-1] or ported.rung is Rung.MODEL:
            return True
        so_far = trial.patches[: trial.patches.index(ported) + 1]
        return bool(fault(replace(trial, patches=so_far).edits))

    suspect = next(filter(shows_fault, sorted(own, key=suspicion)[::-1]))
    return replace(refusal, commit=suspect.prerequisite_of or suspect.patch.commit, path=path, line=line)


def renumbered(refusal: Refusal, edits: Sequence[FileEdit]) -> Refusal:
    """With its lines as they are after `edits`. What a command printed stays as it is."""
    files = {edit.path: edit for edit in net_edits(edits)}

    def moved(path: str, line: int) -> int:
        edit = files.get(path)
        return nearest_line(edit.before or b"", edit.after or b"", line) if edit else line

    cause, line_end, output = refusal.reason.partition("\n")
    conflicts = tuple(replace(conflict, line=moved(conflict.path, conflict.line)) for conflict in refusal.conflicts)
    reason = with_lines_after(cause, edits) + line_end + output
    return replace(refusal, reason=reason, conflicts=conflicts, line=moved(refusal.path, refusal.line))


def with_lines_after(text: str, edits: Sequence[FileEdit]) -> str:
    """`text` with each `path:line` as it is after `edits`."""
    for edit in net_edits(edits):
        pieces = re.split(rf"(?<![\w./-])({re.escape(edit.path)}:)(\d+)", text)
        pieces[2::3] = [str(nearest_line(edit.before or b"", edit.after or b"", int(line))) for line in pieces[2::3]]
        text = "".join(pieces)
    return text


def _paths(patches: Sequence[PortedPatch]) -> set[str]:
    return {edit.path for ported in patches for edit in ported.edits}


def _conflict(judge: Judge, patch: Patch, stuck: Stuck) -> Conflict:
    judged = stuck.judged
    hunk = diff_text(judged.hunk) if judged.hunk else ""
    in_the_way = _in_the_way(judged, stuck.reason)
    commits = differing_commits(judge, patch, judged, in_the_way)
    line = judged.facts.part.line(in_the_way[0]) if judged.facts and in_the_way else _line_of(judge, judged)
    path = judged.path or judged.change.path
    return Conflict(patch.commit, path, line, stuck.reason, hunk, excerpt(judged)[2], commits)


def _in_the_way(judged: Judged, reason: str) -> list[Statement]:
    """The tree's statements at a hunk's place that are not upstream's. If the reason quotes some, only those."""
    if (facts := judged.facts) is None:
        return []
    theirs = {statement.words for statement in facts.hunk.function.diff.before.code}
    others = [statement for statement in facts.statements if statement.words not in theirs]
    return [statement for statement in others if facts.part.body.quote(statement) in reason] or others


def _line_of(judge: Judge, judged: Judged) -> int:
    """Where the tree has a hunk's code, or would have it. 0 where it lacks the file."""
    if judged.facts or not judged.path:
        return excerpt(judged)[0] if judged.path else 0
    if judged.hunk is None:
        return 1
    function, old = judged.hunk.function, judged.hunk.old
    part, statement = (function.before, old[0]) if old else (function.after, judged.hunk.new[0])
    assert part
    return nearest_line(part.unit.source, judge.tree.read(judged.path) or b"", part.line(statement))


def _place(judge: Judge, patch: Patch, error: RefusedError) -> tuple[str, int]:
    """The one that the reason gives; else where the port uses a name that the reason gives; else the first hunk's."""
    reason = str(error)
    given = ((path, int(line)) for path, line in _PLACE.findall(reason) if judge.tree.read(path) is not None)
    uses = _uses_of_names(error.draft, reason) if error.draft else ()
    hunks = ((judged.path, _line_of(judge, judged)) for judged in judge.hunks(patch) if judged.path)
    return next((place for places in (given, uses, hunks) for place in places), ("", 0))


def _uses_of_names(draft: Draft, reason: str) -> Iterator[tuple[str, int]]:
    """Where the ported files use the names in a reason that the port brings or removes, the rarest name first."""
    found = []
    for file in edited_files(draft):
        for name in dict.fromkeys(word.encode() for word in _NAME.findall(reason)):
            if file.merged.language.is_name(name) and file.own.count(name) != file.merged.count(name):
                found.append((file.own.count(name), file, name))
    for _, file, name in sorted(found, key=lambda item: item[0]):
        added = [(new.part, at) for new in file.new_code for at in new.tokens if new.part.body.texts[at] == name]
        for part, at in added or file.merged.occurrences(name):
            line = part.line(part.body.statement_at(at))
            yield file.path, nearest_line(file.merged.source, file.own.source, line)
