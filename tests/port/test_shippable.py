"""After a port, the tree still builds, imports and installs."""

import base64
import hashlib
import json
import subprocess
import sys

import pytest
from library import BUGGY, COPY, FIXED, GUARD, HEADER, Upstream, edit
from support import needs, write_files

from upfix.checksums import checksum_edits
from upfix.results import FileEdit

CODE = {"lib/frame.c": BUGGY, "lib/frame.h": HEADER}
MAKEFILE = "CC = gcc\nCFLAGS = -O2 -g -Wall\nOBJECTS = frame.o\nall: $(OBJECTS)\n"
STORE = '''import os


def open_entry(folder, name):
    """Open one entry."""
    path = os.path.join(folder, name)
    handle = open(path, "rb")
    handle.seek(0, os.SEEK_SET)
    return handle


def list_entries(folder):
    names = sorted(os.listdir(folder))
    return [name for name in names if not name.startswith(".")]
'''
STORE_FIXED = edit(STORE, "    handle = ", '    if ".." in name:\n        raise ValueError(name)\n    handle = ')


def edited(port):
    assert not port.refusals, port.refusals[0].reason
    return {found.path: found.after and found.after.decode() for found in port.edits}


def notes(port):
    return [note for patch in port.patches for note in patch.notes]


def switched(tmp_path, macro):
    code = edit(BUGGY, COPY, f"#ifdef {macro}\n{GUARD}#endif\n{COPY}")
    after = {"lib/frame.c": code, "Makefile": edit(MAKEFILE, "-Wall", f"-Wall -D{macro}")}
    return Upstream(tmp_path, CODE | {"Makefile": MAKEFILE}, after)


def test_a_flag_that_turns_the_fix_on_is_part_of_it(tmp_path):
    upstream = switched(tmp_path, "FRAME_CHECKED")
    port = upstream.port(CODE | {"Makefile": edit(MAKEFILE, "-O2", "-Os").replace("\n", "\r\n")})
    assert "CFLAGS = -Os -g -Wall -DFRAME_CHECKED\r\n" in edited(port)["Makefile"]
    (refusal,) = upstream.port(CODE | {"Makefile": edit(MAKEFILE, "-Wall", "-w")}).refusals
    assert "Makefile:2 must set up FRAME_CHECKED" in refusal.reason
    port = upstream.port(CODE | {"Makefile": edit(MAKEFILE, "-Wall", "-DFRAME_CHECKED=1")})
    assert list(edited(port)) == ["lib/frame.c"]


def test_a_copy_with_its_own_build_must_define_the_macro(tmp_path):
    upstream = switched(tmp_path, "FRAME_CHECKED")
    (refusal,) = upstream.port(CODE).refusals
    assert "FRAME_CHECKED, which the new code uses: define it in this tree's build first" in refusal.reason
    assert edited(upstream.port(CODE | {"CMakeLists.txt": "add_definitions(-DFRAME_CHECKED)\n"}))


def test_an_optional_feature_and_an_unrelated_flag_refuse_nothing(tmp_path):
    assert "sets up HAVE_BOUNDS" in notes(switched(tmp_path / "a", "HAVE_BOUNDS").port(CODE))[0]
    after = {"lib/frame.c": FIXED, "Makefile": edit(MAKEFILE, "-Wall", "-Wall -DOTHER")}
    port = Upstream(tmp_path, CODE | {"Makefile": MAKEFILE}, after).port(CODE | {"Makefile": "all: frame.o\n"})
    assert notes(port) == ["left out the change to Makefile, which does not fit"]


def test_a_new_source_file_must_get_into_the_trees_own_build(tmp_path):
    after = {
        "lib/frame.c": edit(BUGGY, COPY, "    bound(&length, room);\n" + COPY),
        "lib/bound.c": "void bound(size_t *length, size_t room)\n{\n    *length %= room;\n}\n",
        "Makefile": edit(MAKEFILE, "frame.o", "frame.o bound.o"),
    }
    upstream = Upstream(tmp_path, CODE | {"Makefile": MAKEFILE}, after)
    (refusal,) = upstream.port(CODE | {"CMakeLists.txt": "\nadd_library(a lib/frame.c)\n"}).refusals
    assert "CMakeLists.txt:2: add the patch's new file bound.c" in refusal.reason
    assert "lib/bound.c" in edited(upstream.port(CODE | {"CMakeLists.txt": "file(GLOB all lib/*.c)\n"}))


@pytest.mark.parametrize(
    "user", ["from store.files import open_entry", "import store.files", "from store import files"]
)
def test_a_module_keeps_the_name_that_the_tree_imports(tmp_path, user):
    upstream = Upstream(tmp_path, {"store/files.py": STORE}, {"store/files.py": None, "store/entries.py": STORE_FIXED})
    assert edited(upstream.port({"store/files.py": STORE, "main.py": f"{user}\n"})) == {"store/files.py": STORE_FIXED}
    unrelated = "from other.files import f\nfiles = 1  # import files\n"
    assert edited(upstream.port({"main.py": unrelated})) == {"store/files.py": None, "store/entries.py": STORE_FIXED}


def test_where_the_patch_needs_the_new_name_the_trees_imports_follow(tmp_path):
    api = "from .files import open_entry\n\n\ndef read(name):\n    return open_entry('.', name).read()\n"
    before = {"store/files.py": STORE, "store/api.py": api}
    after = {"store/files.py": None, "store/entries.py": STORE_FIXED, "store/api.py": edit(api, "files", "entries")}
    upstream = Upstream(tmp_path, before, after)
    (refusal,) = upstream.port(before | {"main.py": "\nimport store.files\n"}).refusals
    assert "main.py:2 still uses store/files.py, which the patch renames to store/entries.py" in refusal.reason
    port = upstream.port({"main.py": "import store.api\nfrom store.files import open_entry\n"}, write=True)
    assert edited(port)["main.py"] == "import store.api\nfrom store.entries import open_entry\n"
    subprocess.run([sys.executable, "-B", "main.py"], cwd=upstream.tree, check=True)


def test_a_source_file_keeps_the_name_that_the_trees_build_lists(tmp_path):
    upstream = Upstream(tmp_path, CODE, {"lib/frame.c": None, "lib/packet.c": FIXED})
    assert edited(upstream.port(CODE | {"Makefile": MAKEFILE})) == {"lib/frame.c": FIXED}


@needs("gcc")
def test_a_grammar_is_ported_and_its_parser_is_left_to_generate(tmp_path):
    def parser(code, table):
        return f"/* A Bison parser, made by GNU Bison 3.8.2.  */\nstatic const short yyrline[] = {{ {table} }};\n{code}"

    before = {"lib/frame.y": BUGGY, "lib/frame.c": parser(BUGGY, "1, 2"), "lib/frame.h": HEADER}
    upstream = Upstream(tmp_path, before, {"lib/frame.y": FIXED, "lib/frame.c": parser(FIXED, "1, 4")})
    assert edited(upstream.port(before))["lib/frame.c"] == parser(FIXED, "1, 4")
    port = upstream.port({"lib/frame.c": parser(BUGGY, "7, 8")}, write=True, compilers=True)
    assert (edited(port), notes(port)) == (
        {"lib/frame.y": FIXED},
        ["regenerate lib/frame.c from lib/frame.y with bison"],
    )
    (refusal,) = upstream.port({}).refusals
    assert "regenerate lib/frame.c" in refusal.reason


def test_a_generated_file_that_only_the_release_has_is_named(tmp_path):
    upstream = Upstream(tmp_path, {"lib/frame.re": BUGGY}, {"lib/frame.re": FIXED})
    port = upstream.port({"lib/frame.re": BUGGY, "lib/frame.c": "/* Generated by re2c */\n", "lib/frame.h": HEADER})
    assert notes(port) == ["regenerate lib/frame.c from lib/frame.re with re2c"]


@needs("cargo")
def test_cargo_accepts_a_ported_crate(tmp_path):
    code = "pub fn load(data: &[u8], at: usize) -> u8 {\n    let low = data[0] & 15;\n    let high = data[1] >> 4;\n"
    code += "    let next = data[at + 1];\n    low + high + next\n}\n"
    fixed = edit(code, "    let next", "    if at + 1 >= data.len() {\n        return 0;\n    }\n    let next")
    package = '[package]\nname = "{}"\nversion = "1.0.0"\n'
    sums = {"files": {"src/lib.rs": hashlib.sha256(code.encode()).hexdigest()}, "package": None}
    files = {
        "Cargo.toml": package.format("app") + '[dependencies]\nframes = "1"\n',
        "src/main.rs": "fn main() {}\n",
        ".cargo/config.toml": '[source.crates-io]\nreplace-with = "here"\n[source.here]\ndirectory = "vendor"\n',
        "vendor/frames/Cargo.toml": package.format("frames"),
        "vendor/frames/src/lib.rs": code,
        "vendor/frames/.cargo-checksum.json": json.dumps(sums),
    }
    upstream = Upstream(tmp_path, code, fixed, path="src/lib.rs")
    assert edited(upstream.port(files, write=True))["vendor/frames/src/lib.rs"] == fixed
    subprocess.run(["cargo", "check", "--offline", "-q"], cwd=upstream.tree, check=True)


def updated(tree, files, *edits):
    write_files(tree, files)
    found, advice = checksum_edits(tree, lambda path: files[path].encode() if path in files else None, edits)
    return {item.path: item.after.decode() for item in found}, advice


def test_a_wheels_record_follows_changed_new_and_deleted_files(tmp_path):
    digest = base64.urlsafe_b64encode(hashlib.sha256(b"new").digest()).decode().rstrip("=")
    record = '"p/a,b.py",sha256=old,1\r\np/c.py,sha256=old,1\r\np-1.dist-info/RECORD,,\r\n'
    files = {"lib/p-1.dist-info/RECORD": record, "lib/q-1.dist-info/RECORD": "q/a.py,sha256=old,1\n"}
    edits = (
        FileEdit("lib/p/a,b.py", b"1", b"new"),
        FileEdit("lib/p/c.py", b"1", None),
        FileEdit("lib/p/d.py", None, b"new"),
    )
    expected = f'p/d.py,sha256={digest},3\r\n"p/a,b.py",sha256={digest},3\r\np-1.dist-info/RECORD,,\r\n'
    assert updated(tmp_path, files, *edits) == ({"lib/p-1.dist-info/RECORD": expected}, [])


def test_what_cannot_be_kept_right_is_said(tmp_path):
    old, new = (hashlib.md5(content).hexdigest() for content in (b"old", b"new"))
    files = {"MD5SUMS": f"{old} *./vendor/a/a.go\n{old}  b.go\n", "MD5SUMS.asc": "", "vendor/modules.txt": ""}
    files["vendor/a/.cargo-checksum.json"] = "{"
    found, advice = updated(tmp_path, files, FileEdit("vendor/a/a.go", b"old", b"new"))
    assert found == {"MD5SUMS": f"{new} *./vendor/a/a.go\n{old}  b.go\n"}
    assert [sentence.split()[0] for sentence in advice] == ["MD5SUMS.asc", "`go", "vendor/a/.cargo-checksum.json"]


def test_a_new_program_that_the_build_cannot_list_refuses_nothing(tmp_path):
    program = {"lib/tryframe.c": '#include "frame.h"\nint main(void)\n{\n    return frame_checksum(0);\n}\n'}
    fixed = CODE | program | {"lib/frame.c": FIXED, "lib/Makefile": edit(MAKEFILE, "all: $(OBJECTS)", "all: tryframe")}
    upstream = Upstream(tmp_path, CODE | {"lib/Makefile": MAKEFILE}, fixed)
    assert upstream.ported(CODE | {"lib/Makefile": edit(MAKEFILE, "all: $(OBJECTS)", "all: own.a")}) == FIXED


@pytest.mark.parametrize(("own_list", "comes"), [("TESTS = case1\n", True), ("CASES := case1 own\n", False)])
def test_a_new_test_comes_only_with_the_change_that_lists_it(tmp_path, own_list, comes):
    before = CODE | {"tests/case1": "short frame\n", "tests/Makefile.am": "TESTS = case1\n"}
    after = {"lib/frame.c": FIXED, "tests/case2": "long frame\n", "tests/Makefile.am": "TESTS = case1 case2\n"}
    files = edited(Upstream(tmp_path, before, after).port(before | {"tests/Makefile.am": own_list}))
    assert files == (after if comes else {"lib/frame.c": FIXED})
