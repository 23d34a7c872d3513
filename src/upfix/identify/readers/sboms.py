"""Bills of materials. They name packages, and seldom say where in the tree each lies."""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from xml.etree import ElementTree

from upfix.identify.claims import UNPLACED, Claim
from upfix.identify.purls import FORGE_TYPES, PURL_TYPES
from upfix.identify.readers.documents import (
    as_object,
    fields_of,
    list_at,
    product_in_cpe,
    text_at,
    value_at,
)

_ECOSYSTEMS = {kind: ecosystem for ecosystem, kind in PURL_TYPES.items()}
"""By the type of a package URL."""
_CG_ECOSYSTEMS = _ECOSYSTEMS | {"pip": "PyPI", "go": "Go", "rubygems": "RubyGems"}
_FORGES = {kind: address for address, kind in FORGE_TYPES.items()}
_NO_RELEASE = ("NOASSERTION", "NONE", "UNKNOWN")


def cgmanifest(path: str, text: str) -> Iterator[Claim]:
    """Its keys are written in camel case or in Pascal case."""
    document = as_object(json.loads(text, object_pairs_hook=lambda pairs: {key.lower(): value for key, value in pairs}))
    for entry in list_at(document, "registrations"):
        kind = text_at(entry, "component", "type").lower()
        part = value_at(entry, "component", kind)
        repository = text_at(part, "repositoryurl")
        name = text_at(part, "name") or ":".join(filter(None, (text_at(part, "groupid"), text_at(part, "artifactid"))))
        yield Claim(
            UNPLACED,
            path,
            "lists it",
            name=name or repository.rstrip("/").rpartition("/")[2].removesuffix(".git"),
            release=text_at(entry, "version") or text_at(part, "version") or text_at(part, "tag"),
            ecosystem=_CG_ECOSYSTEMS.get(kind, ""),
            repository=repository,
            pages=(text_at(part, "downloadurl"),),
        )


def sbom(path: str, text: str) -> Iterator[Claim]:
    """CycloneDX as JSON or XML, and SPDX as JSON or tags."""
    if path.lower().endswith(".xml"):
        for element in ElementTree.fromstring(text).iterfind(".//{*}components/{*}component"):
            name, release = element.findtext("{*}name", ""), element.findtext("{*}version", "")
            place = element.findtext("{*}evidence/{*}occurrences/{*}occurrence/{*}location", "")
            links = [element.findtext(key, "") for key in ("{*}purl", "{*}cpe", "*/{*}reference[@type='vcs']/{*}url")]
            yield _component(path, name, release, place, links)
    elif path.lower().endswith(".spdx"):
        for section in re.split(r"(?m)^(?=PackageName:)", text)[1:]:
            tags = fields_of(section)
            links = [*re.findall(r"\b(?:pkg|cpe):\S+", section), tags.get("packagedownloadlocation", "")]
            release, place = tags.get("packageversion", ""), tags.get("packagefilename", "")
            yield _component(path, tags["packagename"], release, place, links)
    else:
        document = as_object(json.loads(text))
        parts = [*list_at(document, "components"), *list_at(document, "packages")]
        for part in parts:
            parts += list_at(part, "components")
            links = [
                text_at(link, "url") for link in list_at(part, "externalReferences") if text_at(link, "type") == "vcs"
            ]
            links += [text_at(link, "referenceLocator") for link in list_at(part, "externalRefs")]
            links += [text_at(part, key) for key in ("purl", "cpe", "downloadLocation", "homepage")]
            release = text_at(part, "version") or text_at(part, "versionInfo")
            places = [text_at(place, "location") for place in list_at(part, "evidence", "occurrences")]
            for place in places or [text_at(part, "packageFileName")]:
                yield _component(path, text_at(part, "name"), release, place, links)


def _component(path: str, name: str, release: str, place: str, links: list[str]) -> Claim:
    """`links` are package URLs, CPE names and addresses, in any order."""
    from packageurl import PackageURL

    ecosystem, release = "", "" if release.upper() in _NO_RELEASE else release
    pages = [re.sub(r"@[^/@]*$", "", link) for link in links]  # SPDX puts a revision there
    for link in links:
        with suppress(ValueError):
            purl = PackageURL.from_string(link)
            whole = (":" if purl.type == "maven" else "/").join(filter(None, (purl.namespace, purl.name)))
            if purl.type in _FORGES:
                pages.append(f"{_FORGES[purl.type]}/{whole}")
            elif purl.type in _ECOSYSTEMS:
                ecosystem, name = _ECOSYSTEMS[purl.type], whole
            pages += [re.sub(r"@[^/@]*$", "", url) for key, url in purl.qualifiers.items() if key == "vcs_url"]
            release = release or purl.version or ""
    root = posixpath.normpath(posixpath.join(posixpath.dirname(path), place.lstrip("/"))) if place else UNPLACED
    cpe = next(filter(None, map(product_in_cpe, links)), "")
    return Claim(root, path, "lists it", name, release, ecosystem=ecosystem, pages=tuple(pages), cpe=cpe)
