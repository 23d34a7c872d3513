"""The pages that the server and a static copy share."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from math import ceil
from typing import Any, NamedTuple

from markupsafe import Markup

from upfix.api.search import COMMIT_PATTERN, ID_PATTERN, PAGE_SIZE, SEVERITIES, Search
from upfix.api.show import Shown, branches_of
from upfix.api.stats import Stats
from upfix.dataset.records import Contents
from upfix.model import Fix, Patch
from upfix.report.graph import separate
from upfix.report.graph_svg import drawings
from upfix.report.graph_views import views
from upfix.store.corrections import commits_of, kind_of
from upfix.store.database import Store
from upfix.store.fixes import Facet, Page, count_by
from upfix.web.links import Links
from upfix.web.listings import FileDiff, change_diffs
from upfix.web.rendering import render

# A fix's page stays quick however large the fix: what it leaves out is on each patch's own page.
_FIX_FILES, _FIX_LINES, _FILE_LINES = 8, 500, 200
_PATCH_LINES = 25_000
_MOST_BARS = 12

CHOICES: dict[Facet, int] = {"upstream": 200, "cwe": 1000, "language": 100, "year": 200}
"""The facets whose values the search form offers, and how many at most."""


class RefusedForm(NamedTuple):
    message: str
    fields: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Pages:
    links: Links
    editable: bool = False
    static: bool = False
    """A copy in files: it has no trees and no API, and searches in the browser."""
    has_dataset: bool = True

    def render(self, template: str, **values: object) -> str:
        return render(template, site=self, links=self.links, **values)

    def search(
        self, query: Search, found: Page, choices: Mapping[Facet, Sequence[str]], collecting: Sequence[str] = ()
    ) -> str:
        """`collecting` is the command for an id that the store lacks."""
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
            collecting=collecting,
            patterns={"id": ID_PATTERN, "commit": COMMIT_PATTERN},
        )

    def fix(self, shown: Shown, contents: Contents, refused: RefusedForm | None = None) -> str:
        fix = shown.fix
        return self.render(
            "fix.html",
            shown=shown,
            fix=fix,
            branches=branches_of(fix),
            picks=_cherry_picks(shown.plan),
            views=[(view, Markup(drawings(fix, view))) for view in views(fix)] if fix.patches[1:] else [],
            separate=list(separate(fix).values()),
            history={(kind_of(made), commits_of(made)): made for made in shown.history},
            refused=refused,
            sent=refused.fields if refused else {},
            diffs=_first_diffs(shown.plan or fix.patches, contents),
        )

    def patch(self, fix: Fix, patch: Patch, contents: Contents) -> str:
        files = sorted(patch.files, key=lambda file: file.ancillary)
        return self.render("patch.html", fix=fix, patch=patch, diffs=change_diffs(files, contents, _PATCH_LINES))

    def dataset(self, store: Store, stats: Stats, uncounted: int = 0) -> str:
        """A bar that opens a search counts what that search finds."""
        return self.render(
            "dataset.html",
            stats=stats,
            uncounted=uncounted,
            languages=list(count_by(store, "language").items())[:_MOST_BARS],
            weaknesses=list(count_by(store, "cwe").items())[:_MOST_BARS],
            severities=[(name, stats.severities.get(name, 0)) for name in SEVERITIES],
        )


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
