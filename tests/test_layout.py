"""Imports point down the floors of docs/architecture.md, never up."""

import ast
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

import upfix

TOP = Path(upfix.__file__).parent
FACES = {"cli", "web", "report", "__main__", "__init__"}
STAGES = {"collect", "relate", "identify", "scan", "port", "finish", "upgrade", "repair", "dataset", "learn"}
BETWEEN_STAGES = {("port", "scan"), ("finish", "port"), ("finish", "scan"), ("upgrade", "scan")}
GROUND = {"model", "results", "history", "releases", "errors"}


def floor(part):
    return 4 if part in FACES else 3 if part == "api" else 2 if part in STAGES else 0 if part in GROUND else 1


def imports():
    for path in TOP.rglob("*.py"):
        part = path.relative_to(TOP).with_suffix("").parts[0]
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((path, part, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path, part, [*node.module.split("."), alias.name]) for alias in node.names)


def test_imports_point_down():
    found = [(path, part, name[1]) for path, part, name in imports() if name[0] == "upfix" and name[1] != part]
    assert found
    assert [(path, other) for path, part, other in found if floor(other) > floor(part)] == []
    assert {(part, other) for _, part, other in found if {part, other} <= STAGES} == BETWEEN_STAGES


def module_of(path):
    return ("upfix", *path.relative_to(TOP).with_suffix("").parts)[: -1 if path.stem == "__init__" else None]


def test_no_modules_import_each_other_in_a_circle():
    """An import inside a function, or only for type checking, counts too."""
    modules = set(map(module_of, TOP.rglob("*.py")))
    needs = defaultdict(set)
    for path, _, name in imports():
        if imported := next((found for found in (tuple(name), tuple(name[:-1])) if found in modules), None):
            needs[".".join(module_of(path))].add(".".join(imported))
    assert "upfix.api.collector" in needs["upfix.api.upstreams"]
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


def test_only_learn_imports_the_models_libraries():
    assert {part for _, part, name in imports() if name[0] in ("torch", "gensim", "transformers")} == {"learn"}
