"""The server's pages and forms."""

from dataclasses import replace
from typing import Annotated, Any
from urllib.parse import parse_qs

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from pydantic import TypeAdapter, ValidationError

from upfix.api.search import Search, command_to_collect, search
from upfix.api.show import shown_of
from upfix.api.stored import contents_of
from upfix.errors import UpfixError
from upfix.publishing import published
from upfix.report.scan_text import tally
from upfix.store.database import open_store
from upfix.store.fixes import values_of
from upfix.web.edits import Edit
from upfix.web.failures import status_and_message
from upfix.web.lookup import edit_fix, stored_fix
from upfix.web.pages import CHOICES, RefusedForm
from upfix.web.state import PATIENCE_S, Site, ThisSite

router = APIRouter(default_response_class=HTMLResponse, include_in_schema=False)

_EDIT: TypeAdapter[Edit] = TypeAdapter(Edit)


async def _submitted(request: Request) -> dict[str, Any]:
    """A form's fields. It has a `text` only where the reviewer has edited that."""
    fields = parse_qs((await request.body()).decode(errors="replace"), keep_blank_values=True)
    values: dict[str, Any] = {name: values[-1] for name, values in fields.items()}
    if "unedited" in values and values["unedited"].strip() == values.get("text", "").strip():
        values.pop("text", None)
    return values | {"commits": list(filter(None, fields.get("commits", [])))}


@router.get("/")
@router.get("/fixes")
@router.get("/search")
def search_page(site: ThisSite, query: Annotated[Search, Depends()]) -> str:
    with open_store(site.home) as store:
        choices = {facet: values_of(store, facet, most) for facet, most in CHOICES.items()}
        collecting = command_to_collect(store, query.q)
    return site.pages.search(query, search(query, home=site.home), choices, collecting)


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
    return _fix_page(site, name, branch)


@router.post("/fixes/{name:path}")
def fix_form(
    site: ThisSite, name: str, sent: Annotated[dict[str, Any], Depends(_submitted)], branch: str = ""
) -> Response:
    """The browser goes back to the anchor that the form's address has. A refused form comes back as it was sent."""
    try:
        name = edit_fix(site, name, _EDIT.validate_python(sent))
    except (UpfixError, ValidationError) as error:
        status, message = status_and_message(error)
        return HTMLResponse(_fix_page(site, name, branch, RefusedForm(message, sent)), status)
    return RedirectResponse(site.pages.links.plan(name, branch), 303)


def _fix_page(site: Site, name: str, branch: str, refused: RefusedForm | None = None) -> str:
    with open_store(site.home) as store:
        fix, contents = stored_fix(store, name.rstrip("/")), contents_of(store)
        shown = replace(shown_of(store, fix, branch, contents), fix=published(fix))
        return site.pages.fix(shown, contents, refused)


@router.get("/dataset")
def dataset_page(site: ThisSite) -> str:
    stats, uncounted = site.stats()
    with open_store(site.home) as store:
        return site.pages.dataset(store, stats, uncounted)


@router.get("/scans")
def scans_page(site: ThisSite) -> str:
    if len(site.trees) == 1:
        return scan_page(site, 1)
    # Asked once, before any report is read, so that no scan that ends meanwhile is taken for a failed one.
    busy = [tree for tree in site.trees if tree.is_being_scanned]
    return site.pages.render("scans.html", private=site.access.is_private, trees=site.trees, busy=busy, tally=tally)


@router.get("/scans/{number}")
def scan_page(site: ThisSite, number: int) -> str:
    tree = site.tree(number)
    ended = tree.scanning.ends_within(PATIENCE_S)
    if ended and (report := tree.report):
        values = tree.page_values(report, private=site.access.is_private)
        return site.pages.render("scan.html", number=number, **values)
    return site.pages.render("scanning.html", number=number, tree=tree, ended=ended)


@router.post("/scans/{number}")
def scan_form(site: ThisSite, number: int) -> Response:
    site.tree(number).scanning.start()
    return RedirectResponse(f"/scans/{number}", 303)


@router.get("/api")
def api_page(site: ThisSite, request: Request) -> str:
    return site.pages.render("api.html", description=request.app.openapi())
