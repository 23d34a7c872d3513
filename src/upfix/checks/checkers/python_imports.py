"""What a Python file wants of the tree's own modules: that they exist, have its names, and take its arguments."""

import ast
import posixpath
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from upfix.checks.change import Snapshot, folders_above
from upfix.checks.interface import Diagnostic, Job

_DYNAMIC = re.compile(rb"import \*|def __getattr__\(\w+(: \w+)?\)|globals\(\)|sys\.modules|__path__|\bexec\b")
"""A module with one of these may have names that its text does not show."""


def broken_uses(job: Job, path: str, module: ast.Module) -> Iterator[Diagnostic]:
    functions = dict(_plain_functions(module))
    bound = _bindings(module)
    for node in _required_imports(module):
        for alias in node.names:
            is_from = isinstance(node, ast.ImportFrom)
            name, level = (node.module or "", node.level) if isinstance(node, ast.ImportFrom) else (alias.name, 0)
            if (stem := _stem(job, path, name, level)) is None:
                continue
            if not _exists(job.tree, stem):
                if _is_lost(job, stem):
                    yield _fault(path, node, f"the module {'.' * level}{name} is not in the tree")
                break
            if is_from and (imported := _parsed(_source(job.tree, stem))):
                if not (alias.name in _bindings(imported) or _may_have(job, stem, alias.name)):
                    yield _fault(path, node, f"the module {'.' * level}{name} has no {alias.name}")
                elif bound[own := alias.asname or alias.name] == 1 and alias.name in _plain_functions(imported):
                    functions[own] = _plain_functions(imported)[alias.name]
    for call in (node for node in ast.walk(module) if isinstance(node, ast.Call)):
        if isinstance(call.func, ast.Name) and call.func.id in functions and not _fits(call, functions[call.func.id]):
            yield _fault(path, call, f"the call {ast.unparse(call)} does not fit the function's parameters")


def _fault(path: str, node: ast.stmt | ast.expr, message: str) -> Diagnostic:
    return Diagnostic(path, node.lineno, message, certain=True, is_warning=True)


def _required_imports(node: ast.AST) -> Iterator[ast.Import | ast.ImportFrom]:
    """Those in a `try` may be meant to fail."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import | ast.ImportFrom):
            yield child
        elif not isinstance(child, ast.expr) and not (isinstance(child, ast.Try) and child.handlers):
            yield from _required_imports(child)


def _stem(job: Job, path: str, name: str, level: int) -> str | None:
    """A module's path without its suffix. None for one that is not the tree's."""
    folders, parts = folders_above(path), name.split(".")
    if level:
        return posixpath.join(folders[level - 1], *parts).rstrip("/") if level <= len(folders) else None
    for folder in folders:
        is_root = posixpath.join(folder, "__init__.py") not in job.tree
        for root in (folder, posixpath.join(folder, "src")) if is_root else ():
            top = posixpath.join(root, parts[0])
            is_own = f"{top}.py" in job.change.before or job.change.before.under(top, ".py")
            if is_own:
                return posixpath.join(root, *parts)
    return None


def _source(tree: Snapshot, stem: str) -> bytes:
    return tree.read(posixpath.join(stem, "__init__.py")) or tree.read(f"{stem}.py")


def _exists(tree: Snapshot, stem: str) -> bool:
    """As a folder, or as a file of any kind: it may be compiled."""
    return any(path.startswith(f"{stem}.") for path in tree.beside(stem)) or bool(tree.under(stem))


def _is_lost(job: Job, stem: str) -> bool:
    """Do the edits delete it, or is it new to a package that is here? Else the build may make it."""
    before, (package, name) = job.change.before, posixpath.split(stem)
    if job.tree is before:
        return False
    is_plain_package = f"{package}/__init__.py" in before and not _DYNAMIC.search(_source(before, package))
    return _exists(before, stem) or (is_plain_package and not before.mentions(name))


def _may_have(job: Job, stem: str, name: str) -> bool:
    if name == "*" or name.startswith("__") or _DYNAMIC.search(_source(job.tree, stem)):
        return True
    inner = posixpath.join(stem, name)
    if _exists(job.tree, inner):
        return True
    was_there = name in _bindings(old) if (old := _parsed(_source(job.change.before, stem))) else False
    return bool(job.tree.in_folder(stem)) and not was_there and not _is_lost(job, inner)


@lru_cache(maxsize=64)
def _parsed(source: bytes) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source) if source else None
    except (SyntaxError, RecursionError, ValueError):
        return None


@lru_cache(maxsize=64)
def _bindings(module: ast.Module) -> Counter[str]:
    """How often each name is bound, in any scope."""
    names: Counter[str] = Counter()
    for node in ast.walk(module):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names[node.id] += 1
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names[node.name] += 1
        elif isinstance(node, ast.alias):
            names[node.asname or node.name.partition(".")[0]] += 1
        elif isinstance(node, ast.arg):
            names[node.arg] += 1
    return names


def _plain_functions(module: ast.Module) -> dict[str, ast.arguments]:
    """Those at the top that no decorator changes, and whose name means nothing else in the file."""
    functions = (node for node in module.body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    return {node.name: node.args for node in functions if not node.decorator_list and _bindings(module)[node.name] == 1}


def _fits(call: ast.Call, parameters: ast.arguments) -> bool:
    keywords = {keyword.arg for keyword in call.keywords}
    if None in keywords or any(isinstance(argument, ast.Starred) for argument in call.args):
        return True
    positional = [parameter.arg for parameter in (*parameters.posonlyargs, *parameters.args)]
    keyword_only = dict(
        zip((parameter.arg for parameter in parameters.kwonlyargs), parameters.kw_defaults, strict=True)
    )
    required = positional[len(call.args) : len(positional) - len(parameters.defaults)]
    required += [name for name, default in keyword_only.items() if default is None]
    takes_positions = parameters.vararg or len(call.args) <= len(positional)
    takes_keywords = parameters.kwarg or keywords <= {*positional[len(call.args) :], *keyword_only}
    return bool(takes_positions and takes_keywords and keywords.issuperset(required))
