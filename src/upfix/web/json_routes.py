"""The JSON API. Each route's docstring is its entry in the OpenAPI description."""

import json
from dataclasses import asdict
from typing import Annotated

import msgspec
from fastapi import APIRouter, Body, Depends
from fastapi.responses import JSONResponse

from upfix.api import search as searching
from upfix.api.show import shown_of
from upfix.model import Fix
from upfix.publishing import published
from upfix.report.scan_json import fix_json
from upfix.report.show import show_json
from upfix.store.database import open_store
from upfix.store.fixes import severity_of
from upfix.web import schemas
from upfix.web.edits import Edit
from upfix.web.lookup import edit_fix, stored_fix
from upfix.web.state import ThisSite

router = APIRouter(prefix="/api", responses={"4XX": {"model": schemas.Problem}})


class Json(JSONResponse):
    def render(self, content: object) -> bytes:
        # Escaped to ASCII, so that the surrogates of a file name that is not UTF-8 can be written.
        return json.dumps(msgspec.to_builtins(content)).encode()


@router.get("/fixes", response_model=schemas.Matches)
def search(site: ThisSite, query: Annotated[searching.Search, Depends()]) -> Json:
    """The fixes that match all of the given words and filters, a page at a time."""
    found = published(searching.search(query, home=site.home))
    return Json(schemas.Matches(found.total, query.page, searching.PAGE_SIZE, [_match(fix) for fix in found.fixes]))


@router.get("/fixes/{id:path}", response_model=schemas.ShownFix)
def show(site: ThisSite, id: str, branch: str = "") -> Json:
    """One fix, by id or alias, as `upfix show --format json` prints it. The plan uses the mirrors on `branch`."""
    with open_store(site.home) as store:
        return Json(show_json(shown_of(store, stored_fix(store, id), branch)))


@router.post("/fixes/{id:path}", response_model=schemas.ShownFix)
def correct(site: ThisSite, id: str, edit: Annotated[Edit, Body()]) -> Json:
    """Review the explanation, or correct a relation, a role or the list of patches. Answers with the changed fix."""
    return show(site, edit_fix(site, id, edit))


@router.get("/stats", response_model=schemas.Figures)
def stats(site: ThisSite) -> Json:
    """As `upfix stats --format json`. `languages`, `cwes` and `sizes` lack `uncounted` fixes so far."""
    figures, uncounted = site.stats()
    return Json(asdict(figures) | {"uncounted": uncounted})


@router.get("/scans", response_model=list[schemas.ListedTree])
def scans(site: ThisSite) -> Json:
    """The trees that were named with `--tree`. `clean` is null until a scan has ended well."""
    return Json(
        [
            schemas.ListedTree(number, tree.name, tree.scanned.isoformat(), tree.report.clean if tree.report else None)
            for number, tree in enumerate(site.trees, 1)
        ]
    )


@router.get("/scans/{number}", response_model=schemas.Report)
def scan(site: ThisSite, number: int) -> Json:
    """A tree's findings and the proposed port, as `upfix fix --format json` prints them, once the scan has ended."""
    return Json(fix_json(site.tree(number).finished_report()))


@router.post("/scans/{number}", response_model=schemas.Report)
def rescan(site: ThisSite, number: int) -> Json:
    """Scan a tree again. Nothing is ported into it."""
    scanning = site.tree(number).scanning
    scanning.ends_within(None)  # one that is under way may have read the tree already
    scanning.start()
    return scan(site, number)


def _match(fix: Fix) -> schemas.Match:
    advisory = fix.advisory
    return schemas.Match(
        id=fix.id,
        aliases=advisory.aliases,
        description=advisory.description,
        cvss=advisory.cvss,
        severity=severity_of(advisory.cvss),
        cwes=advisory.cwes,
        published=advisory.published,
        upstreams=fix.upstreams,
        patches=len(fix.patches),
    )
