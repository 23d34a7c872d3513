"""Go, by its compiler alone.

`go build` and `go vet` stop at the first module that is not there, and may run cgo or fetch a toolchain. The compiler
takes an import that it cannot find for a package that has everything, and checks the rest.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator

from upfix.checks.change import Snapshot
from upfix.checks.interface import Diagnosis, Diagnostic, Job, as_argument, as_path, dotted, version_in
from upfix.checks.workbench import NotRunError
from upfix.code.imports import imports_of
from upfix.code.languages import language_of
from upfix.code.unit import unit_of

_SETTINGS = "GOTOOLCHAIN=local GOPROXY=off GOFLAGS= GOENV=off GOWORK=off GO111MODULE=off CGO_ENABLED=1"
_LISTING = '{{join .GoFiles "/"}}/{{join .CgoFiles "/"}}'
_ERROR = re.compile(r"^(\S.*?\.go):(\d+):(?:\d+:)? (.*)", re.MULTILINE)
_CERTAIN = re.compile(
    r"^undefined: [\w.]+$|^syntax error|declared (but|and) not used|imported and not used|redeclared|no new variables"
    r"|^(not enough|too many) (arguments|return values)|^missing return|requires go1|^label \w+"
)
_MOST_PACKAGES = 12
"""With more of the tree's packages behind an import, compiling them takes many times as long as the port."""


def diagnose(job: Job) -> Diagnosis:
    tree, go = job.tree, f"{_SETTINGS} {shlex.quote(job.program)}"
    wanted = sorted({posixpath.dirname(path) for path in job.paths})
    folders = _in_order(tree, wanted, follow=True) or _in_order(tree, wanted, follow=False)
    files = tree.contents(path for folder in folders for path in _sources(tree, folder))
    installed = version_in(job.shell(f"{go} version", {})[1])
    commands, compiled = ['lib=$(mktemp -d "$TMPDIR/go.XXXXXX")'], set()
    for folder in folders:
        _, listing = job.shell(
            f"{go} list -e -find -f {shlex.quote(_LISTING)} {shlex.quote(as_argument(folder))}", files
        )
        if sources := [path for name in listing.strip().split("/") if (path := posixpath.join(folder, name)) in files]:
            name, level = _package(tree, folder)
            options = ["-e", f"-p={name}", *([f"-lang=go{dotted(level)}"] if () < level <= installed else [])]
            arguments = shlex.join([*options, *map(as_argument, sources)])
            archive = '"$lib"/' + shlex.quote(f"{name}.a")
            commands.append(f'mkdir -p "$(dirname {archive})"; {go} tool compile -I "$lib" -o {archive} {arguments}')
            compiled.update(sources)
    succeeded, output = job.shell("\n".join(commands), files)
    doubt = ""
    if (level := _package(tree, wanted[0])[1]) > installed:
        doubt = f"go {dotted(installed)} is installed, and the module asks for {dotted(level)}"
    found = [item for item in _diagnostics(job, output, doubt) if posixpath.dirname(item.path) in wanted]
    if not succeeded and not _ERROR.search(output):
        raise NotRunError(output.strip().partition("\n")[0])
    unseen = {path: f"{path} is not built on this system" for path in job.paths if path not in compiled}
    return Diagnosis(found, re.findall(r"could not import (\S+)", output), unseen)


def _sources(tree: Snapshot, folder: str) -> list[str]:
    return [path for path in tree.in_folder(folder) if path.endswith(".go") and not path.endswith("_test.go")]


def _module(tree: Snapshot, folder: str) -> tuple[str, str, str]:
    """The folder, name and text of the `go.mod` that holds a package."""
    file = next(tree.above(posixpath.join(folder, "_"), "go.mod"), "")
    name = re.search(r'(?m)^module\s+"?([\w.~/-]+)', text := tree.text(file))
    return posixpath.dirname(file), name[1] if name else "", text


def _package(tree: Snapshot, folder: str) -> tuple[str, tuple[int, ...]]:
    """Its import path, and the language level of its module."""
    top, module, text = _module(tree, folder)
    if "/vendor/" in f"/{folder}":
        return f"/{folder}".rpartition("/vendor/")[2], ()
    level = re.search(r"(?m)^go\s+(\S+)", text)
    name = posixpath.normpath(posixpath.join("/", module or "tree", folder.removeprefix(top).lstrip("/")))
    return name.lstrip("/") or "tree", version_in(level[1]) if level else ()


def _imported_folders(tree: Snapshot, folder: str) -> Iterator[str]:
    top, module, _ = _module(tree, folder)
    for path in _sources(tree, folder):
        for item in imports_of(unit_of(tree.read(path), language_of(path))):
            name = item.module.decode(errors="replace")
            is_own = module and f"{name}/".startswith(f"{module}/")
            found = posixpath.join(top, name.removeprefix(module).lstrip("/") if is_own else f"vendor/{name}")
            if _sources(tree, found := found.rstrip("/")):
                yield found


def _in_order(tree: Snapshot, wanted: list[str], *, follow: bool) -> list[str]:
    """Each package after those that it imports. With `follow` they are added, unless that gives too many."""
    seen: set[str] = set()
    ordered: list[str] = []

    def visit(folder: str) -> None:
        if folder not in seen and (folder in wanted or (follow and len(seen) <= _MOST_PACKAGES)):
            seen.add(folder)
            for other in _imported_folders(tree, folder):
                visit(other)
            ordered.append(folder)

    for folder in wanted:
        visit(folder)
    return [] if follow and len(seen) > _MOST_PACKAGES else ordered


def _diagnostics(job: Job, output: str, doubt: str) -> Iterator[Diagnostic]:
    for printed, line, message in _ERROR.findall(output):
        path, message = as_path(printed), re.sub(r"(could not import \S+).*", r"\1", message)
        certain = bool(_CERTAIN.search(message))
        if certain and (name := re.fullmatch(r"undefined: (\w+)", message)):
            certain = not _may_be_imported(name[1], job.tree.text(path), output)
        yield Diagnostic(path, int(line), message, certain, doubt)


def _may_be_imported(name: str, source: str, output: str) -> bool:
    """A package that was not found may have any name, and a dot import may bring any."""
    missing = re.findall(r"could not import (\S+)", output)
    is_package = any(name.lower() in re.sub(r"\W", "", path).lower() for path in missing if f'"{path}"' in source)
    return is_package or re.search(r'(?m)^(import|\s)\s*\. "', source) is not None
