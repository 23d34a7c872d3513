"""What a tree declares: which files are read for that, and by which reader."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from xml.etree import ElementTree

from upfix.code.paths import in_ancillary_folder
from upfix.identify.claims import Claim
from upfix.identify.files import LARGEST_READ, Files, in_vendor_folder
from upfix.identify.readers import notes, packages, sboms

Reader = Callable[[str, str], Iterable[Claim]]
"""From a file's path and text."""

_LARGEST_LIST = 16 << 20
"""Of an SBOM, or of a package manager's list of all that it installed."""
_SBOM = re.compile(r"(^|[._-])(s?bom|cdx|spdx|cyclonedx)\.(json|xml)$|\.spdx$", re.IGNORECASE)
_CHROMIUM_NOTE = re.compile(r"README\.(chromium|angle|crashpad|fuchsia|pdfium|v8|webrtc)")


def _metadata(path: str, text: str) -> Iterable[Claim]:
    """Python and Android both have a file of this name."""
    return list(packages.python_metadata(path, text)) or notes.android_metadata(path, text)


_READERS: dict[str, Reader] = {
    "package.json": packages.json_manifest,
    "composer.json": packages.json_manifest,
    ".bower.json": packages.bower_record,
    "installed.json": packages.composer_installed,
    "Cargo.toml": packages.toml_manifest,
    "pyproject.toml": packages.toml_manifest,
    "setup.py": packages.settings_script,
    "setup.cfg": packages.settings_script,
    "pom.xml": packages.pom,
    "pom.properties": packages.pom_properties,
    "MANIFEST.MF": packages.jar_manifest,
    "go.mod": packages.go_mod,
    "modules.txt": packages.go_vendor,
    "METADATA": _metadata,
    "PKG-INFO": packages.python_metadata,
    "vendor.txt": packages.python_vendor,
    "vendored.txt": packages.python_vendor,
    ".gitmodules": notes.gitmodules,
    "moz.yaml": notes.mozilla,
    "upstream": notes.debian_upstream,
    "metadata": notes.debian_upstream,
    "watch": notes.debian_watch,
    "cgmanifest.json": sboms.cgmanifest,
}
_BY_SUFFIX: dict[str, Reader] = {"gemspec": packages.gemspec, "nuspec": packages.nuspec}


def declared_claims(files: Files) -> list[Claim]:
    return list(_with_built_poms(list(_claims(files))))


def reader_of(name: str) -> Reader | None:
    if name in _READERS:
        return _READERS[name]
    if _SBOM.search(name):
        return sboms.sbom
    if _CHROMIUM_NOTE.fullmatch(name):
        return notes.chromium
    return _BY_SUFFIX.get(name.rpartition(".")[2]) if "." in name else None


def largest_manifest(name: str) -> int:
    return _LARGEST_LIST if reader_of(name) in (sboms.sbom, packages.composer_installed) else LARGEST_READ


def _claims(files: Files) -> Iterator[Claim]:
    for name, paths in files.by_name.items():
        if not (reader := reader_of(name)):
            continue
        most = largest_manifest(name)
        for path in filter(_is_no_fixture, paths):
            if len(content := files.read(path, most + 1)) > most:
                files.note(path, f"is over {most >> 20} MiB, and was not read")
            elif content.strip():
                text = content.decode(json.detect_encoding(content), errors="replace")
                try:
                    yield from reader(path, text.replace("\r\n", "\n"))
                except (ValueError, LookupError, RecursionError, ElementTree.ParseError) as error:
                    files.note(path, f"is malformed, and was not read: {error}")


def _is_no_fixture(path: str) -> bool:
    """Tests and examples have invented manifests."""
    return in_vendor_folder(path) or not in_ancillary_folder(path)


def _with_built_poms(claims: list[Claim]) -> Iterator[Claim]:
    """In a jar, pom.properties has the name and release, and pom.xml the addresses."""
    built = {claim.root: claim for claim in claims if claim.path.endswith("/pom.properties")}
    with_pom = {claim.root for claim in claims if claim.path.endswith("/pom.xml")}
    for claim in claims:
        if claim.path.endswith("/pom.xml") and (values := built.get(claim.root)):
            yield replace(claim, name=values.name, release=values.release or claim.release)
        elif not (claim.path.endswith("/pom.properties") and claim.root in with_pom):
            yield claim
