"""The site as files, for any web host: read-only, and searched in the browser."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from upfix.api.export import Exported, Selection, selected_ids
from upfix.api.search import PAGE_SIZE, Search
from upfix.api.show import branches_of, shown_of
from upfix.api.stats import stats_of
from upfix.api.stored import chosen_fixes, contents_of
from upfix.collect.gaps import cause_of
from upfix.errors import InputError
from upfix.git.urls import public_name
from upfix.model import Fix, Progress, no_progress
from upfix.store.database import Store, open_store
from upfix.store.fixes import Facet, Page, facets_of, ids_having, words_of
from upfix.web.links import FileLinks
from upfix.web.pages import CHOICES, Pages
from upfix.web.rendering import STATIC

_MARK = "upfix-site.json"
_OWN = (_MARK, "index.html", "dataset.html", "fixes", "pages", "static")
"""What a copy consists of. Anything else in its folder is left alone."""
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
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    if not (folder / _MARK).exists() and (taken := [name for name in _OWN if (folder / name).exists()]):
        raise InputError(f"{folder / taken[0]} exists, and upfix did not write it: name another folder")
    selection, result = selection or Selection(), Exported()
    whole = not ids and selection == Selection()
    with open_store(home) as store:
        names = ids_having(store, "severity") if whole else selected_ids(store, ids, selection, result.left_out)
        if not (names or whole):
            raise InputError("nothing to export: no fix passes the filters")
        result.fixes = len(names)
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder, prefix=".upfix-") as scratch:
            fixes = [_without_paths(fix) for fix in chosen_fixes(store, names)]
            for path, text in _files(store, fixes, whole, progress):
                (file := Path(scratch, path)).parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text, "utf-8")
            _move_in(Path(scratch), folder)
    return result


def _move_in(scratch: Path, folder: Path) -> None:
    for name in _OWN:
        if (folder / name).exists():
            (folder / name).rename(scratch / f"old-{name}")
        if (scratch / name).exists():
            (scratch / name).rename(folder / name)


def _files(store: Store, fixes: list[Fix], whole: bool, progress: Progress) -> Iterator[tuple[str, str]]:
    """The charts are of the whole store, so a copy of a part has none."""
    top, listed, deep = (Pages(FileLinks("../" * depth), static=True, has_dataset=whole) for depth in range(3))
    yield _MARK, json.dumps({"format": 1})
    yield from ((f"static/{file.name}", file.read_text("utf-8")) for file in STATIC.iterdir())
    if whole:
        yield _PATHS.page("dataset"), top.dataset(stats_of(store, progress))
    fixes = sorted(fixes, key=lambda fix: (fix.advisory.published, fix.id), reverse=True)
    yield "static/index.js", f"const FIXES = {json.dumps([_entry(top, fix) for fix in fixes])};\n"
    choices = _choices(fixes)
    for number, start in enumerate(range(0, max(len(fixes), 1), PAGE_SIZE), 1):
        found = Page(tuple(fixes[start : start + PAGE_SIZE]), len(fixes))
        yield _PATHS.search(page=number), (listed if start else top).search(Search(page=number), found, choices)
    contents = contents_of(store)
    for done, fix in enumerate(fixes):
        progress("Writing pages", done, len(fixes))
        yield _PATHS.fix(fix.id), deep.fix(shown_of(store, fix, "", contents), contents)
        for branch in branches if len(branches := branches_of(fix)) > 1 else ():
            yield _PATHS.branch(fix, branch), deep.fix(shown_of(store, fix, branch, contents), contents)
        yield from ((_PATHS.patch(fix, patch), deep.patch(fix, patch, contents)) for patch in fix.patches)


def _entry(pages: Pages, fix: Fix) -> dict[str, object]:
    """What `search.js` knows of a fix."""
    return {
        "id": fix.id,
        "cvss": fix.advisory.cvss,
        "patches": len(fix.patches),
        "words": words_of(fix),
        "facets": sorted({f"{facet}={value}" for facet, value in facets_of(fix) if facet != "commit"}),
        "row": pages.render("row.html", fix=fix),
    }


def _choices(fixes: list[Fix]) -> dict[Facet, list[str]]:
    pairs = sorted({pair for fix in fixes for pair in facets_of(fix)})
    return {facet: [value for name, value in pairs if name == facet][:most] for facet, most in CHOICES.items()}


def _without_paths(fix: Fix) -> Fix:
    """This machine's paths are not for publishing. They name upstreams with no address, in links and gaps too."""
    names = {upstream: public_name(upstream) for upstream in fix.upstreams}
    links = tuple(link for link in fix.advisory.links if not link.url.startswith("/"))
    return replace(
        fix,
        advisory=replace(fix.advisory, links=links),
        patches=tuple(replace(patch, upstream=names[patch.upstream]) for patch in fix.patches),
        gaps=tuple(replace(gap, upstream=names[gap.upstream], reason=cause_of(gap)) for gap in fix.gaps),
    )
