"""A port for the terminal: each patch with how it was ported, each refusal with why, and what is left."""

from rich.console import Console
from rich.text import Text

from upfix.api.fix import FixReport
from upfix.code.markers import marked_lines
from upfix.report.checks import print_checks
from upfix.report.diff import coloured
from upfix.report.plain import count, one_line, printable, short
from upfix.report.prose import print_next, print_wrapped
from upfix.report.scan_text import print_summary, print_table
from upfix.results import Chain, Conflict, PortedPatch, Refusal, Rung, Size, Status

RUNGS = {
    Rung.MIRROR: ("upstream's own backport", "dim"),
    Rung.LINES: ("merged by lines", "dim"),
    Rung.TOKENS: ("merged by tokens", "cyan"),
    Rung.PREREQUISITES: ("with prerequisites", "cyan"),
    Rung.MODEL: ("adapted by a language model: review it", "yellow"),
    Rung.RESOLVED: ("resolved, not merged by upfix", "cyan"),
    Rung.CONFLICTS: ("left to finish", "red"),
    Rung.UPGRADE: ("upstream's release", "cyan"),
    Rung.REPAIR: ("upfix's own, not upstream's: review it", "yellow"),
}
_UNKNOWN_TITLES = {
    True: "Ported, but not known to be the whole fix",
    False: "Not ported, as it is not known whether the tree needs them",
}
_MOST_CONFLICTS = 3
_MOST_LINES = 24


def print_fix(out: Console, report: FixReport) -> None:
    several_copies = len({finding.root for finding in report.port.scan.findings} - {None}) > 1
    heading = ""
    for ported in report.port.patches:
        if heading != (heading := ", ".join(map(short, ported.ids)) + f" in {ported.root}" * several_copies):
            print_wrapped(out, heading, style="bold")
        _print_patch(out, ported)
        print_checks(out, report.checks_of(ported))
    if report.port.patches:
        out.print()
    _print_refusals(out, report, several_copies)
    mended = {(finding.id, finding.root) for finding in report.port.mended}
    unknown = [finding for finding in report.now.to_do if finding.status is Status.UNKNOWN]
    if report.stopped:  # markers, and code that the user has vouched for, scan as unknown until the end
        unknown = [finding for finding in unknown if not report.port.patches_of(finding)]
    for was_ported, title in _UNKNOWN_TITLES.items():
        if listed := [finding for finding in unknown if ((finding.id, finding.root) in mended) is was_ported]:
            out.print(title, style="bold")
            print_table(out, report.now, listed)
            out.print()


def print_fix_summary(out: Console, report: FixReport) -> None:
    port = report.port
    for note in report.notes:
        print_wrapped(out, note)
    if report.stopped:
        _print_stop(out, report)
    elif port.edits:
        done = {
            "diff": "The diff holds",
            "write": "Wrote",
            "commit": "Committed",
            "series": f"{report.series} holds",
        }[report.output]
        sizes = f"{count(len(port.patches), 'patch', 'patches')}, {count(len(port.edits), 'file')}"
        print_wrapped(out, f"{done} {count(len(port.mended), 'fix', 'fixes')} ({sizes}).", style="bold")
    elif not report.now.under_way:
        out.print("Nothing could be ported." if port.refusals else "Nothing to port.", style="bold")
    _print_alternatives(out, report)
    if report.check:
        print_wrapped(out, f"`{report.check}` passes with them.")
    if report.sandbox and report.sandbox.caveat:
        print_wrapped(out, f"Note: {report.sandbox.caveat}.", style="yellow")
    if not (report.stopped and report.now.under_way):  # no status is final while a patch is left to finish
        print_summary(out, report.now, lead="The tree has ")
    elif report.now.recovered:
        print_wrapped(out, report.now.recovered)


def size_words(size: Size) -> str:
    return f"{count(size.lines, 'line')} in {count(size.files, 'file')}"


def _print_alternatives(out: Console, report: FixReport) -> None:
    for way in report.alternatives:
        port = f"The port changes {size_words(way.port)}. " if way.port.files else ""
        copy = "" if way.root == "." else f" of {way.root}"
        print_wrapped(out, f"{port}An upgrade{copy} to {way.release} would change about {size_words(way.upgrade)}.")
    if report.alternatives:
        print_next(out, report.alternatives[0].command, "To see that: ")


def _print_stop(out: Console, report: FixReport) -> None:
    *earlier, attempt = report.port.patches
    after = f", after {count(len(earlier), 'patch', 'patches')}" if earlier else ""
    print_wrapped(out, f"Stopped at {attempt.patch.commit[:10]} ({attempt.patch.subject}){after}.", style="bold")
    if report.output == "diff":
        return
    places = [f"{edit.path}:{lines.start + 1}" for edit in attempt.edits for lines in marked_lines(edit.after or b"")]
    for place in places:
        print_wrapped(out, f"Conflict at {place}", 2, "red")
    if places:
        print_wrapped(out, "Resolve the conflicts. To leave the fix out, give --skip; to undo the port, --abort.")
    else:
        print_wrapped(out, "Mend the files. If they are right as they are, add --accept; or give --skip or --abort.")


def _print_patch(out: Console, ported: PortedPatch) -> None:
    patch, (how, style) = ported.patch, RUNGS[ported.rung]
    name = patch.commit[:10] or ("own repair" if ported.rung is Rung.REPAIR else "own record")
    subject = Text(one_line(patch.subject))
    subject.truncate(max(20, out.width - len(how) - 17), overflow="ellipsis")
    out.print(
        Text.assemble("  ", (name, "yellow"), "  ", subject, (f" ({how})", style)),
        soft_wrap=True,
    )
    if patch.certainty == "inferred":
        print_wrapped(out, f"inferred, so check that it is the fix: {patch.reason}", 14, "yellow")
    elif patch.source == "discovered":
        print_wrapped(out, f"discovered: {patch.reason or 'no advisory lists it'}", 14, "dim")
    for note in ported.notes:
        print_wrapped(out, note, 14, "dim")


def _print_refusals(out: Console, report: FixReport, several_copies: bool) -> None:
    alike: dict[object, list[Refusal]] = {}
    for refusal in report.port.refusals:
        key = refusal.finding.root, refusal.reason, refusal.conflicts, refusal.path, refusal.line
        alike.setdefault(key, []).append(refusal)
    for refusals in alike.values():
        first = refusals[0]
        root, reason, conflicts = first.finding.root, first.reason, first.conflicts
        ids = ", ".join(short(refusal.finding.id) for refusal in refusals)
        verb = "Left to finish" if report.has_markers(first.finding) else "Refused"
        print_wrapped(out, f"{verb}: {ids}" + f" in {root}" * several_copies, style="bold red")
        cause, _, output = reason.partition("\n")
        if first.path and not conflicts:
            place = f"{_place(first.path, first.line)}: "
            print_wrapped(out, place + cause.removeprefix(f"{first.commit[:10]}: ").removeprefix(place), 2, "bold")
        elif not any(cause.endswith(conflict.reason) for conflict in conflicts[:_MOST_CONFLICTS]):
            print_wrapped(out, cause, 2)
        _print_lines(out, "", output)
        for conflict in conflicts[:_MOST_CONFLICTS]:
            _print_conflict(out, conflict)
        if (more := len(conflicts) - _MOST_CONFLICTS) > 0:
            out.print(f"  and {count(more, 'more hunk')}; --format json lists them", style="dim")
        if first.chain:
            _print_chain(out, first.chain)
        if not report.stopped:
            lead = "To accept them" if first.chain else "To finish it by hand" if first.commit else "Run"
            print_next(out, first.command, f"  {lead}: ")
        out.print()


def _print_chain(out: Console, chain: Chain) -> None:
    size = f"{count(len(chain.patches), 'prerequisite')}, of {count(chain.lines, 'changed line')} of code"
    excess = "is too much" if chain.is_self_contained else "reaches too far beyond the fix"
    print_wrapped(out, f"This patch ports after {size}. That {excess} to come unasked:", 2)
    for ported in chain.patches:
        print_wrapped(out, f"{ported.patch.commit[:10]} {ported.patch.subject}" + " (in part)" * ported.is_part, 4)


def _place(path: str, line: int) -> str:
    return f"{path}:{line}" if line else path


def _print_conflict(out: Console, conflict: Conflict) -> None:
    print_wrapped(out, f"{_place(conflict.path, conflict.line)}: {conflict.reason}", 2, "bold")
    _print_lines(out, f"Upstream's hunk, from {conflict.commit[:10]}:", conflict.hunk, is_diff=True)
    _print_lines(out, "The tree there:", conflict.tree_text)
    _print_lines(
        out,
        "Upstream commits that made them differ (name one as an ID to port it first):",
        "\n".join(conflict.differing_commits),
    )


def _print_lines(out: Console, title: str, text: str, *, is_diff: bool = False) -> None:
    if not text.strip():
        return
    if title:
        print_wrapped(out, title, 4, "dim")
    mark = int(is_diff)
    lines = [line[:mark] + line[mark:].expandtabs(4) for line in printable(text).rstrip("\n").split("\n")]
    shown = lines[:_MOST_LINES] + [f"… {len(lines) - _MOST_LINES} more lines"] * (len(lines) > _MOST_LINES)
    body = coloured("\n".join(shown), " " * 6) if is_diff else "\n".join(" " * 6 + line for line in shown)
    out.print(body, soft_wrap=True)
