"""The templates, and what they may call. Every value is escaped, and hidden characters are written out."""

import re
import shlex
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from upfix.advisories.links import commit_page
from upfix.dataset.weaknesses import CWE_NAMES
from upfix.git.urls import FORGES, public_name
from upfix.model import RelationType, Role
from upfix.report.fix_text import size_words
from upfix.report.plain import affected_versions, printable, short
from upfix.store.fixes import severity_of
from upfix.web import listings
from upfix.web.links import advisory_page, weakness_page, web_address

STATIC = files("upfix.web") / "static"
POLICY = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'"
"""The content security policy, as far as a page itself can state it."""


def render(template: str, **values: object) -> str:
    return _ENVIRONMENT.get_template(template).render(values)


def project_name(upstream: str) -> str:
    name = public_name(upstream).removeprefix("https://")
    host, _, path = name.partition("/")
    return path if host in FORGES else name


def _prose(text: str) -> Markup:
    """`Quoted names` are set as code."""
    parts = re.split(r"(?<!`)`([^`\n]+)`(?!`)", printable(text.strip()))
    return Markup("".join(f"<code>{escape(part)}</code>" if n % 2 else escape(part) for n, part in enumerate(parts)))


def _counted(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def _as_text(value: object) -> object:
    return printable(value) if type(value) is str and not value.isprintable() else value


_ENVIRONMENT = Environment(
    loader=PackageLoader("upfix.web"),
    autoescape=True,
    undefined=StrictUndefined,
    finalize=_as_text,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_ENVIRONMENT.filters |= {
    "advisory_page": advisory_page,
    "affected_versions": affected_versions,
    "counted": _counted,
    "edit_diff": listings.edit_diff,
    "grouped": "{:,}".format,
    "project": project_name,
    "prose": _prose,
    "quoted": shlex.quote,
    "sentence": lambda text: f"{text[:1].upper()}{text[1:]}.",
    "severity": severity_of,
    "short": short,
    "size": size_words,
    "spaced": lambda name: name.replace("_", " "),
    "weakness_page": weakness_page,
    "web_address": web_address,
}
_ENVIRONMENT.globals |= {
    "commit_page": commit_page,
    "hunk_lines": listings.hunk_lines,
    "source_lines": listings.source_lines,
    "CWE_NAMES": CWE_NAMES,
    "POLICY": POLICY,
    "RELATIONS": tuple(RelationType),
    "ROLES": tuple(Role),
}
