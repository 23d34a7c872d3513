"""Do the files that a script imports by a relative path exist? Its interpreter finds that out only as it runs."""

import posixpath
import re

from upfix.checks.change import Snapshot
from upfix.checks.interface import Diagnosis, Diagnostic, Job
from upfix.code.languages import language_of
from upfix.code.unit import unit_of

_SCRIPT = rb"""\b(?:require\(|import\(|import|from)\s*['"](\.\.?/[^'"\n?!]*)['"](?!\s*\+)"""
IMPORTS = {
    "JavaScript": _SCRIPT,
    "TypeScript": _SCRIPT,
    "Ruby": rb"""\brequire_relative[ (]*['"]([^'"\n#]+)['"]""",
    "PHP": rb"""\b(?:require|include)(?:_once)?[ (]*__DIR__\s*\.\s*['"]/([^'"\n$]+)['"](?!\s*\.)""",
}


def diagnose(job: Job) -> Diagnosis:
    (path,) = job.paths
    unit = unit_of(job.tree.read(path), language_of(path))
    found = []
    for match in re.finditer(IMPORTS[unit.language.name], unit.source):
        name = match[1].decode(errors="replace")
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
        if not target.startswith("..") and not _exists(job.tree, target) and unit.token_at(match.start()):
            # What the tree already imports from elsewhere, or has no folder for, is made by its build.
            before = job.change.before
            is_lost = _exists(before, target) or (
                bool(before.beside(target)) and not before.mentions(posixpath.basename(target))
            )
            doubt = "" if is_lost else "the build may make that file"
            found.append(Diagnostic(path, unit.line(match.start()), f"{name} is not in the tree", True, doubt))
    return Diagnosis(found)


def _exists(tree: Snapshot, target: str) -> bool:
    """With any suffix, or as a folder. TypeScript imports `a.ts` as `a.js`."""
    stem = re.sub(r"\.[cm]?jsx?$", "", target)
    is_file = any(path == target or path.startswith(f"{stem}.") for path in tree.beside(target))
    return is_file or target == "." or bool(tree.in_folder(target))
