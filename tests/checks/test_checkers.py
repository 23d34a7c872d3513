"""Each checker, with the real program. `[-...-]` is what an edit removes, and `[+...+]` what it adds."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from forks import sides
from hypothesis import given
from hypothesis import strategies as st
from support import needs, write_files
from trees import snapshot

from upfix.checks.change import Disk, TreeChange
from upfix.checks.checkers.java_outlines import outline
from upfix.checks.checkers.typescript import options_for
from upfix.checks.compare import check_edits, failures
from upfix.results import FileEdit


def checked(tree, files):
    """A file that is all `[+...+]` is new, and one that is all `[-...-]` is deleted."""
    versions = {path: [side.encode() or None for side in sides(text)] for path, text in files.items() if text}
    write_files(tree, dict.fromkeys(files.keys() - versions, ""))
    write_files(tree, {path: before for path, (before, _) in versions.items() if before})
    untouched = snapshot(tree)
    results = check_edits(tree, [FileEdit(path, *pair) for path, pair in versions.items() if pair[0] != pair[1]])
    assert snapshot(tree) == untouched
    return results


def case(name, program, files, outcome, detail=""):
    marks = [] if program in ("python", "language level", "relative imports") else needs(program)
    return pytest.param(program, files, outcome, detail, id=f"{program}: {name}", marks=marks)


def c(body, head=""):
    return f"{head}struct pkt {{ int size; }};\nint load(struct pkt *pkt)\n{{\n{body}\n    return pkt->size;\n}}\n"


def beside_a_setting(body):
    settings = "AC_DEFINE([LIMIT], [4])\nAC_DEFINE([WORD], [int])\n"
    return {"a.c": c(f"pkt->size = LIMIT;\n{body}", CONFIG), "configure.ac": settings}


def java(body, head=""):
    return f"package a;\n{head}class A {{\n  void load(java.io.File f) {{\n    {body}\n  }}\n}}\n"


def go(body, head=""):
    return f"package a\n{head}\nfunc Load(size int) int {{\n\t{body}\n\treturn size\n}}\n"


def rust(body, head=""):
    return f"{head}pub fn load(size: u8) -> u8 {{\n    {body}\n    size\n}}\n"


def database(*flags):
    entry = {"directory": "/built/here/build", "file": "../a.c", "arguments": ["./cc", *flags, "../a.c"]}
    return json.dumps([entry])


CONFIG, DEPENDENCY = '#include "config.h"\n', "#include <not/installed.h>\n"
LOOP = c("[+for (int i = 0; i < 2; i++) pkt->size++;+]")
GO_MOD, CARGO = "module example.org/m\ngo 1.17\n", '[package]\nname = "a"\nedition = "2018"\n'
SETUP = "from setuptools import setup\nsetup(python_requires='>=2.7, !=3.0.*')\n"
NEEDS_LEVEL = c(
    "", CONFIG + "[+#if !defined(LEVEL) || LEVEL > 1\n#error set LEVEL\n#endif\n#if LEVEL\nint n;\n#endif\n+]"
)
OWN_CONFIG = {"lib/a.c": NEEDS_LEVEL, "lib/config.h": "#define OLD 1\n"}
UPSTREAMS_BUILD = {"CMakeLists.txt": "project(a)\n[+set(LEVEL 1)+]\n", "config.h.in": "\n[+#undef LEVEL+]\n"}
HELPER = """package a.b;
import org.dep.Log;
import java.io.*;
import java.util.List; /* } */
public class Helper {
  public enum Kind { ONE(1) { int f() { return 1; } }, TWO(2); Kind(int n) {} }
  @Deprecated(since = "{") public record Pair(int left) { public int right() { return '}'; } }
  public static List<File> open(int n) throws IOException { Log.warn("}"); return null; } // {
}
"""
CASES = [
    case("a new setting", "gcc", OWN_CONFIG, "failed", "lib/a.c:2: in the new code, #error set LEVEL; define LEVEL in"),
    case("a setting that is made", "gcc", OWN_CONFIG | {"lib/config.h": "#define LEVEL 1\n"}, "passed"),
    case("a setting of the build", "gcc", OWN_CONFIG | {"Makefile": "CFLAGS = -DLEVEL=1\n"}, "partial"),
    case("a setting of a build that is not in use", "gcc", OWN_CONFIG | UPSTREAMS_BUILD, "failed", "define LEVEL"),
    case(
        "a header that the build makes again",
        "gcc",
        {"lib/a.c": NEEDS_LEVEL, "config.h": "#define OLD 1\n"} | UPSTREAMS_BUILD,
        "partial",
    ),
    case("a setting that is off", "gcc", {"a.c": c("", "[+#ifdef LEGACY\n#error gone\n#endif\n+]")}, "passed"),
    case(
        "a version that is too old",
        "gcc",
        {"a.c": c("", "#define MAJOR 2\n[+#if MAJOR > 2\n#else\n#error too old\n#endif\n+]")},
        "failed",
        "#error too old",
    ),
    case(
        "a system header that config.h names",
        "gcc",
        {"a.c": c("[+pkt++;+]", CONFIG + "#include <fcntl.h>\n"), "config.h": "#define HAVE_FCNTL_H\n"},
        "passed",
    ),
    case("a removal that is off", "gcc", {"a.c": c("#ifdef _WIN32\nf();\n[-g();\n-]#endif")}, "partial", "is off"),
    case("a letter that is not ASCII", "javac", {"a/A.java": java("[+char sign = '\u20ac';+]")}, "passed"),
    case(
        "a dependency of another class's code",
        "javac",
        {
            "a/A.java": java("[+new Helper.Pair(Helper.Kind.TWO.ordinal()).right();+]", "import a.b.*;\n"),
            "a/b/Helper.java": HELPER,
        },
        "passed",
    ),
    case(
        "another class's exception",
        "javac",
        {"a/A.java": java("[+a.b.Helper.open(1).get(0).delete();+]"), "a/b/Helper.java": HELPER},
        "failed",
        "unreported exception IOException",
    ),
    case(
        "the package's own settings",
        "tsc",
        {
            "tsconfig.json": '{"compilerOptions": {"strict": true, "noImplicitAny": false, "module": "CommonJS"}}',
            "a.ts": "[+import b = require('./b');\nfunction f(n) { return b + n; }+]\nexport {};\n",
            "b.ts": "export = 1;\n",
        },
        "passed",
    ),
    case(
        "a module that is named like a build script",
        "rustc",
        {"Cargo.toml": CARGO, "src/lib.rs": "mod build;\nfn f() {}", "src/build.rs": rust("[+crate::f();+]")},
        "passed",
    ),
    case("sound", "gcc", {"a.c": c("[+pkt->size++;+]")}, "passed"),
    case(
        "the user's line",
        "gcc",
        {"a.c": c("[+pkt->size++;\npkt->size++;\n+]pkt->size--;\n[+pkt->room = 0;+]")},
        "failed",
        "a.c:5: in the new code, 'struct pkt' has no member named 'room'",
    ),
    case("a warning", "gcc", {"a.c": c("[+pkt->size = pkt;+]")}, "failed", "int-conversion"),
    case("a harmless warning", "gcc", {"a.c": c("[+pkt->size = 1 / 0;+]")}, "passed"),
    case("an old error", "gcc", {"a.c": c("old();\n[+pkt->size++;+]")}, "partial", "failed before too, at a.c:4"),
    case("no config.h", "gcc", {"a.c": c("[+pkt->size++;+]", CONFIG)}, "passed"),
    case("no config.h, a fault", "gcc", {"a.c": c("[+bound(pkt);+]", CONFIG)}, "failed", "'bound'"),
    case(
        "a macro of config.h",
        "gcc",
        {"a.c": c("[+pkt->size = LIMIT;+]", CONFIG), "configure.ac": "AC_DEFINE([LIMIT], [4])"},
        "partial",
        "without the build's settings",
    ),
    case("beside a macro of config.h", "gcc", beside_a_setting("[+pkt->size++;+]"), "passed"),
    case("a fault beside a macro of config.h", "gcc", beside_a_setting("[+pkt->size = 2 2;+]"), "failed", "a.c:6: "),
    case("a name beside a macro of config.h", "gcc", beside_a_setting("[+bound(pkt);+]"), "failed", "'bound'"),
    case("a type of config.h", "gcc", beside_a_setting("[+pkt->size = (WORD)1;+]"), "partial", "settings"),
    case(
        "a template",
        "gcc",
        {"a.c": c("[+pkt->size = MAJOR;+]", '#include "v.h"\n'), "v.h.in": "#define MAJOR @MAJOR@\n"},
        "passed",
    ),
    case("a config.h of no known making", "gcc", {"a.c": c("[+pkt->size = LIMIT;+]", CONFIG)}, "partial"),
    case("a dependency's name", "gcc", {"a.c": c("[+dep_free(pkt);+]", DEPENDENCY)}, "partial", "not/installed.h"),
    case("beside a dependency", "gcc", {"a.c": c("[+load(pkt, 1);+]", DEPENDENCY)}, "failed", "too many arguments"),
    case(
        "a lost header", "gcc", {"a.c": c("", '[+#include "safe.h"\n+]')}, "failed", "a.c:1: in the new code, the head"
    ),
    case("an option's code", "gcc", {"a.c": c("#ifdef WITH_DTD\n[+pkt->room++;\n+]#endif")}, "failed", "a.c:5: "),
    case("both arms", "gcc", {"a.c": c("#if BIG\n[+pkt++;\n+]#else\n[+pkt->room++;\n+]#endif")}, "failed", "a.c:6: "),
    case("another system", "gcc", {"a.c": c("#ifdef _WIN32\n[+pkt->room++;\n+]#endif")}, "partial", "a.c:4 is off"),
    case(
        "a user",
        "gcc",
        {
            "include/a.h": "int load(int size[+, int room+]);\n",
            "app/b.c": "#include <a.h>\n\nint f(void) { return load(1); }",
        },
        "failed",
        "app/b.c:3: too few arguments",
    ),
    case("the level", "gcc", {"a.c": LOOP, "Makefile": "CFLAGS = -std=c89\n"}, "failed", "C99"),
    case("a database", "gcc", {"a.c": LOOP, "build/compile_commands.json": database("-std=c89")}, "failed", "C99"),
    case("a damaged database", "gcc", {"a.c": LOOP, "compile_commands.json": "[{"}, "passed"),
    case("C++", "gcc", {"-a.cc": "class A { int n; };\nint f(A a) { return [-0-][+a.n+]; }\n"}, "failed", "private"),
    case("sound", "javac", {"src/a/A.java": java("[+f.delete();+]")}, "passed"),
    case(
        "beside a dependency",
        "javac",
        {"a/A.java": java("[+f.getCanonicalPath();+]", "import org.dep.Log;\n")},
        "failed",
        "a/A.java:5: in the new code, unreported exception IOException",
    ),
    case("a new dependency", "javac", {"a/A.java": java("[+org.dep.Log.warn(f);+]")}, "partial", "without org.dep"),
    case(
        "the level", "javac", {"a/A.java": java("[+var g = f;+]"), "pom.xml": "<source>1.8</source>"}, "failed", "var"
    ),
    case(
        "a user",
        "javac",
        {"a/B.java": "package a;\nclass B { static void f([+int n+]) {} }\n", "a/A.java": java("B.f();")},
        "failed",
        "a/A.java:4: method f",
    ),
    case("sound", "go", {"go.mod": GO_MOD, "a.go": go("[+size+++]")}, "passed"),
    case("a dependency", "go", {"a.go": go("x.A()\n[+x.B()+]", 'import "example.org/x"')}, "partial", "example.org/x"),
    case("beside one", "go", {"a.go": go("x.A()\n[+room+++]", 'import "example.org/x"')}, "failed", "undefined: room"),
    case(
        "a package that was found",
        "go",
        {
            "go.mod": GO_MOD,
            "b/b.go": "package b\n\nfunc Check() {}\n",
            "a.go": go("x.A(b.Check)\n[+b.Clone()+]", 'import ("example.org/x"; "example.org/m/b")'),
            "c.go": 'package a\n\nimport _ "example.org/m/b"\n',
        },
        "failed",
        "undefined: b.Clone",
    ),
    case("the level", "go", {"go.mod": GO_MOD, "a.go": go("[+var _ any+]")}, "failed", "go1.18"),
    case("another system", "go", {"a_plan9.go": go("[+room+++]")}, "partial", "not built on this system"),
    case(
        "a user",
        "go",
        {
            "go.mod": GO_MOD,
            "b/b.go": "package b\n\nfunc Check([+n int+]) {}\n",
            "a.go": go("b.Check()", 'import "example.org/m/b"'),
        },
        "failed",
        "a.go:4: not enough arguments",
    ),
    case("sound", "rustc", {"Cargo.toml": CARGO, "src/lib.rs": "mod a;", "src/a.rs": rust("[+let _ = 1;+]")}, "passed"),
    case("a fault", "rustc", {"Cargo.toml": CARGO, "src/lib.rs": rust("[+size += 1;+]")}, "failed", "src/lib.rs:2: "),
    case("a dependency", "rustc", {"Cargo.toml": CARGO, "src/lib.rs": rust("[+dep::f();+]")}, "partial", "without dep"),
    case("no module", "rustc", {"src/lib.rs": "", "src/a.rs": rust("[+room;+]")}, "partial", "not part of the crate"),
    case("a fault", "tsc", {"a.ts": "export const n: number = [-1-][+'1'+];\n"}, "failed", "a.ts:1: "),
    case("a dependency", "tsc", {"a.ts": "[+import {f} from 'dep';\nf();+]\nexport {};\n"}, "partial", "without dep"),
    case("a module", "node", {"a.js": "import x from 'x';\n[+x();+]\n"}, "passed"),
    case("a fault", "node", {"a.js": "let a;\n[+let a;+]\n"}, "failed", "a.js:2: in the new code, Identifier 'a'"),
    case("JSX", "node", {"a.js": "f(<a/>);\n[+g();+]\n"}, "partial", "failed before too"),
    case("sound", "php", {"a.php": "<?php\n[+f();+]\n"}, "passed"),
    case("a fault", "php", {"a.php": "<?php\n[+break;+]\n"}, "failed", "a.php:2: in the new code, 'break' not in"),
    case(
        "a later PHP",
        "php",
        {"a.php": "<?php\n[+new syntax!;+]\n", "composer.json": '{"require": {"php": "^99.0"}}'},
        "partial",
        "asks for 99.0",
    ),
    case("sound", "ruby", {"a.rb": "#!/usr/bin/ruby -rnot_installed\n[+BEGIN { exit 1 }+]\n"}, "passed"),
    case("a fault", "ruby", {"a.rb": "def f\n  [+A = 1+]\nend\n"}, "failed", "a.rb:2: "),
    case("sound", "python", {"a.py": "import os\n[+os.abort()+]\n"}, "passed"),
    case(
        "a name", "python", {"a.py": "import os\n[+re.compile(os)+]\n"}, "failed", "a.py:2: in the new code, undefined"
    ),
    case("syntax", "python", {"a.py": "x = 1\n[+return x+]\n"}, "failed", "'return' outside function"),
    case("Python 2", "python", {"a.py": "print 1\n[+print 2+]\n"}, "partial", "failed before too"),
    case("a star", "python", {"a.py": "from x import *\n[+f()+]\n"}, "partial", "import *"),
    case(
        "a lost module", "python", {"p/a.py": "[-x = 1\n-]", "b.py": "from p.a import x\n"}, "failed", "b.py:1: the mod"
    ),
    case("a lost name", "python", {"p/a.py": "[-x-][+y+] = 1\n", "p/b.py": "from .a import x\n"}, "failed", "has no x"),
    case(
        "arguments",
        "python",
        {"a.py": "def f(x[+, y+]): ...\n", "b.py": "from a import f\nf(1)\nf(1, y=2)\n"},
        "failed",
        "b.py:2: the call f(1) does not fit",
    ),
    case(
        "Python 2.7",
        "language level",
        {"setup.py": SETUP, "p/a.py": "x = 1\n[+y = f'{x}'+]\n"},
        "failed",
        "p/a.py:2: in the new code, an f-string needs Python 3.6, and setup.py allows 2.7",
    ),
    case("exceeded already", "language level", {"setup.py": SETUP, "a.py": "x = f'1'\n[+y = f'2'+]\n"}, "passed"),
    case("none", "language level", {"a.py": "x = 1\n[+y = f'{x}'+]\n"}, "not run", "declares none"),
    case(
        "Node",
        "language level",
        {"package.json": '{"engines": {"node": ">=0.6"}}', "a.js": "a[+?.b+];"},
        "failed",
        "14",
    ),
    case(
        "PHP",
        "language level",
        {"composer.json": '{"require": {"php": "^7.0 || ^5.3"}}', "a.php": "<?php $a[+ ?? 1+];"},
        "failed",
        "needs PHP 7.0, and composer.json allows 5.3",
    ),
    case(
        "Ruby",
        "language level",
        {"a.gemspec": "s.required_ruby_version = '>= 1.9.3'", "lib/a.rb": "a[+&.b+]\n"},
        "failed",
        "needs Ruby 2.3",
    ),
    case(
        "lost",
        "relative imports",
        {"a.js": "[-f();\n-]", "b.js": "\nrequire('./a');\n"},
        "failed",
        "b.js:2: ./a is not",
    ),
    case("found", "relative imports", {"a/index.js": "", "b.js": "[+require('./a');+] // require('./c')\n"}, "passed"),
]


@pytest.mark.parametrize(("program", "files", "outcome", "detail"), CASES)
def test_outcomes(tmp_path, program, files, outcome, detail):
    (result,) = (result for result in checked(tmp_path, files) if result.name == program)
    assert (result.outcome, detail in result.detail) == (outcome, True), result.detail


@needs("gcc")
def test_only_flags_that_say_how_to_read_a_file_are_taken_from_a_database(tmp_path, monkeypatch):
    monkeypatch.setenv("UPFIX_SANDBOX", "none")
    flags = [
        "-D",
        "LIMIT=4",
        "-I../deep/er",
        "-fplugin=./none.so",
        "-wrapper",
        "none",
        "@none",
        f"-MF{tmp_path}/a.d",
        "-MD",
    ]
    files = {"a.c": c("[+pkt->size = LIMIT + OTHER;+]", "#include <zlib.h>\n"), "deep/er/zlib.h": "#define OTHER 1\n"}
    results = checked(tmp_path, files | {"build/compile_commands.json": database(*flags)})
    assert [result.outcome for result in results] == ["passed"]


@pytest.fixture(params=[pytest.param(name, marks=needs(name)) for name in ("gcc", "clang")])
def compiler(request, tmp_path_factory, monkeypatch):
    """The only one that is installed."""
    folder = tmp_path_factory.mktemp("bin")
    for program in (request.param, "bwrap"):
        (folder / program).symlink_to(shutil.which(program) or "none")
    monkeypatch.setenv("PATH", str(folder))
    return request.param


def test_a_files_name_brings_in_no_file_of_options(tmp_path, compiler):
    files = {"@a.c": c("[+pkt++;+]", '#if 0\n#include "a.c"\n#endif\n'), "a.c": "a.c -fplugin=./none.so\n"}
    (result,) = checked(tmp_path, files)
    assert (result.outcome, result.detail) == ("not run", "it would take the name of @a.c for a file of options")


def test_the_trees_precompiled_header_is_not_loaded(tmp_path, compiler):
    write_files(tmp_path, {"a.h": "#define LIMIT undeclared\n"})
    subprocess.run([compiler, "-x", "c-header", "a.h", "-o", "a.h.gch"], cwd=tmp_path, check=True)
    source = c("[+pkt->size = LIMIT;+]", '#if 0\n#include "a.h.gch"\n#endif\n')
    files = {"a.c": source, "a.h": "#define LIMIT 4\n", "build/compile_commands.json": database("-include", "../a.h")}
    assert [result.outcome for result in checked(tmp_path, files)] == ["passed"]


@needs("clang")
@pytest.mark.parametrize("compiler", ["clang"], indirect=True)
def test_clang_serves_where_there_is_no_gcc(tmp_path, compiler):
    files = {"a.c": c("#ifdef BIG\n[+pkt++;\n+]#endif", CONFIG), "b.c": c("[+pkt->room++;+]", DEPENDENCY)}
    (result,) = checked(tmp_path / "configured", OWN_CONFIG)
    assert (result.outcome, "#error set LEVEL; define LEVEL" in result.detail) == ("failed", True)
    assert [(result.name, result.outcome, result.detail) for result in checked(tmp_path / "tree", files)] == [
        ("clang", "passed", ""),
        ("clang", "failed", "b.c:5: in the new code, no member named 'room' in 'struct pkt'"),
    ]


@given(st.lists(st.sampled_from(["f();", "\n", "{ g(); }", '"}"', "'{'", "/* } */", "// }\n", '"\\"{"', '"""\n}"""'])))
def test_the_outline_of_a_class_has_its_declarations_on_their_lines(pieces):
    body = "".join(pieces)
    source = "import a.Gone;\nimport a.Kept;\nclass A { Kept f() throws E {%s} int n; }"
    expected = (source % ("\n" * body.count("\n"))).removeprefix("import a.Gone;")
    assert outline((source % f"new Gone();{body}").encode()) == expected.encode()


@given(st.lists(st.sampled_from(["kept", "old", "new"]), min_size=1, max_size=30))
def test_a_line_that_stays_is_reported_at_its_place_in_the_users_file(kinds):
    lines = [f"{kind} {number}\n" for number, kind in enumerate(kinds)]
    before, after = ([line for line in lines if not line.startswith(other)] for other in ("new", "old"))
    change = TreeChange(Disk(Path()), [FileEdit("a", "".join(before).encode(), "".join(after).encode())])
    for number, line in enumerate(after, 1):
        assert change.is_new_line("a", number) == (line not in before)
        assert line not in before or before[change.own_line("a", number) - 1] == line


def test_what_cannot_run_is_said_and_refuses_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    results = checked(tmp_path, {"a.c": c("[+wrong+]"), "a.cs": "class A {[+}+]", "tests/b.py": "x = [+(+]"})
    assert [(result.path, result.outcome, result.detail) for result in results] == [
        ("a.c", "not run", "gcc or clang is not installed"),
        ("a.cs", "not run", "upfix has none for C#"),
    ]
    assert not failures(results)


def test_typescript_6_gets_no_option_that_it_refuses_and_is_as_strict_as_the_package():
    options = " ".join(options_for('{"target": "ES5", "alwaysStrict": false}', (6, 0), (4, 8)))
    assert options.endswith("preserve --moduleResolution bundler --target es6 --module esnext --strict false")
    assert options_for("{}", (7, 1), (6, 0))[-2:] == ["--strict", "true"]
