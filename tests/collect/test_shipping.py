"""Upstream's build files and imports say what ships, whatever a path looks like."""

import pytest
from library import BUGGY, FIXED, Upstream
from support import Repo, write_files

from upfix.api.collect import collect
from upfix.api.scan import scan
from upfix.collect.patches import PatchReader
from upfix.git.repository import Repository

CODE = "int fill(char *out) { return out[0]; }\n"
NAMED_FOR_TESTS = "int test_pattern_fill(char *out) { return out[0]; }\n"
PROGRAM = "int main(void) { return fill(0); }\n"
MODULE = "def load(name):\n    return open(name)\n"

SHIPPED = {
    "make": ("store/tests/a.c", CODE, {"Makefile": "libx.a: src/x.o \\\n\tstore/tests/a.o\n\tar rc $@ $^\n"}),
    "variable": ("examples/a.c", CODE, {"Makefile": "SRCS = x.c $(top)/examples/a.c\ncheck: tests/t.c\n"}),
    "wildcard": ("src/fuzz/a.c", CODE, {"src/Makefile": "OBJS := $(wildcard *.c fuzz/*.c)\n"}),
    "automake": ("src/test_a.c", NAMED_FOR_TESTS, {"src/Makefile.am": "libx_la_SOURCES = x.c test_a.c\n"}),
    "cmake": ("x/test/a.c", NAMED_FOR_TESTS, {"CMakeLists.txt": "add_library(x\n  x/x.c\n  x/test/a.c # tests\n)\n"}),
    "meson": ("x/samples/a.c", CODE, {"x/meson.build": "x = library('x',\n  ['samples/a.c'])\n"}),
    "include": ("src/test_a.c", NAMED_FOR_TESTS, {"src/x.c": '#include "test_a.h"\n'}),
    "python": ("x/test/client.py", "class TestClient: ...\n", {"x/app.py": "from x.test import client\n"}),
    "package": ("x/docs/__init__.py", MODULE, {"x/__init__.py": "from .docs import load\n"}),
    "package with no import": ("news/views.py", MODULE, {"news/__init__.py": ""}),
    "require": ("samples/a.js", "exports.a = 1\n", {"index.js": "const a = require('./samples/a')\n"}),
    "go": ("pkg/fixtures/a.go", "package fixtures\n", {"pkg/x.go": 'import (\n\t"x.org/x/pkg/fixtures"\n)\n'}),
    "public test package": (
        "x/test/client.py",
        "class TestClient: ...\n",
        {"x/__init__.py": "", "x/test/__init__.py": "", "tests/test_x.py": ""},
    ),
    "rust": ("src/fuzz/mod.rs", "fn run() {}\n", {"src/lib.rs": "pub mod fuzz;\n"}),
    "name in doubt": ("src/test_a.c", CODE, {}),
    "folder in doubt": ("store/integration/a.py", MODULE, {}),
}
NOT_SHIPPED = {
    "own test package": ("x/test/util.py", "class TestBase: ...\n", {"x/__init__.py": "", "x/test/__init__.py": ""}),
    "rust": ("src/fuzz/mod.rs", "fn run() {}\n", {"src/lib.rs": "#[cfg(test)]\nmod fuzz;\n"}),
    "no word": ("tests/a.c", CODE, {}),
    "make": ("tests/a.c", PROGRAM, {"Makefile": "libx.a: x.o\nrunner: tests/a.o x.o libx.a\n"}),
    "make check": ("test_a.c", CODE, {"Makefile": "OBJS = x.o\ncheck: test_a.o $(OBJS)\n"}),
    "linked with the sources": ("tests/a.c", PROGRAM, {"Makefile.am": "runner_SOURCES = tests/a.c x.c y.c\n"}),
    "distributed": ("examples/a.c", CODE, {"Makefile.am": "EXTRA_DIST = x.c examples/a.c\n"}),
    "cmake": ("tests/a.c", CODE, {"CMakeLists.txt": "add_library(x x.c)\nadd_executable(x_test x.c tests/a.c)\n"}),
    "helper library": ("tests/a.c", NAMED_FOR_TESTS, {"CMakeLists.txt": "add_library(harness tests/a.c)\n"}),
    "own build file": ("tests/a.c", CODE, {"tests/Makefile": "libh.a: a.o ../x.o\n"}),
    "namesake": ("tests/a.c", CODE, {"Makefile": "libx.a: x.o a.o\n"}),
    "program beside the sources": ("src/test_a.c", PROGRAM, {}),
    "python test": ("x/test_a.py", "def test_load():\n    assert load('a')\n", {}),
    "include for tests": (
        "src/tests/a.c",
        CODE,
        {"src/x.c": 'int x;\n#ifdef UNITTESTS\n#include "tests/a.c"\n#endif\n'},
    ),
    "package of tests": ("x/tests/helpers.py", MODULE, {"x/tests/__init__.py": ""}),
    "script among documents": ("docs/conf.py", MODULE, {}),
    "mocha": ("x/spec/a.js", "describe('a', function () {})\n", {}),
    "runner's import": ("tests/a.py", MODULE, {"runtests.py": "import tests.a\n"}),
    "function's import": ("x/tests/a.py", MODULE, {"x/__init__.py": "def check():\n    from .tests import a\n"}),
    "go's own package": ("x/testing/a.go", 'import "testing"\n', {"x/x.go": 'import (\n\t"testing"\n)\n'}),
}


@pytest.mark.parametrize(("cases", "is_ancillary"), [(SHIPPED, False), (NOT_SHIPPED, True)])
def test_what_ships(tmp_path, cases, is_ancillary):
    repo, commits = Repo(tmp_path), {}
    for name, (path, content, around) in cases.items():
        repo.git("rm", "-rq", "--ignore-unmatch", ".")
        repo.commit("Start", {path: content} | around)
        commits[name] = repo.commit("Change", {path: content + "\n"})
    reader = PatchReader(Repository(tmp_path), "upstream")
    found = {name: reader.read(commit).files[0].ancillary for name, commit in commits.items()}
    assert found == dict.fromkeys(cases, is_ancillary)


def test_code_counts_where_the_build_file_cannot_be_read(tmp_path):
    repo, files = Repo(tmp_path), {"examples/a.c": CODE, "tests/run.c": PROGRAM}
    repo.commit("Start", files | {"Makefile": "SRCS = x.c examples/a.c\n"})
    commit = repo.commit("Change", {path: content + "\n" for path, content in files.items()})
    blob = repo.git("rev-parse", "HEAD:Makefile")
    (tmp_path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    patch = PatchReader(Repository(tmp_path), "upstream").read(commit)
    assert {file.path: file.ancillary for file in patch.files} == {"examples/a.c": False, "tests/run.c": True}


def test_a_backport_needs_the_shipped_file_and_not_the_test(tmp_path):
    packet, packet_fixed = (text.replace("frame", "packet") for text in (BUGGY, FIXED))
    makefile = "libframes.a: lib/frame.o net/test/packet.o\nrunner: tests/run.o libframes.a\n"
    before = {"lib/frame.c": BUGGY, "net/test/packet.c": packet, "tests/run.c": PROGRAM, "Makefile": makefile}
    upstream = Upstream(tmp_path, before)
    fixed = {"lib/frame.c": FIXED, "net/test/packet.c": packet_fixed}
    upstream.commit("Fix CVE-2099-1000", fixed | {"tests/run.c": PROGRAM.replace("fill(0)", "fill(0) + fill(1)")})
    collect([], upstreams=[str(upstream.path)])
    for taken, status in (({"lib/frame.c": FIXED}, "partial"), (fixed, "fixed")):
        write_files(upstream.tree, before | taken)
        assert [finding.status for finding in scan(upstream.tree).findings] == [status]
