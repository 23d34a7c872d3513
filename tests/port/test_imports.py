import pytest
from library import BUGGY, COPY, FIXED, GUARD, HEADER, Upstream, edit

PYTHON = """\
import os
from html import unescape


def title(name):
    return unescape(name).title()


def serve(root, name, user):
    path = os.path.join(root, name)
    data = read_file(path)
    count_bytes(data)
    return render(data, name)
"""
ESCAPING = edit(PYTHON, "(data, name)", "(data, escape(name))")
PYTHON_FIXED = edit(ESCAPING, "import unescape", "import escape, unescape")
SCRIPT = """\
export function load(root, name) {
  const path = join(root, name);
  logAccess(path);
  const data = readFile(path);
  return data;
}
"""
GO = """\
package a

import "os"

func Load(name string) ([]byte, error) {
\tpath := join(root, name)
\tlogAccess(path)
\treturn os.ReadFile(path)
}
"""


def test_a_name_that_the_tree_imports_from_elsewhere_is_refused(tmp_path):
    own = edit(PYTHON, "import unescape\n", "import unescape\nfrom re import escape\n")
    assert "brings escape" in Upstream(tmp_path, PYTHON, PYTHON_FIXED, path="s.py").port(own).refusals[0].reason


def test_a_name_is_imported_from_its_own_module(tmp_path):
    old, future = "import os\nfrom html import unescape\n", "from __future__ import (\n    annotations,\n)\n"
    ported = Upstream(tmp_path, PYTHON, PYTHON_FIXED, path="s.py").ported(edit(PYTHON, old, future))
    assert ported == edit(ESCAPING, old, future + "from html import escape\n")


@pytest.mark.parametrize(
    ("form", "own", "merged"),
    [
        ("import { %s } from 'path';\n\n", "dirname, join, resolve", "basename, dirname, join, resolve"),
        ("import { %s } from 'path';\n\n", "join, basename", "join, basename"),
        ("const { %s } = require('path');\n\n", "dirname, join, resolve", "basename, dirname, join, resolve"),
        ("const { %s } = require('path');\n\n", "join, basename", "join, basename"),
    ],
)
def test_a_list_of_imports_gets_a_name_once(tmp_path, form, own, merged):
    fixed = edit(SCRIPT, "join(root, name)", "join(root, basename(name))")
    upstream = Upstream(tmp_path, form % "join" + SCRIPT, form % "basename, join" + fixed, path="s.js")
    assert upstream.ported(form % own + SCRIPT) == form % merged + fixed


def test_go_imports_merge_whatever_their_form(tmp_path):
    def importing(text, *packages):
        return edit(text, 'import "os"', "import (\n" + "".join(f'\t"{name}"\n' for name in packages) + ")")

    fixed = edit(GO, "\tlogA", '\tif strings.Contains(name, "..") {\n\t\treturn nil, os.ErrInvalid\n\t}\n\tlogA')
    upstream = Upstream(tmp_path, GO, importing(fixed, "os", "strings"), path="s.go")
    assert upstream.ported(importing(GO, "fmt", "os")) == importing(fixed, "fmt", "os", "strings")


def test_a_dependency_that_only_upstream_vendors_is_not_lacking(tmp_path):
    old = edit(GO, 'import "os"', 'import (\n\t"os"\n\n\t"example.org/paths"\n)').replace("join(", "paths.Join(")
    fixed = edit(old, "(root, name)", "(root, paths.Confined(name))")
    vendored = {"vendor/example.org/paths/p.go": "package paths\n\nfunc Confined(s string) string {\n\treturn s\n}\n"}
    assert Upstream(tmp_path, {"s.go": old} | vendored, fixed, path="s.go").ported(old) == fixed


def test_a_csharp_type_gets_its_using(tmp_path):
    old = (
        "using System;\n\nclass A\n{\n    string Load(string name)\n    {\n        var path = Join(root, name);\n"
        "        LogAccess(path);\n        return Read(path);\n    }\n}\n"
    )
    newer = edit(old, "System;\n", "System;\nusing System.Text.RegularExpressions;\n")
    fixed = edit(newer, "        LogA", '        if (Regex.IsMatch(name, "x")) throw new Exception();\n        LogA')
    assert Upstream(tmp_path, old, newer, fixed, path="A.cs").ported(old) == fixed


def ported_under(root, upstream, files, relocate):
    port = upstream.port({root + path: relocate(text) for path, text in files.items()})
    return {change.path.removeprefix(root): change.after.decode() for change in port.edits}


def test_a_vendored_package_keeps_its_root(tmp_path):
    def vendored(text):
        return text.replace("from lib.", "from app._vendor.lib.")

    first = {"lib/s.py": PYTHON.replace("html", "lib.util"), "lib/util.py": "def unescape(x):\n    return x\n"}
    fixed = {
        "lib/s.py": edit(ESCAPING, "from html", "from lib.safe import escape\nfrom lib.util"),
        "lib/safe.py": "from lib.util import unescape\n\n\ndef escape(x):\n    return unescape(x).replace('<', '')\n",
    }
    ported = ported_under("app/_vendor/", Upstream(tmp_path, first, fixed), first, vendored)
    assert ported == {path: vendored(text) for path, text in fixed.items()}


def test_a_shaded_java_package_keeps_its_root(tmp_path):
    def shaded(text):
        return text.replace("org.lib", "my.shaded.org.lib")

    old = (
        "package org.lib;\n\nimport org.lib.util.Log;\n\nclass A {\n    String load(String name) {\n"
        "        String path = join(root, name);\n        Log.access(path);\n        return read(path);\n    }\n}\n"
    )
    new = edit(edit(old, "Log;\n", "Log;\nimport org.lib.util.Names;\n"), "root, name", "root, Names.safe(name)")
    names = (
        "package org.lib.util;\n\npublic class Names {\n    public static String safe(String name) {\n"
        '        return name.replace("..", "");\n    }\n}\n'
    )
    first = {"org/lib/A.java": old, "org/lib/util/Log.java": "package org.lib.util;\n\npublic class Log {}\n"}
    fixed = {"org/lib/A.java": new, "org/lib/util/Names.java": names}
    ported = ported_under("my/shaded/", Upstream(tmp_path, first, fixed), first, shaded)
    assert ported == {path: shaded(text) for path, text in fixed.items()}


@pytest.mark.parametrize("own_import", ["import app._vendor.lib.util", "from app._vendor.lib import util"])
@pytest.mark.parametrize(("alias", "module"), [("", "lib.safe"), (" as safe", "safe")])
def test_a_bare_import_and_its_uses_get_the_vendored_root(tmp_path, own_import, alias, module):
    def vendored(text):
        text = text.replace("import lib.util", own_import.replace("lib.", "LIB."))
        return text.replace("lib.safe", "app._vendor.lib.safe").replace("LIB.", "lib.")

    old = edit(PYTHON, "from html import unescape", "import lib.util")
    new = edit(edit(old, "import lib", f"import lib.safe{alias}\nimport lib"), "a, name", f"a, {module}.escape(name)")
    first = {"lib/s.py": old, "lib/safe.py": "def escape(x):\n    return x.replace('<', '')\n"}
    ported = ported_under("app/_vendor/", Upstream(tmp_path, first, {"lib/s.py": new}), first, vendored)
    assert ported == {"lib/s.py": vendored(new)}


def test_an_import_that_the_fix_leaves_unused_goes(tmp_path):
    own = edit(PYTHON, "import unescape", "import entities, unescape") + "\n\nTABLE = entities.html5\n"
    fixed = edit(edit(PYTHON, "from html import unescape\n", ""), "unescape(name)", "name")
    ported = Upstream(tmp_path, PYTHON, fixed, path="s.py").ported(own)
    assert ported == edit(edit(own, ", unescape", ""), "unescape(name)", "name")


def test_a_java_import_keeps_the_alphabet(tmp_path):
    body = (
        "\nclass A {\n    Path load(String name) {\n        Log.access(name);\n        return read(name);\n    }\n}\n"
    )
    old = "package a;\n\nimport java.util.List;\n" + body
    fixed = edit(edit(old, "import", "import java.nio.file.Paths;\nimport"), "read(name)", "read(Paths.get(name))")

    def ours(text):
        return text.replace("a;\n\n", "a;\n\nimport java.io.File;\n")

    assert Upstream(tmp_path, old, fixed, path="A.java").ported(ours(old)) == ours(fixed)


def go_with(*packages):
    return edit(GO, 'import "os"', 'import (\n\t"os"\n\n' + "".join(f'\t"example.org/{p}"\n' for p in packages) + ")")


def test_a_go_import_keeps_the_trees_major_version(tmp_path):
    def confined(text):
        return edit(text, "(root, name)", "(root, paths.Confined(name))")

    upstream = Upstream(tmp_path, go_with("a/v4/x"), confined(go_with("a/v4/paths", "a/v4/x")), path="s.go")
    assert upstream.ported(go_with("a/v3/y")) == confined(go_with("a/v3/paths", "a/v3/y"))


@pytest.mark.parametrize(("required", "fits"), [("lib/v2 v2.0.1", True), ("lib v1.0.0", False)])
def test_a_go_import_needs_its_module(tmp_path, required, fits):
    fixed = edit(go_with("lib/v2/paths"), "(root, name)", "(root, paths.Confined(name))")
    tree = {"s.go": GO, "go.mod": f"module app\n\nrequire example.org/{required}\n"}
    port = Upstream(tmp_path, GO, fixed, path="s.go").port(tree)
    assert ["go.mod" in refusal.reason for refusal in port.refusals] == [True] * (not fits)


@pytest.mark.parametrize("has_header", [True, False])
def test_an_include_is_spelled_as_the_tree_has_its_header(tmp_path, has_header):
    fixed = edit(FIXED, '"frame.h"\n', '"frame.h"\n#include "audit.h"\n')
    first = {"lib/frame.c": BUGGY, "lib/frame.h": HEADER}
    ours = {"include/lib/audit.h": "int audit(void);\n", "lib/main.c": '#include "lib/audit.h"\n'}
    upstream = Upstream(tmp_path, first | {"lib/audit.h": "int audit(void);\n"}, {"lib/frame.c": fixed})
    ported = upstream.ported(first | ours if has_header else first)
    assert ported == (fixed.replace("audit.h", "lib/audit.h") if has_header else FIXED)


def test_a_cpp_library_name_gets_its_header(tmp_path):
    newer = edit(BUGGY, "#include <string.h>", "#include <limits>\n#include <string.h>")
    fixed = edit(newer, COPY, GUARD.replace("room", "std::numeric_limits<int>::max()") + COPY)
    assert "#include <limits>" in Upstream(tmp_path, BUGGY, newer, fixed, path="frame.cc").ported(BUGGY)


def test_a_class_that_the_patch_adds_elsewhere_is_imported(tmp_path):
    old = "package a;\n\nimport b.Log;\n\nclass A {\n    Path load(String name) {\n        Log.access(name);\n"
    old += "        Stats.count(name);\n        return read(name);\n    }\n}\n"
    first = {"a/A.java": old, "b/Log.java": "package b;\n\npublic class Log {}\n"}
    fixed = edit(edit(old, "b.Log;", "b.Log;\nimport b.Safe;"), "read(name)", "read(new Safe(name))")
    upstream = Upstream(tmp_path, first, {"a/A.java": fixed, "b/Safe.java": "package b;\n\npublic class Safe {}\n"})
    upstream.file = "a/A.java"
    own = edit(old, "import b.Log;\n\n", "").replace("Log.", "b.Log.")
    assert "import b.Safe;" in upstream.ported(first | {"a/A.java": own})


def test_a_name_that_a_package_only_hands_on_is_imported(tmp_path):
    text = 'from .errors import %s\n\nVERSION = 3\n__all__ = [\n    "Closed",\n    "Refused",\n%s    "Unknown",\n]\n'
    before, after = (
        text % ("Closed, Refused, Unknown", ""),
        text % ("Closed, Refused, TooLong, Unknown", '    "TooLong",\n'),
    )
    own = "Closed as Closed, Refused as Refused, %sUnknown as Unknown"
    ported = Upstream(tmp_path, before, after, path="a.py").ported(text % (own % "", ""))
    assert ported == text % (own % "TooLong, ", '    "TooLong",\n')
