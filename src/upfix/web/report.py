"""A scan's report with the proposed port: a page of the site, or one file that needs nothing else."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

from markupsafe import Markup

from upfix.api.fix import FixReport
from upfix.api.fix_options import FixOptions
from upfix.api.fix_report import with_commands
from upfix.code.diff import unified_diff
from upfix.git.urls import is_url
from upfix.publishing import public_tree, published
from upfix.report.copies_text import copy_cells
from upfix.report.fix_text import RUNGS
from upfix.report.scan_text import status_word, tally
from upfix.results import Finding, Port
from upfix.web.links import file_name
from upfix.web.rendering import STATIC, render


@dataclass(frozen=True, slots=True)
class Proposal:
    """A port that can be taken from the page."""

    port: Port
    command: tuple[str, ...]
    """The one that writes it."""
    file_name: str
    diff: bytes

    @property
    def address(self) -> str:
        """The page holds the bytes, so that what is saved is what was shown, whatever was scanned since."""
        return f"data:text/x-diff;base64,{b64encode(self.diff).decode()}"

    @property
    def is_text(self) -> bool:
        """A clipboard would change bytes that are not UTF-8."""
        return self.diff.decode(errors="replace").encode() == self.diff


class Commands:
    """Those of a report, with the options of its scan."""

    def __init__(self, tree: Path, options: FixOptions) -> None:
        self._tree, self._options = tree, options

    def fix(self, ids: Sequence[str], *, conflicts: bool = False) -> tuple[str, ...]:
        return replace(self._of(ids), write=True, conflicts=conflicts).command(self._tree)

    def with_prerequisites(self, name: str) -> tuple[str, ...]:
        """They are known to let one patch in. Without `--conflicts`, another patch could have the fix refused again."""
        return replace(self._of([name]), all_prerequisites=True, conflicts=True, write=True).command(self._tree)

    def explain(self, name: str) -> tuple[str, ...]:
        return ("upfix", "scan", *self._of([name]).command(self._tree)[2:], "--explain")

    def _of(self, ids: Sequence[str]) -> FixOptions:
        """With ids, the store knows the upstreams."""
        return replace(self._options, ids=tuple(ids), upstreams=()) if ids else self._options


def scan_html(report: FixReport) -> str:
    """The report as a file. It is ASCII, so that no terminal's or shell's encoding can harm it.

    Unless `fix` made `report` with `separately`, each fix is offered only together with all others.
    """
    style, script = ((STATIC / name).read_text("ascii") for name in ("site.css", "site.js"))
    policy = f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}"
    values = report_values(report, datetime.now(UTC))
    page = render("report_file.html", style=Markup(style), script=Markup(script), policy=policy, links=None, **values)
    return page.encode("ascii", "xmlcharrefreplace").decode()


def report_values(report: FixReport, scanned: datetime, *, private: bool = False) -> dict[str, object]:
    """What the template `report.html` takes. Only on a `private` page do commands have local paths."""
    given, name = report.now.tree, report.now.tree.resolve().name
    tree = given.absolute() if private else public_tree(given)
    options = report.options if private else _without_paths(report.options)
    # With an upstream or a catalogue left out, only the ids hold a command to the same fixes.
    ids_for_all: tuple[str, ...] = ()
    if options != report.options:
        ids_for_all = _ids(report.port.mended)
        options = replace(options, ids=options.ids or _ids(report.now.to_do))
    report = published(report, tree=given)
    report = with_commands(replace(report, now=replace(report.now, tree=tree)), options)
    commands = Commands(tree, options)

    def proposal(port: Port, ids: Sequence[str], stem: str) -> Proposal:
        return Proposal(port, commands.fix(ids), re.sub(r"[^\w.-]", "_", stem) + ".patch", unified_diff(port.edits))

    unread = {file.path for file in report.now.unread}
    return {
        "report": report.now,
        "port": report.port,
        "checks": report.checks,
        "alternatives": report.alternatives,
        "online_scan": report.online_scan,
        "name": name,
        "is_from_top": tree == Path(),
        "scanned": scanned,
        "copies": [
            [cell.plain for cell in copy_cells(copy, to_do, copy.path in unread)]
            for copy, to_do in sorted(report.now.copies.items(), key=lambda pair: not pair[1])
        ],
        "commands": commands,
        "whole": proposal(report.port, ids_for_all, name),
        "proposals": {fix: proposal(port, _ids(port.mended), fix) for fix, port in report.separate_ports},
        "mended": set(report.port.mended),
        "refusals": {refusal.finding: refusal for refusal in report.port.refusals},
        "rungs": {rung: words for rung, (words, _) in RUNGS.items()},
        "anchors": _anchors(report.now.findings),
        "status_word": status_word,
        "tally": tally,
    }


def _ids(findings: Iterable[Finding]) -> tuple[str, ...]:
    return tuple(sorted({finding.id for finding in findings}))


def _anchors(findings: Sequence[Finding]) -> dict[tuple[str, str, str | None], str]:
    """A finding's id, and what else it takes to tell it from the others. They last from one scan to the next."""
    keys = [(finding.id, finding.upstream, finding.root) for finding in findings]
    copies, upstreams = Counter(name for name, _, _ in keys), Counter((name, root) for name, _, root in keys)
    anchors = {}
    for name, upstream, root in keys:
        words = [name, root if copies[name] > 1 else "", upstream if upstreams[name, root] > 1 else ""]
        anchors[name, upstream, root] = "--".join(map(file_name, filter(None, words)))
    return anchors


def _without_paths(options: FixOptions) -> FixOptions:
    """The store remembers the clones."""
    upstreams = options.upstreams if all(map(is_url, options.upstreams)) else ()
    mirror = options.mirror if options.mirror and is_url(options.mirror) else None
    return replace(options, upstreams=upstreams, mirror=mirror, catalogues=())


def _digest(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
