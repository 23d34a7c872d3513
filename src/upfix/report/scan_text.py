"""A scan for the terminal: the inventory, a table for each copy with the gravest first, and what to do next."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from rich.console import Console
from rich.text import Text

from upfix.api.scan import ScanReport
from upfix.git.urls import public_name
from upfix.network import is_offline
from upfix.report.copies_text import print_copies
from upfix.report.plain import count, one_line, short
from upfix.report.prose import print_next, print_wrapped
from upfix.results import Basis, Checked, Copy, Finding, Status
from upfix.store.fixes import severity_of

_STYLES = {
    "critical": "bold red",
    "high": "red",
    "medium": "yellow",
    "missing": "red",
    "partial": "yellow",
    "unknown": "magenta",
    "fixed": "green",
    "absent": "dim",
    "ignored": "dim",
}
_FEW = 10
"""Up to this many findings, a table lists the clean ones too."""
_WIDE = 120
"""Below this many columns, a file goes by its name alone, unless another in the table has that name."""


def print_scan(out: Console, report: ScanReport, *, every: bool = False, explain: bool = False) -> None:
    print_copies(out, report, every=every)
    copies = {(copy.upstream, copy.root): copy for copy in report.scan.copies}
    by_copy: defaultdict[tuple[str, str | None], list[Finding]] = defaultdict(list)
    for finding in report.findings:
        by_copy[finding.upstream, finding.root].append(finding)
    for (upstream, root), findings in by_copy.items():
        if root is None:
            heading = f"{report.tree} holds no copy of {short(upstream)}"
            if any(file.upstream == public_name(upstream) for file in report.unread):
                print_wrapped(out, f"{heading} that can be checked: {tally(report, findings)}", style="bold")
                continue
        elif len(copies) > _FEW and not every and all(finding.status.clean for finding in findings):
            continue
        else:
            heading = _heading(report, copies.get((upstream, root), Copy(upstream, root)))
        print_wrapped(out, heading, style="bold")
        whole = every or len(findings) <= _FEW
        listed = [finding for finding in findings if whole or not finding.status.clean]
        print_table(out, report, listed)
        for finding in listed if explain else ():
            print_explanation(out, finding)
        if unlisted := [finding for finding in findings if not whole and finding.status.clean]:
            out.print(f"  {tally(report, unlisted)}; --all lists them", style="dim")
        out.print()


def _heading(report: ScanReport, copy: Copy) -> str:
    heading = f"{report.tree / (copy.path or copy.root)}: a copy of {short(copy.upstream or copy.name)}"
    if copy.release:
        return f"{heading}, nearest to {copy.release}"
    return f"{heading}, declared as {copy.declared_release}" if copy.declared_release else heading


def print_table(out: Console, report: ScanReport, findings: Sequence[Finding]) -> None:
    if not findings:
        return
    paths = {finding.evidence[0].path for finding in findings if finding.evidence}
    names = Counter(PurePosixPath(path).name for path in paths if out.width < _WIDE)
    rows = [_cells(report, finding, names) for finding in findings]
    heads = [Text(head, "dim") for head in ("Severity", "Fix", "Status", "Where", "About")]
    shown = [column for column in range(len(heads)) if any(row[column].plain not in ("", "-") for row in rows)]
    widths = [max(row[column].cell_len for row in (heads, *rows)) for column in range(len(heads))]
    for finding, row in zip((None, *findings), (heads, *rows), strict=True):
        line = Text("  ").join([Text(), *(row[n] + " " * (widths[n] - row[n].cell_len) for n in shown)])
        line.rstrip()
        line.truncate(max(out.width, sum(widths[n] + 2 for n in shown if n < 4)), overflow="ellipsis")
        out.print(line, soft_wrap=True)
        if finding and (rule := report.ignore(finding)):
            until = f" until {rule.expires}" if rule.expires else ""
            print_wrapped(out, f"{finding.status}, but ignored{until}: {rule.reason}", 6, "dim")
        elif finding and (finding.remedy or _needs_reason(finding)):
            print_wrapped(out, "; ".join(filter(None, (finding.reason, finding.remedy))), 6, "dim")


def _needs_reason(finding: Finding) -> bool:
    return not finding.status.clean and (finding.status, finding.basis) != (Status.MISSING, Basis.CODE)


def print_explanation(out: Console, finding: Finding) -> None:
    """For each hunk: its place, the rule that decided, what the rule went by, and upstream's change."""
    out.print()
    print_wrapped(out, f"{short(finding.id)} is {finding.status}: {finding.reason}", 2, "bold")
    print_wrapped(out, f"basis {finding.basis}, first fixed in {finding.fixed_in or 'no known release'}", 4, "dim")
    for item in finding.evidence:
        place = f"{item.path}:{item.line}" + (f", in {item.function}" if item.function else "")
        print_wrapped(out, f"{place}: {item.status}, as {item.note}", 4, _STYLES[item.status])
        for line in (f"patch {item.commit[:10]}, rule {item.rule}, weight {item.weight}", *item.facts):
            print_wrapped(out, line, 6)
        for line in (line for line in item.hunk.split("\n") if line.startswith(("+", "-"))):
            out.print(Text(f"      {line[0]} {one_line(line[1:])}", "dim"), no_wrap=True, overflow="ellipsis")


def print_summary(out: Console, report: ScanReport, lead: str = "") -> None:
    """The totals, and all that the table leaves out."""
    lines = [*report.notices]
    if report.findings:
        lines.append(f"{lead}{tally(report, report.findings)}.")
    if low := report.below_min_cvss:
        lines.append(f"Not shown, as they score below {report.min_cvss:g}: {tally(report, low)}.")
    if others := report.scan.other_upstreams:
        which = "other upstream" if report.scan.findings else "upstream"
        lines.append(f"The store knows {count(len(others), which)} with no code in this tree.")
    if others := report.scan.other_copies:
        lines.append(f"The tree has {count(len(others), 'other copy', 'other copies')}; name nothing to check all.")
    for line in lines:
        print_wrapped(out, line)
    for file in report.unread[:_FEW]:
        print_wrapped(out, f"Not checked: {file.path}: {file.reason}", style="yellow")
    if (more := len(report.unread) - _FEW) > 0:
        out.print(f"Not checked: {more} more; --format json lists them.", style="yellow")


def print_how_to_complete(out: Console, report: ScanReport, scan: Sequence[str]) -> None:
    """The commands that would check the copies which an offline run could not."""
    open_paths = {file.path for file in report.unread}
    if any(copy.checked is Checked.OFFLINE and copy.path in open_paths for copy in report.scan.copies):
        print_next(out, ["env", "-u", "UPFIX_OFFLINE"] * is_offline() + [*scan], "To complete the scan, run online: ")
        if "--mirror" not in scan:
            print_next(
                out, [*scan, "--offline", "--mirror", "DIR"], "For a part of it, with upstreams' clones in DIR: "
            )


def status_word(report: ScanReport, finding: Finding) -> str:
    return "ignored" if report.ignore(finding) else finding.status


def tally(report: ScanReport, findings: Iterable[Finding]) -> str:
    counts = Counter(status_word(report, finding) for finding in findings)
    return ", ".join(f"{counts[word]} {word}" for word in (*Status, "ignored") if counts[word])


def _cells(report: ScanReport, finding: Finding, names: Counter[str]) -> list[Text]:
    cvss, word, where = finding.advisory.cvss, status_word(report, finding), ""
    if finding.evidence:
        path = PurePosixPath(finding.evidence[0].path)
        where = f"{path.name if names[path.name] == 1 else path}:{finding.evidence[0].line}"
    level = severity_of(cvss)
    return [
        Text("-") if cvss is None else Text(f"{cvss:.1f} {level}", _STYLES.get(level, "") * (not finding.status.clean)),
        Text(short(finding.id)),
        Text(word, _STYLES[word]),
        Text(one_line(where)),
        Text(one_line(_opening(finding.advisory.description)[:300])),
    ]


def _opening(description: str) -> str:
    """Its first paragraph, often a summary or a commit's subject. Markdown's headings say nothing alone."""
    lines = (line for line in description.splitlines() if not line.startswith("##"))
    return "\n".join(lines).strip().partition("\n\n")[0]
