"""Joins all the evidence in a tree into its list of copies."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from upfix.advisories.packages import package_key
from upfix.advisories.versions import parse_version
from upfix.code.paths import in_ancillary_folder, is_program_text
from upfix.forms.archives import LONGEST_PATH, has_archive_suffix
from upfix.forms.jars import jar_of
from upfix.git.urls import FORGES
from upfix.identify.catalogue import LONGEST_NAME, Catalogue, file_key, name_key, release_in_name
from upfix.identify.claims import UNPLACED, Claim, upstream_of
from upfix.identify.declared import declared_claims, largest_manifest, reader_of
from upfix.identify.files import Files, in_vendor_folder, is_vendor_folder, is_within, upward
from upfix.identify.purls import PURL_TYPES, package_url, registry_packages
from upfix.identify.readers.packages import is_in_built_jar
from upfix.identify.recognised import (
    SCRIPTS,
    VERSION_MODULES,
    banner_claims,
    defining_claims,
    folder_claim,
    python_release,
)

ByCopy = defaultdict[tuple[str, str], list[Claim]]
"""By root and upstream, which is empty where it is not known."""

_INSTALL_FOLDERS = ("node_modules", "site-packages", "dist-packages")
_TOOLS_FOLDER = re.compile(r"(^|/)node_modules/\.(?!.*/node_modules/)")
"""Such as `.cache` and `.vite`, with what a build made of the packages beside them."""
_JAR = re.compile(r"(.*/)?libs?/[^/]+\.jar")
_LICENCE = re.compile(r"(?i)(licen[cs]e|copying)(\.(txt|md|rst))?")


@dataclass(frozen=True, slots=True)
class Clue:
    path: str
    note: str


@dataclass(frozen=True, slots=True)
class IdentifiedCopy:
    root: str
    """A folder or file, which may be inside an archive. `.` is the tree itself."""
    name: str | None
    upstream: str | None
    release: str | None
    evidence: tuple[Clue, ...]
    packages: tuple[str, ...] = ()
    """Each as `ECOSYSTEM:NAME`, the declared ones first."""
    cpe: str | None = None
    purl: str | None = None
    installed: bool = False
    """A package manager downloaded it, so it can be taken for its declared release."""
    private: bool = False
    """Its manifest says that it is never published."""


@dataclass(frozen=True, slots=True)
class Inventory:
    tree: Path
    copies: tuple[IdentifiedCopy, ...]
    notices: tuple[str, ...]
    """What could not be read or placed. Each starts with a path."""
    cut_short: tuple[str, ...] = ()
    """The archives that may hold further copies."""


def take_inventory(tree: Path, catalogue: Catalogue) -> Inventory:
    def most_read(path: str) -> int:
        name = posixpath.basename(path)
        is_known = name in VERSION_MODULES or file_key(name) in catalogue.definitions
        return largest_manifest(name) + 1 if is_known or name.endswith(SCRIPTS) or reader_of(name) else 0

    files = Files(tree, most_read)
    declared = declared_claims(files)
    looks = (*_vendored_looking(files), *_nameless_jars(files, declared))
    vendored = {path: reason for path, reason in looks if not _TOOLS_FOLDER.search(path)}
    recognised = [*defining_claims(files, catalogue), *banner_claims(files, catalogue)]
    places = {*vendored, *(claim.root for claim in recognised)}
    by_copy = _grouped(recognised, _placed(declared, places, files, catalogue), catalogue)
    _name_by_folder(by_copy, vendored, files, catalogue)
    _fold_parts(by_copy)
    _drop_own_builds(by_copy)
    _keep_unknown(by_copy, vendored)
    copies = (_copy(*key, claims, files, catalogue) for key, claims in sorted(by_copy.items()))
    return Inventory(tree, tuple(copies), tuple(sorted(set(files.notices))), tuple(files.cut_short))


def _grouped(recognised: list[Claim], declared: Iterable[Claim], catalogue: Catalogue) -> ByCopy:
    """A declared fork of what the code shows is counted as that project."""
    by_copy: ByCopy = defaultdict(list)
    in_code = {(claim.root, claim.project) for claim in recognised}
    # The code's own word on its release comes first, since a note is often forgotten in an update.
    for claim in (*recognised, *declared):
        name, upstream = upstream_of(claim, catalogue)
        if forked := [project for project in catalogue.named(name) if (claim.root, project) in in_code]:
            name, upstream = upstream_of(replace(claim, project=claim.project or forked[0]), catalogue)
        package = f"{claim.ecosystem}:{claim.name}" if claim.ecosystem in PURL_TYPES and claim.name else ""
        by_copy[claim.root, upstream].append(replace(claim, name=name, package=package))
    return by_copy


def _name_by_folder(by_copy: ByCopy, vendored: dict[str, str], files: Files, catalogue: Catalogue) -> None:
    """The weakest evidence, so it is used only where there is no other."""
    claimed = {root for root, _ in by_copy}
    accounted_for = {(folder, upstream) for root, upstream in by_copy for folder in upward(root)}
    for root in filter(in_vendor_folder, vendored.keys() - claimed):
        if by_name := folder_claim(root, files, catalogue):
            name, upstream = upstream_of(by_name, catalogue)
            if (root, upstream) not in accounted_for:
                by_copy[root, upstream].append(replace(by_name, name=name))


def _vendored_looking(files: Files) -> Iterator[tuple[str, str]]:
    """Each folder or file that looks like a copy, and why."""
    for folder in files.code:
        parent, _, name = folder.rpartition("/")
        if _holds_copies(parent) and not _holds_copies(folder):
            yield folder, "is in a folder for others' code"
        elif name and any(map(_LICENCE.fullmatch, names := files.by_folder.get(folder, ()))):
            is_own_package = any(map(reader_of, names)) or in_ancillary_folder(f"{folder}/")
            if not is_own_package and not _holds_copies(folder):
                yield folder, "has a licence of its own"
    for folder, names in files.by_folder.items():
        if is_vendor_folder(folder):
            modules = (name for name in names if name.endswith((".py", *SCRIPTS)) and not name.startswith("_"))
            yield from ((f"{folder}/{name}", "is in a folder for others' code") for name in modules)


def _nameless_jars(files: Files, declared: Iterable[Claim]) -> Iterator[tuple[str, str]]:
    jars = {path.rpartition(".jar/")[0] + ".jar" for path in files.paths if path.endswith(".class") and ".jar/" in path}
    named = {jar_of(claim.path) for claim in declared if is_in_built_jar(claim.path) and ":" in claim.name}
    for jar in sorted(jars - named):
        if _JAR.fullmatch(jar) or is_vendor_folder(posixpath.dirname(jar)):
            yield jar, "is a jar among the libraries"


def _holds_copies(folder: str) -> bool:
    """Is it a vendor folder, or a level of one: npm's `@scope`, or Go's `HOST` and `HOST/OWNER`?"""
    *_, grandparent, parent, name = f"//{folder}".split("/")
    if is_vendor_folder(name):
        return True
    if is_vendor_folder(parent):
        return name.startswith("@") or name.endswith((".com", ".org", ".io", ".in"))
    return (parent in FORGES or name == "x") and is_vendor_folder(grandparent)


def _placed(claims: Iterable[Claim], places: set[str], files: Files, catalogue: Catalogue) -> Iterator[Claim]:
    """Each at its root. A list may name what is only used, so a package counts only where its code is found."""
    by_name = defaultdict(list)
    for place in sorted(places):
        by_name[name_key(posixpath.basename(place))].append(place)
    unplaced: Counter[str] = Counter()
    for claim in claims:
        if claim.root == UNPLACED:
            roots = _roots(claim, by_name, files, catalogue)
        elif len(claim.root) > LONGEST_PATH:
            roots = []
        elif posixpath.basename(claim.path) == ".gitmodules":  # it counts although it is not checked out
            is_outside = claim.root.partition("/")[0] in ("", ".", "..")
            roots = [] if is_outside or files.has_only_data(claim.root) else [claim.root]
        else:
            root = "" if claim.root == "." else claim.root
            roots = [root] if is_within(claim.path, root) or files.has_code(root) else []
        yield from (replace(claim, root=root) for root in roots)
        unplaced[claim.path] += not roots
    for path, number in (+unplaced).items():
        files.note(path, f"no code was found in the tree for {number:,} of its entries")


def _roots(claim: Claim, by_name: dict[str, list[str]], files: Files, catalogue: Catalogue) -> list[str]:
    folder = posixpath.dirname(claim.path)
    is_installed = folder.endswith((".dist-info", ".egg-info"))
    near = posixpath.dirname(folder) if is_installed else folder
    project = catalogue.projects.get(upstream_of(claim, catalogue)[0])
    names = [claim.name.rpartition(":")[2], *(project.names if project else ())]
    if claim.ecosystem == "PyPI":
        names += [re.sub(r"[-.]", "_", claim.name.lower()), claim.name.replace(".", "/")]
    if folder.endswith(".dist-info") and (recorded := _recorded_roots(folder, files)):
        return recorded
    beside = (posixpath.join(near, name + suffix) for name in names if name for suffix in ("", ".py"))
    if root := next(filter(files.has_code, beside), ""):
        return [root]
    if is_installed:
        return [folder]
    places = (place for name in names for place in by_name.get(name_key(name), ()))
    roots = [place for place in dict.fromkeys(places) if is_within(place, near)]
    describes_folder = posixpath.basename(claim.path) == "cgmanifest.json" and folder and folder in files.code
    return roots or ([folder] if describes_folder else [])


def _recorded_roots(dist_info: str, files: Files) -> list[str]:
    """What a wheel put beside its metadata.

    Its modules need not have the package's name, as with PyYAML's `yaml`, and it may have only a part of a folder
    that several wheels share, as with `google/protobuf`.
    """
    places = defaultdict(set)
    for line in files.text(f"{dist_info}/RECORD").splitlines():
        if is_program_text(path := line.partition(",")[0]):
            places[path.partition("/")[0]].add(posixpath.dirname(path) or path)
    names = sorted(map(posixpath.commonpath, map(list, places.values())))
    return list(filter(files.has_code, (posixpath.join(posixpath.dirname(dist_info), name) for name in names)))


def _fold_parts(by_copy: ByCopy) -> None:
    """What lies within a copy of the same upstream is a part of it, unless it is vendored there."""
    for root, upstream in sorted(by_copy, reverse=True):
        for holder in list(upward(root))[1:] if upstream else ():
            if (holder, upstream) in by_copy:
                if not _is_second_copy(by_copy[root, upstream], by_copy[holder, upstream]):
                    by_copy[holder, upstream] += by_copy.pop((root, upstream))
                break
            if is_vendor_folder(holder):
                break


def _is_second_copy(inner: list[Claim], outer: list[Claim]) -> bool:
    """Does the code of both define the project's own name, with different releases? Or are they two wheels?"""
    if any(claim.path.endswith(".dist-info/METADATA") for claim in inner):
        return True
    releases = [{claim.release for claim in claims if claim.project and claim.release} for claims in (inner, outer)]
    return all(releases) and releases[0].isdisjoint(releases[1])


def _drop_own_builds(by_copy: ByCopy) -> None:
    """Such as a jar in `target` or a wheel in `dist`, where its source is the tree's own."""
    unnamed = {root: claims for (root, upstream), claims in by_copy.items() if not upstream}
    packed = {root for root in unnamed if any(map(has_archive_suffix, upward(root)))}
    sources = (claims for root, claims in unnamed.items() if root not in packed and not in_vendor_folder(root))
    own = {name_key(claim.name) for claims in sources for claim in claims if claim.name}
    for root in packed:
        if not in_vendor_folder(root) and any(name_key(claim.name) in own for claim in unnamed[root]):
            del by_copy[root, ""]


def _keep_unknown(by_copy: ByCopy, vendored: dict[str, str]) -> None:
    """Leave a copy with no upstream only where it looks vendored, and nothing else accounts for it."""
    named = {root for root, upstream in by_copy if upstream}
    packages = {(root, _key(claim)) for (root, upstream), claims in by_copy.items() if upstream for claim in claims}
    for root, upstream in list(by_copy):
        if not upstream and any(_is_further_package(claim, packages) for claim in by_copy[root, upstream]):
            continue
        lists = (claim.path for claim in by_copy[root, upstream] if not is_within(claim.path, root))
        is_listed = any(".egg-info/" not in path for path in lists)  # that one describes the tree's own package
        is_package = any(map(_is_distributed, by_copy[root, upstream]))
        if not upstream and (root in named or not (root in vendored or is_listed or is_package)):
            del by_copy[root, upstream]
    holders = {folder for root, _ in by_copy for folder in list(upward(root))[1:]}
    for root, reason in vendored.items():
        parent = posixpath.dirname(root)
        if _holds_copies(parent):
            is_part = parent in named
        else:
            is_part = any(folder in named or folder in vendored for folder in upward(parent) if folder)
        if root not in named and root not in holders and not is_part:
            by_copy[root, ""].append(Claim(root, root, reason))


def _is_further_package(claim: Claim, named: set[tuple[str, str]]) -> bool:
    """Does a package manager list it, in a folder that it may share with another package?"""
    is_listed = claim.path.endswith((".dist-info/METADATA", "/modules.txt"))
    return is_listed and (claim.root, _key(claim)) not in named


def _key(claim: Claim) -> str:
    return package_key(*claim.package.partition(":")[::2])


def _is_distributed(claim: Claim) -> bool:
    """Is it a registry's package, installed or still packed? It may have no source, and name no repository."""
    parent = posixpath.dirname(claim.root)
    is_packed = has_archive_suffix(claim.root) or has_archive_suffix(parent) or is_in_built_jar(claim.path)
    return bool(registry_packages([claim.package])) and (is_packed or _holds_copies(parent))


def _copy(root: str, upstream: str, claims: list[Claim], files: Files, catalogue: Catalogue) -> IdentifiedCopy:
    name = next((claim.name for claim in claims if claim.name), "")
    project = catalogue.projects[name] if upstream in catalogue.by_url else None
    release = next((claim.release for claim in claims if claim.release), "")
    if not release and (project is None or project.language == "Python"):
        release = python_release(root, files)
    release = release or release_in_name(posixpath.basename(root))
    own = (claim for claim in claims if claim.root == root and _is_plain(claim.package))
    declared = sorted(own, key=lambda claim: not claim.installed)
    packages = [claim.package for claim in declared]
    is_installed = _is_one_package(declared) and _is_installed(declared[0], release, files)
    packages += project.packages if project else ()
    return IdentifiedCopy(
        root or ".",
        name[:LONGEST_NAME] or None,
        upstream or None,
        release[:LONGEST_NAME] or None,
        tuple(dict.fromkeys(Clue(claim.path, claim.note) for claim in claims)),
        tuple(dict.fromkeys(packages)),
        (project.cpe or None) if project else None,
        package_url(packages, upstream, release[:LONGEST_NAME]) or None,
        is_installed,
        any(claim.ecosystem == "private" and claim.root == root for claim in claims),
    )


def _is_plain(text: str) -> bool:
    """Only such names and releases are sent to a feed."""
    return 0 < len(text) <= LONGEST_NAME and text.isprintable()


def _is_one_package(declared: list[Claim]) -> bool:
    """One release cannot speak for several packages that lists put in the same folder."""
    listed = {_key(claim) for claim in declared if not is_within(claim.path, claim.root)}
    return bool(declared) and len(listed) <= 1


def _is_installed(claim: Claim, release: str, files: Files) -> bool:
    """`release` is the one that the copy goes by. Where its code says another than the manifest, neither is sure."""
    if claim.release != release or not (_is_plain(release) and parse_version(release)):
        return False
    holder = next((folder for folder in upward(posixpath.dirname(claim.root)) if is_vendor_folder(folder)), "")
    return (
        claim.installed
        or posixpath.basename(holder) in _INSTALL_FOLDERS
        or f"{claim.root}/.cargo-checksum.json" in files.paths
    )
