"""The server's pages and forms."""

from typing import Annotated
from urllib.parse import parse_qs

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import TypeAdapter

from upfix.api.search import Search, search
from upfix.api.show import shown_of
from upfix.api.stored import contents_of
from upfix.publishing import published
from upfix.report.scan_text import tally
from upfix.store.database import open_store
from upfix.store.fixes import values_of
from upfix.web.edits import Edit
from upfix.web.lookup import edit_fix, stored_fix
from upfix.web.pages import CHOICES
from upfix.web.report import report_values
from upfix.web.state import PATIENCE_S, ThisSite

router = APIRouter(default_response_class=HTMLResponse, include_in_schema=False)

_EDIT: TypeAdapter[Edit] = TypeAdapter(Edit)
_SECTIONS = {"review": "explanation", "relate": "relations"}


async def _submitted(request: Request) -> Edit:
    fields = parse_qs((await request.body()).decode(errors="replace"), keep_blank_values=True)
    values = {name: values[-1] for name, values in fields.items()}
    return _EDIT.validate_python(values | {"commits": list(filter(None, fields.get("commits", [])))})


@router.get("/")
@router.get("/fixes")
@router.get("/search")
def search_page(site: ThisSite, query: Annotated[Search, Depends()]) -> str:
    with open_store(site.home) as store:
        choices = {facet: values_of(store, facet, most) for facet, most in CHOICES.items()}
    return site.pages.search(query, search(query, home=site.home), choices)


@router.get("/fixes/{name:path}/patches/{commit}")
def patch_page(site: ThisSite, name: str, commit: str) -> str:
    with open_store(site.home) as store:
        fix = stored_fix(store, name)
        patches = [patch for patch in fix.patches if patch.commit.startswith(commit.lower())]
        if not patches:
            raise HTTPException(404, f"{commit} is not a patch of {fix.id}")
        if len({patch.commit for patch in patches}) > 1:
            raise HTTPException(404, f"several patches of {fix.id} start with {commit}")
        return site.pages.patch(fix, patches[0], contents_of(store))


@router.get("/fixes/{name:path}")
def fix_page(site: ThisSite, name: str, branch: str = "") -> str:
    with open_store(site.home) as store:
        fix, contents = published(stored_fix(store, name.rstrip("/"))), contents_of(store)
        return site.pages.fix(shown_of(store, fix, branch, contents), contents)


@router.post("/fixes/{name:path}")
def fix_form(site: ThisSite, name: str, edit: Annotated[Edit, Depends(_submitted)]) -> Response:
    address = site.pages.links.fix(edit_fix(site, name, edit))
    return RedirectResponse(f"{address}#{_SECTIONS.get(edit.action, 'patches')}", 303)


@router.get("/dataset")
def dataset_page(site: ThisSite) -> str:
    return site.pages.dataset(*site.stats())


@router.get("/scans")
def scans_page(site: ThisSite) -> str:
    if len(site.trees) == 1:
        return scan_page(site, 1)
    return site.pages.render("scans.html", private=site.access.is_private, trees=site.trees, tally=tally)


@router.get("/scans/{number}")
def scan_page(site: ThisSite, number: int) -> str:
    tree = site.tree(number)
    ended = tree.scanning.ends_within(PATIENCE_S)
    if ended and (report := tree.report):
        values = report_values(report, tree.scanned, private=site.access.is_private)
        return site.pages.render("scan.html", number=number, **values)
    return site.pages.render("scanning.html", number=number, tree=tree, ended=ended)


@router.post("/scans/{number}")
def scan_form(site: ThisSite, number: int) -> Response:
    site.tree(number).scanning.start()
    return RedirectResponse(f"/scans/{number}", 303)


@router.get("/api")
def api_page(site: ThisSite, request: Request) -> str:
    return site.pages.render("api.html", description=request.app.openapi())
