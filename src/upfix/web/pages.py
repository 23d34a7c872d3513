"""The pages that the server and a static copy share."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from math import ceil

from markupsafe import Markup

from upfix.api.search import PAGE_SIZE, SEVERITIES, Search
from upfix.api.show import Shown, branches_of
from upfix.api.stats import Stats
from upfix.dataset.records import Contents
from upfix.dataset.statistics import TOTAL
from upfix.model import Fix, Patch
from upfix.report.graph import Edge, edges
from upfix.report.graph_svg import to_svg
from upfix.store.fixes import Facet, Page
from upfix.web.links import Links
from upfix.web.listings import FileDiff, change_diffs
from upfix.web.rendering import render

# A fix's page stays quick however large the fix: what it leaves out is on each patch's own page.
_FIX_FILES, _FIX_LINES, _FILE_LINES = 8, 500, 200
_PATCH_LINES = 25_000
_MOST_BARS = 12

CHOICES: dict[Facet, int] = {"upstream": 200, "cwe": 1000, "language": 100, "year": 200}
"""The facets whose values the search form offers, and how many at most."""


@dataclass(frozen=True, slots=True)
class Pages:
    links: Links
    editable: bool = False
    static: bool = False
    """A copy in files: it has no trees and no API, and searches in the browser."""
    has_dataset: bool = True

    def render(self, template: str, **values: object) -> str:
        return render(template, site=self, links=self.links, **values)

    def search(self, query: Search, found: Page, choices: Mapping[Facet, Sequence[str]]) -> str:
        usual = asdict(Search())
        filters = {name: value for name, value in asdict(query).items() if name != "page" and value != usual[name]}
        return self.render(
            "search.html",
            query=query,
            filters=filters,
            found=found,
            last_page=ceil(found.total / PAGE_SIZE),
            page_size=PAGE_SIZE,
            choices=choices,
            severities=SEVERITIES,
        )

    def fix(self, shown: Shown, contents: Contents) -> str:
        fix = shown.fix
        return self.render(
            "fix.html",
            shown=shown,
            fix=fix,
            branches=branches_of(fix),
            picks=_cherry_picks(shown.plan),
            graph=Markup(to_svg(fix, standalone=False)),
            edges=_grouped_edges(fix),
            diffs=_first_diffs(shown.plan or fix.patches, contents),
        )

    def patch(self, fix: Fix, patch: Patch, contents: Contents) -> str:
        files = sorted(patch.files, key=lambda file: file.ancillary)
        return self.render("patch.html", fix=fix, patch=patch, diffs=change_diffs(files, contents, _PATCH_LINES))

    def dataset(self, stats: Stats, uncounted: int = 0) -> str:
        return self.render(
            "dataset.html",
            stats=stats,
            uncounted=uncounted,
            languages=[(row.language, row.fixes) for row in stats.languages if row.language != TOTAL][:_MOST_BARS],
            weaknesses=[(row.cwe, row.fixes) for row in stats.cwes[:_MOST_BARS]],
            severities=[(name, stats.severities.get(name, 0)) for name in SEVERITIES],
        )


def _grouped_edges(fix: Fix) -> list[list[tuple[int, Edge]]]:
    """The edges with their numbers in the graph. Those that a merge brings in together share one entry."""
    return [list(group) for _, group in groupby(enumerate(edges(fix), 1), lambda pair: (pair[1].end, pair[1].relation))]


def _cherry_picks(plan: Sequence[Patch]) -> list[list[str]]:
    """A command for each upstream."""
    commands = []
    for _, group in groupby(plan, key=lambda patch: patch.upstream):
        patches = list(group)
        mainline = ["-m", "1"] * any(len(patch.parents) > 1 for patch in patches)
        commands.append(["git", "cherry-pick", "-x", *mainline, *(patch.commit[:12] for patch in patches)])
    return commands


def _first_diffs(patches: Sequence[Patch], contents: Contents) -> dict[str, list[FileDiff]]:
    """The first shipped files of these patches, by commit."""
    diffs: dict[str, list[FileDiff]] = {}
    room = _FIX_LINES
    shipped = [(patch.commit, file) for patch in patches for file in patch.files if not file.ancillary]
    for commit, file in shipped[:_FIX_FILES]:
        if room > 0:
            [diff] = change_diffs([file], contents, _FILE_LINES)
            diffs.setdefault(commit, []).append(diff)
            room -= len(diff.lines)
    return diffs
