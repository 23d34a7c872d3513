"""Rust, by rustc on the crate's own files. With no cargo and no other crate, no build script or macro can run."""

import json
import posixpath
import re
import shlex
import tomllib
from collections.abc import Iterator
from typing import Any

from upfix.checks.change import Snapshot
from upfix.checks.interface import Diagnosis, Diagnostic, Job, as_argument, as_path, require_explained, version_in
from upfix.checks.workbench import NotRunError

_WRONG_PORT = ("unreachable_code", "unconditional_recursion")
_CERTAIN = ("E0061", "E0428", "E0384", "E0583")
"""The number of arguments, a name defined twice, a second assignment, and a module with no file."""
_SYNTAX = re.compile(r"^(expected|unexpected|mismatched closing|this file contains an unclosed)")
_NOT_HERE = re.compile(
    r"(?:unresolved imports?|can't find crate for|(?:undeclared|unlinked) crate(?: or module)?|module or crate"
    r"|cannot find (?:derive macro|macro|attribute)|environment variable|couldn't read)"
    r" `?(?!crate::|super::|self::)(\w+)"
)
_CONDITION = re.compile(r"#!?\[cfg\((.*)\)\]")


def diagnose(job: Job) -> Diagnosis:
    tree, (path,) = job.tree, job.paths
    manifests = list(tree.above(path, "Cargo.toml"))
    crate = posixpath.dirname(manifests[0] if manifests else path)
    manifest = _toml(tree, manifests[0]) if manifests else {}
    root = _root(tree, path, crate, manifest)
    features = _default_features(manifest)
    edition = _setting(tree, manifests, "edition") or ("2015" if manifests else "2021")
    arguments = [
        *("--crate-type=lib", "--crate-name=checked", f"--edition={edition}", "--error-format=json"),
        *("--cap-lints=warn", "--emit=metadata=.upfix.rmeta,dep-info=.upfix.d"),
        *(f'--cfg=feature="{name}"' for name in features),
    ]
    command = f"RUSTUP_AUTO_INSTALL=0 {shlex.join([job.program, *arguments, as_argument(root)])} && cat .upfix.d"
    succeeded, output = job.shell(
        command, tree.contents(tree.under(crate if manifests else posixpath.dirname(root), ".rs"))
    )
    found = list(_diagnostics(output))
    require_explained(succeeded, output, found)
    if found and (doubt := job.doubt_if_older(version_in(_setting(tree, manifests, "rust-version")), "--version")):
        raise NotRunError(doubt)
    lacking = [name for item in found for name in _NOT_HERE.findall(item.message)]
    known = ("test", *(f'feature="{name}"' for name in features))
    unseen = {}
    if succeeded and path not in {as_path(file) for file in re.findall(r"(?m)^(.+\.rs):$", output)}:
        unseen[path] = f"{path} is not part of the crate with its default features"
    elif other := [text for text in _CONDITION.findall(tree.text(path)) if text.replace(" ", "") not in known]:
        unseen[path] = f"the code under cfg({other[0]}) in {path} may be off in this configuration"
    return Diagnosis(found, lacking, unseen)


def _toml(tree: Snapshot, path: str) -> dict[str, Any]:
    try:
        return tomllib.loads(tree.text(path))
    except tomllib.TOMLDecodeError as error:
        raise NotRunError(f"{path} cannot be read: {error}") from error


def _at(table: object, *keys: str) -> object:
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def _setting(tree: Snapshot, manifests: list[str], key: str) -> str:
    """The package's own, or the one that it takes from its workspace."""
    value = _at(_toml(tree, manifests[0]), "package", key) if manifests else None
    if isinstance(value, dict):
        value = next(filter(None, (_at(_toml(tree, file), "workspace", "package", key) for file in manifests)), None)
    return value if isinstance(value, str) else ""


def _root(tree: Snapshot, path: str, crate: str, manifest: dict[str, Any]) -> str:
    inside = path.removeprefix(f"{crate}/")
    if inside == "build.rs" or re.fullmatch(r"src/(main|bin/[^/]+(/main)?)\.rs", inside):
        return path
    declared = as_path(posixpath.join(crate, str(_at(manifest, "lib", "path"))))
    for root in (declared, *tree.above(path, "lib.rs", "main.rs")):
        if root in tree and (not manifest or root.startswith(crate)):
            return root
    if manifest or re.search(rb"\b(crate|super)::", tree.read(path)):
        raise NotRunError(f"the root of the crate that holds {path} is not in the tree")
    return path


def _default_features(manifest: dict[str, Any]) -> list[str]:
    names = ["default"]
    for name in names:
        listed = _at(manifest, "features", name)
        found = map(str, listed) if isinstance(listed, list) else ()
        names += [other for other in found if re.fullmatch(r"[\w-]+", other) and other not in names]
    return names


def _diagnostics(output: str) -> Iterator[Diagnostic]:
    for report in (json.loads(line) for line in output.split("\n") if line.startswith('{"')):
        code, is_error = _at(report, "code", "code"), report["level"] == "error"
        span = next((span for span in report["spans"] if span["is_primary"]), None)
        if span and (is_error or code in _WRONG_PORT):
            certain = code in _CERTAIN or (code is None and bool(_SYNTAX.match(report["message"])))
            place = as_path(span["file_name"]), span["line_start"]
            yield Diagnostic(*place, report["message"], certain, is_warning=not is_error)
