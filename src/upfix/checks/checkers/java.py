"""Java, by javac with no annotation processor, no plugin and no class path."""

import posixpath
import re
from collections.abc import Iterator

from upfix.checks.change import Snapshot, nearest_first
from upfix.checks.checkers.java_outlines import with_outlines
from upfix.checks.declared import java_level
from upfix.checks.interface import Diagnosis, Diagnostic, Job, as_argument, as_path, require_explained

_OPTIONS = (
    *("-proc:none", "-implicit:none", "-nowarn", "-encoding", "UTF-8", "-Xmaxerrs", "10000"),
    *("-classpath", ".upfix-none"),
    # Go on after an import that is not found, and stop before any class is written.
    *("-XDshould-stop.ifError=FLOW", "-XDshould-stop.ifNoError=FLOW"),
    *("-J-Duser.language=en", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-J-XX:-UsePerfData"),
)
_OLDEST_RELEASES = (7, 8)
"""That javac can compile for: up to version 19, and since. An older level is checked as one of these."""
_ERROR = re.compile(r"^(\S.*\.java):(\d+): error: (.*)\n.*\n.*\^\n((?:  .*\n)*)", re.MULTILINE)
_PACKAGE = re.compile(r"^\s*package\s+([\w.]+)\s*;", re.MULTILINE)
_IMPORT = re.compile(r"^import\s+(?:static\s+)?((?:[a-z_]\w*\.)+[A-Z]\w*)", re.MULTILINE)
_SYNTAX = "expected$|illegal start|end of file|not supported in -source"
_TRUE_OF_AN_OUTLINE = re.compile(rf"{_SYNTAX}|unclosed|illegal character|cannot find symbol|does not exist")
"""Its other errors come from its empty bodies."""
_CERTAIN = re.compile(
    rf"{_SYNTAX}|already defined|unreachable statement"
    r"|missing return|cannot assign a value to final|should be declared in a file|has private access"
    r"|unreported exception \w*(IO|Interrupted|URISyntax|Encoding|Security|Parse)?Exception;|without 'if'"
)


def diagnose(job: Job) -> Diagnosis:
    roots = list(dict.fromkeys(root for path in job.paths for root in _roots(job.tree, path)))
    sources = [path for root in roots for path in job.tree.under(root, ".java")]
    # A copy may not have the folders that its package is named for.
    loose = [file for path in job.paths if not _own_root(job.tree, path)[1] for file in job.tree.beside(path)]
    named = [path for path in dict.fromkeys([*job.paths, *loose]) if _is_class(path)]
    unseen = {path: "a module's declaration is not compiled" for path in job.paths if path not in named}
    if not named:
        return Diagnosis(unseen=unseen)
    files = with_outlines(job.tree, named, list(filter(_is_class, sources)))
    arguments = [*_OPTIONS, "-sourcepath", ":".join(map(as_argument, roots)), *map(as_argument, named)]
    level = java_level(job.tree, job.paths[0])
    for release in dict.fromkeys([*(max(level, oldest) for oldest in _OLDEST_RELEASES if level), 0]):
        succeeded, output = job.run(["--release", str(release), *arguments] if release else arguments, files)
        if not re.search(r"release version \d+ not supported|invalid flag: --release", output):
            break
    doubt = f"this javac is older than the package's Java {level}" if level > max(release, *_OLDEST_RELEASES) else ""
    found = list(_diagnostics(job, output, doubt))
    require_explained(succeeded, output, found)
    found = [item for item in found if item.path in named or _TRUE_OF_AN_OUTLINE.search(item.message)]
    return Diagnosis(found, re.findall(r"error: package (\S+) does not exist", output), unseen)


def _is_class(path: str) -> bool:
    return path.endswith(".java") and not path.endswith("module-info.java")


def _own_root(tree: Snapshot, path: str) -> tuple[str, bool]:
    """The folder of a file's top package, and whether the folders below it are named as they should be."""
    folder, package = posixpath.dirname(path), _PACKAGE.search(tree.text(path))
    tail = "/" + package[1].replace(".", "/") if package else ""
    return f"/{folder}".removesuffix(tail)[1:], f"/{folder}".endswith(tail)


def _roots(tree: Snapshot, path: str) -> Iterator[str]:
    """Its own, and those of the tree's other modules that it imports from."""
    yield _own_root(tree, path)[0]
    for name in _IMPORT.findall(tree.text(path)):
        tail = name.replace(".", "/") + ".java"
        yield from (file.removesuffix(tail).rstrip("/") for file in nearest_first(tree.ending_in(tail), path)[:1])


def _diagnostics(job: Job, output: str, doubt: str) -> Iterator[Diagnostic]:
    for printed, line, message, details in _ERROR.findall(output):
        certain = bool(_CERTAIN.search(message))
        if symbol := re.match(r"\s*symbol:\s+(.*)\n(?:\s*location: (.*))?", details):
            message += f": {symbol[1]}" + (f", in {symbol[2]}" if symbol[2] else "")
            certain = _is_lost_class(job, symbol[1], symbol[2] or "")
        yield Diagnostic(as_path(printed), int(line), message, certain, doubt)


def _is_lost_class(job: Job, symbol: str, location: str) -> bool:
    """Do the edits delete it, or does a package that is here lack it, with nothing in the tree to generate it?"""
    before, (kind, _, name) = job.change.before, symbol.partition(" ")
    if job.tree is before or kind != "class":
        return False
    is_deleted = any(path not in job.tree for path in before.ending_in(f"{name}.java"))
    return is_deleted or (location.startswith("package ") and not before.mentions(name))
