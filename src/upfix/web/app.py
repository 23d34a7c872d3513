"""The site as an ASGI application: its routes behind the guard, and an answer for each failure."""

from http import HTTPStatus
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from pydantic import ValidationError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from upfix.errors import UpfixError
from upfix.web import json_routes, page_routes
from upfix.web.failures import status_and_message
from upfix.web.guard import HEADERS
from upfix.web.lookup import UnknownFixError
from upfix.web.schemas import Problem
from upfix.web.state import Site


def create_app(site: Site) -> ASGIApp:
    # FastAPI's own documentation pages load their scripts from another host.
    app = FastAPI(title="upfix", version=version("upfix"), docs_url=None, redoc_url=None)
    app.state.site = site
    app.include_router(json_routes.router)
    app.include_router(page_routes.router)
    app.mount("/static", StaticFiles(packages=[("upfix.web", "static")]))
    for kind in (HTTPException, RequestValidationError, ValidationError, UpfixError, OSError):
        app.add_exception_handler(kind, lambda request, error: _failure(site, request, error))

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        request = Request(scope)
        try:
            site.access.check(request.method, request.headers)
        except HTTPException as refusal:
            await _failure(site, request, refusal)(scope, receive, send_with_headers)
        else:
            # A HEAD is answered as a GET; the server leaves the body out.
            await app({**scope, "method": request.method.replace("HEAD", "GET")}, receive, send_with_headers)

    return guarded


def _failure(site: Site, request: Request, error: Exception) -> Response:
    status, message = status_and_message(error)
    if request.scope["path"].startswith("/api/"):
        return json_routes.Json(Problem(message), status)
    unknown = error if isinstance(error, UnknownFixError) else None
    page = site.pages.render("error.html", status=HTTPStatus(status), message=message, unknown=unknown)
    return HTMLResponse(page, status)
