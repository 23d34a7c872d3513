"""A scan's report with the proposed port: a page of the site, or one file that needs nothing else."""

from base64 import b64encode
from collections.abc import Sequence
from datetime import UTC, datetime
from hashlib import sha256

from markupsafe import Markup

from upfix.api.fix import FixReport
from upfix.publishing import public_tree, published
from upfix.report.fix_text import RUNGS
from upfix.report.scan_text import status_word, tally
from upfix.web.rendering import STATIC, render


def scan_html(report: FixReport, command: Sequence[str] = ()) -> str:
    """The report as a file. It is ASCII, so that no terminal's or shell's encoding can harm it.

    `command` is the `upfix fix` that makes the same port, if that takes more than the tree.
    """
    style = (STATIC / "site.css").read_text("ascii")
    policy = f"default-src 'none'; style-src 'sha256-{b64encode(sha256(style.encode()).digest()).decode()}'"
    values = report_values(report, datetime.now(UTC), command)
    page = render("report_file.html", style=Markup(style), policy=policy, links=None, **values)
    return page.encode("ascii", "xmlcharrefreplace").decode()


def report_values(
    report: FixReport, scanned: datetime, command: Sequence[str] = (), *, private: bool = False
) -> dict[str, object]:
    """What the template `report.html` takes. Only on a `private` page do commands have the tree's whole path."""
    given = report.now.tree
    tree = str(given if private else public_tree(given))
    report = published(report, tree=given)
    return {
        "report": report.now,
        "port": report.port,
        "tree": tree,
        "name": report.now.tree.resolve().name,
        "fix_command": [tree if word == str(given) else word for word in command] or ["upfix", "fix", tree],
        "scanned": scanned,
        "mended": set(report.port.mended),
        "refusals": {refusal.finding: refusal for refusal in report.port.refusals},
        "rungs": {rung: words for rung, (words, _) in RUNGS.items()},
        "status_word": status_word,
        "tally": tally,
    }
