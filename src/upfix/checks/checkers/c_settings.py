"""Would the tree's build avoid an `#error`? Not where nothing in the tree sets the macros that lead to it."""

import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from upfix.checks.change import Snapshot
from upfix.checks.checkers.c_arms import tested_macros
from upfix.checks.checkers.c_headers import Headers
from upfix.checks.interface import Diagnostic, Job
from upfix.code.languages import language_of
from upfix.code.paths import is_ancillary, is_build_file
from upfix.code.resolve import declarations
from upfix.code.unit import unit_of

_PROBED = ("HAVE_", "SIZEOF_")
"""Autoconf sets these without naming them."""


def settings_files(tree: Snapshot) -> list[str]:
    return [path for path in tree.paths if is_build_file(path) or path.endswith(".in")]


def is_conditional(name: bytes, headers: Headers) -> bool:
    """Is it declared inside an `#if`, other than the guard around a whole header?"""
    units = (unit_of(content, language_of(file)) for file, content in headers.files.items() if name in content)
    arms = (arm for unit in units for item in declarations(unit, name) for arm in item.statement.arms)
    return any(arm.index > 0 or arm.words[1] != b"ifndef" for arm in arms)


def judged_error(job: Job, found: Diagnostic, headers: Headers, compiled: Collection[str]) -> Diagnostic:
    """An `#error` of a run with no guessed macro and no missing header. `compiled` has the files that it read."""
    macros = sorted(tested_macros(job.tree, found.path, found.line))
    defined = {name for name in macros if any(_defines(headers.files.get(file, b""), name) for file in compiled)}
    for name in macros:
        if _build_may_set(job, name, headers, compiled):
            return found
        if is_conditional(name.encode(), headers) if name in defined else _may_come_from_elsewhere(job, name, headers):
            return found
    unset = ", ".join(name for name in macros if name not in defined)
    advice = f"define {unset} in the tree's configuration header or build file, and run upfix again" if unset else ""
    return replace(found, certain=True, doubt="", advice=advice) if macros else found


def _build_may_set(job: Job, name: str, headers: Headers, compiled: Collection[str]) -> bool:
    files = settings_files(job.tree)
    if name.startswith(_PROBED) and any(posixpath.basename(file).startswith("configure") for file in files):
        return True
    if any(name in job.tree.text(template) for template in _bypassed_templates(job.tree, headers, compiled)):
        files = [file for file in files if file not in job.change.edits]  # upstream's build is not the one in use
    return any(job.tree.mentioning([name, f"D{name}"], files))


def _bypassed_templates(tree: Snapshot, headers: Headers, compiled: Collection[str]) -> Iterator[str]:
    """Those whose header the tree keeps in another folder, so that no build makes it again."""
    for file in compiled if not headers.flags.is_known else ():
        template = headers.template(posixpath.basename(file), file) if file in tree else ""
        if template and posixpath.dirname(template) != posixpath.dirname(file):
            yield template


def _may_come_from_elsewhere(job: Job, name: str, headers: Headers) -> bool:
    """From the compiler, from a file that includes this one, or from a build that is outside the tree."""
    tree = job.tree
    if name.startswith("_") or (not settings_files(tree) and job.change.before.mentions(name)):
        return True
    others = (path for path in tree.paths if language_of(path).preprocessed and path not in headers.files)
    return any(_defines(tree.read(path), name) for path in tree.mentioning([name], others) if not is_ancillary(path))


def _defines(content: bytes, name: str) -> bool:
    return re.search(rb"(?m)^[ \t]*#[ \t]*define[ \t]+%b\b" % name.encode(), content) is not None
