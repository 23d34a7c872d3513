"""The site as files, for any web host: read-only, and searched in the browser."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from upfix.api.export import Exported, Selection, selected_ids
from upfix.api.search import PAGE_SIZE, Search
from upfix.api.show import branches_of, plan_for, shown_of
from upfix.api.stats import stats_of
from upfix.api.stored import chosen_fixes, contents_of
from upfix.errors import InputError
from upfix.model import Fix, Progress, no_progress
from upfix.publishing import published
from upfix.store.database import Store, open_store
from upfix.store.fixes import Facet, Page, facets_of, ids_having, words_of
from upfix.web.links import FileLinks
from upfix.web.pages import CHOICES, Pages
from upfix.web.rendering import STATIC
from upfix.web.site_folder import write_site

_PATHS = FileLinks("")


def export_site(
    folder: Path,
    ids: Sequence[str] = (),
    *,
    selection: Selection | None = None,
    home: Path | None = None,
    progress: Progress = no_progress,
) -> Exported:
    """Write the whole store, or the fixes `ids` that pass `selection`, in place of an earlier copy in `folder`."""
    selection, result = selection or Selection(), Exported()
    selection = replace(selection, with_inferred=True)  # the pages mark them
    whole = not ids and selection == Selection(with_inferred=True)
    with open_store(home) as store:
        names = ids_having(store, "severity") if whole else selected_ids(store, ids, selection, result.left_out)
        if not (names or whole):
            raise InputError("nothing to export: no fix passes the filters")
        result.fixes = len(names)
        fixes = [published(fix) for fix in chosen_fixes(store, names)]
        write_site(folder, _files(store, fixes, whole, progress))
    return result


def _files(store: Store, fixes: list[Fix], whole: bool, progress: Progress) -> Iterator[tuple[str, str]]:
    """The charts are of the whole store, so a copy of a part has none."""
    top, listed, deep = (Pages(FileLinks("../" * depth), static=True, has_dataset=whole) for depth in range(3))
    yield from ((f"static/{file.name}", file.read_text("utf-8")) for file in STATIC.iterdir())
    if whole:
        yield _PATHS.page("dataset"), top.dataset(store, stats_of(store, progress))
    fixes = sorted(fixes, key=lambda fix: (fix.advisory.published, fix.id), reverse=True)
    yield "static/index.js", f"const FIXES = {json.dumps([_entry(top, fix) for fix in fixes])};\n"
    choices = _choices(fixes)
    for number, start in enumerate(range(0, max(len(fixes), 1), PAGE_SIZE), 1):
        found = Page(tuple(fixes[start : start + PAGE_SIZE]), len(fixes))
        yield _PATHS.search(page=number), (listed if start else top).search(Search(page=number), found, choices)
    contents = contents_of(store)
    for done, fix in enumerate(fixes):
        progress("Writing pages", done, len(fixes))
        shown = replace(shown_of(store, fix, "", contents), has_clone=False)  # the reader's store is another
        yield _PATHS.fix(fix.id), deep.fix(shown, contents)
        for branch in branches if len(branches := branches_of(fix)) > 1 else ():
            on_branch = replace(shown, plan=plan_for(fix, branch), branch=branch)
            yield _PATHS.branch(fix, branch), deep.fix(on_branch, contents)
        yield from ((_PATHS.patch(fix, patch), deep.patch(fix, patch, contents)) for patch in fix.patches)


def _entry(pages: Pages, fix: Fix) -> dict[str, object]:
    """What `search.js` knows of a fix."""
    return {
        "id": fix.id,
        "aliases": fix.advisory.aliases,
        "cvss": fix.advisory.cvss,
        "patches": len(fix.patches),
        "words": words_of(fix),
        "facets": sorted({f"{facet}={value}" for facet, value in facets_of(fix) if facet != "commit"}),
        "row": pages.render("row.html", fix=fix),
    }


def _choices(fixes: list[Fix]) -> dict[Facet, list[str]]:
    pairs = sorted({pair for fix in fixes for pair in facets_of(fix)})
    return {facet: [value for name, value in pairs if name == facet][:most] for facet, most in CHOICES.items()}
