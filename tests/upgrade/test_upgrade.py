"""`fix --upgrade`, on an upstream with three releases."""

import subprocess
from hashlib import sha256

import pytest
from library import BUGGY, FIXED, HEADER, edit
from support import Repo, needs, upfix, upfix_json, write_files
from trees import snapshot

from upfix.api.fix import fix
from upfix.api.resume import abort_fix, continue_fix
from upfix.errors import InputError

CVE = "CVE-2099-0001"
STEP = "int frame_step(int at)\n{\n    return at + 1;\n}\n"
TOOL = '#include "frame.h"\nint frame_print(struct frame *frame)\n{\n    return frame->payload[0];\n}\n'
FIRST = {"lib/frame.c": BUGGY, "lib/frame.h": HEADER, "lib/print.c": TOOL, "Makefile": "all:\n\tcc lib/*.c\n"}


def ours(text):
    return edit(text, "total * 31", "total * 131")


class Project:
    """v1.0 has the bug. v1.1 has the fix and `more`. v1.2 has one further function."""

    def __init__(self, folder, more=None, first=FIRST, fixed=None):
        self.upstream, self.tree = Repo(folder / "upstream"), folder / "app"
        self.release("v1.0", first)
        self.upstream.commit(f"Fix {CVE}", fixed or {"lib/frame.c": FIXED})
        self.release("v1.1", {"NEWS": "1.1\n", **(more or {})})
        self.release("v1.2", {"lib/frame.h": HEADER + "int frame_later(void);\n"})

    def release(self, tag, files):
        self.upstream.commit(f"Prepare {tag}", files)
        self.upstream.git("tag", tag)

    def vendor(self, code=BUGGY, **others):
        write_files(self.tree, {"deps/frame.c": code, "deps/frame.h": HEADER, **others})

    def upgrade(self, release=True, **options):
        return fix(self.tree, upstreams=[str(self.upstream.path)], upgrade=release, **{"write": True, **options})

    def files(self):
        paths = (path for path in self.tree.rglob("*") if path.is_file() and ".git" not in path.parts)
        return {str(path.relative_to(self.tree)): path.read_bytes().decode() for path in paths}


def test_the_first_fixed_release_comes_with_the_trees_edits_and_choice_of_files(tmp_path):
    more = {"lib/frame.c": FIXED + STEP, "lib/print.c": TOOL + STEP, "lib/spare.c": "int spare(void) { return 1; }\n"}
    project = Project(tmp_path, more | {"Makefile": "all:\n\tcc -O2 lib/*.c\n"})
    project.vendor(ours(BUGGY), Makefile="app: main.o\n")
    assert project.upgrade().clean
    assert project.files() == {"deps/frame.c": ours(FIXED) + STEP, "deps/frame.h": HEADER, "Makefile": "app: main.o\n"}


@needs("gcc")
def test_the_files_that_the_new_release_needs_come_along(tmp_path):
    code = edit(edit(FIXED, '"frame.h"\n', '"frame.h"\n#include "limit.h"\n'), "return total;", "return cap(total);")
    more = {
        "lib/frame.c": code,
        "lib/limit.h": '#include "sizes.h"\nint cap(int n);\nint spare(void);\n',
        "lib/sizes.h": "#define MOST 9\n",
        "lib/capping.c": '#include "limit.h"\nint cap(int n)\n{\n    return n > MOST ? MOST : n;\n}\n',
        "lib/spare.c": "int spare(void)\n{\n    return 1;\n}\n",
    }
    project = Project(tmp_path, more)
    project.vendor()
    (ported,) = project.upgrade().port.patches
    assert set(project.files()) == {
        f"deps/{name}" for name in ("frame.c", "frame.h", "limit.h", "sizes.h", "capping.c")
    }
    assert "if your build lists its sources, it needs: deps/capping.c" in ported.notes
    subprocess.run("gcc -Werror -fsyntax-only deps/*.c", shell=True, cwd=project.tree, check=True)


def test_a_python_package_gets_the_module_that_it_newly_imports(tmp_path):
    read = (
        "import os\n\n\ndef read(folder, name):\n    path = os.path.join(folder, name)\n    with open(path) as file:\n"
    )
    read += "        text = file.read()\n    return text.splitlines()\n"
    safe = edit(read, "    path =", "    if '..' in name:\n        raise ValueError(name)\n    path =")
    first = {"store/files.py": read, "store/cli.py": "print('usage')\n", "store/__init__.py": ""}
    more = {
        "store/files.py": "import json\nimport idna.core\nfrom .names import clean\n" + safe,
        "pyproject.toml": 'dependencies = ["IDNA>=2"]\n',
        "store/names.py": "clean = str\n",
        "store/gui.py": "x = 1\n",
    }
    project = Project(tmp_path, more, first, {"store/files.py": safe})
    write_files(project.tree, {"vendor/store/files.py": read, "vendor/store/__init__.py": ""})
    report = project.upgrade()
    assert report.clean and "install what upstream now depends on: idna" in report.port.patches[0].notes
    assert set(project.files()) == {f"vendor/store/{name}.py" for name in ("files", "names", "__init__")}


def test_a_whole_copy_follows_new_renamed_and_removed_files(tmp_path):
    more = {"lib/print.c": None, "lib/show.c": TOOL, "lib/table.dat": "1 2\n", "lib/old.c": None}
    project = Project(tmp_path, more, FIRST | {"lib/old.c": STEP})
    project.vendor(**{"deps/print.c": "/* ours */\n" + TOOL, "deps/old.c": STEP})
    project.upgrade()
    expected = {"frame.c": FIXED, "frame.h": HEADER, "show.c": "/* ours */\n" + TOOL, "table.dat": "1 2\n"}
    assert project.files() == {f"deps/{name}": text for name, text in expected.items()}


def test_a_list_of_checksums_stays_right(tmp_path):
    project = Project(tmp_path)
    project.vendor(**{"deps/SHA256SUMS": f"{sha256(BUGGY.encode()).hexdigest()}  frame.c\n"})
    project.upgrade()
    assert project.files()["deps/SHA256SUMS"] == f"{sha256(FIXED.encode()).hexdigest()}  frame.c\n"


def test_a_configured_header_whose_template_changed_is_named(tmp_path):
    project = Project(
        tmp_path, {"lib/config.h.in": "#undef OLD\n#undef NEW\n"}, FIRST | {"lib/config.h.in": "#undef OLD\n"}
    )
    project.vendor(**{"deps/config.h": "#define OLD 1\n"})
    (note,) = project.upgrade().port.patches[0].notes
    assert note.endswith("templates: deps/config.h from lib/config.h.in")


@needs("gcc")
def test_a_macro_that_the_new_code_defines_for_itself_is_no_compiler_fault(tmp_path):
    project = Project(tmp_path, {"lib/frame.c": (code := f"{FIXED}#define STEPS\n#ifdef STEPS\n{STEP}#endif\n")})
    project.vendor()
    assert project.upgrade().clean and project.files()["deps/frame.c"] == code


@needs("gcc")
def test_a_release_that_needs_a_new_setting_is_refused_until_the_tree_makes_it(tmp_path):
    old, fixed = (f'#include "config.h"\n{code}' for code in (BUGGY, FIXED))
    new = f"{fixed}#ifndef LEVEL\n#error no LEVEL\n#endif\n"
    project = Project(tmp_path, {"lib/frame.c": new}, FIRST | {"lib/frame.c": old}, {"lib/frame.c": fixed})
    project.vendor(old, **{"deps/config.h": "#define OLD 1\n"})
    (refusal,) = project.upgrade().port.refusals
    assert "define LEVEL in the tree's configuration header" in refusal.reason
    assert project.files()["deps/frame.c"] == old
    project.vendor(old, **{"deps/config.h": "#define LEVEL 1\n"})
    assert project.upgrade().clean and project.files()["deps/frame.c"] == new


def test_a_file_that_came_with_a_backport_is_upgraded_too(tmp_path):
    limits = "".join(f"#define LIMIT_{number} {number}\n" for number in range(6))
    steps = "".join(STEP.replace("step", f"step{number}").replace("1;", f"{number};") for number in range(9))
    project = Project(tmp_path, {"lib/limit.h": limits, "lib/frame.c": f'#include "limit.h"\n{FIXED}{steps}'})
    project.release("v1.3", {"lib/limit.h": (later := edit(limits, "_5 5", "_5 50"))})
    project.vendor(f'#include "limit.h"\n{BUGGY}', **{"deps/limit.h": f"/* ours */\n{limits}"})
    (ported,) = project.upgrade("1.3").port.patches
    assert ported.patch.subject.endswith("from v1.0 to v1.3") and ported.ids == (CVE,)
    assert project.files()["deps/limit.h"] == f"/* ours */\n{later}"


def test_a_needed_file_whose_place_the_tree_has_taken_is_a_clash(tmp_path):
    project = Project(tmp_path, {"lib/util.h": "#define MOST 9\n", "lib/frame.c": f'#include "util.h"\n{FIXED}'})
    project.vendor(**{"deps/util.h": "void app_log(void);\n"})
    before = project.files()
    (refusal,) = project.upgrade().port.refusals
    assert (refusal.path, project.files()) == ("deps/util.h", before)
    assert project.upgrade(conflicts=True).stopped
    write_files(project.tree, {"deps/util.h": (both := "void app_log(void);\n#define MOST 9\n")})
    assert continue_fix(project.tree).clean and project.files()["deps/util.h"] == both


def test_the_next_command_keeps_a_release_that_is_named_like_a_folder(tmp_path):
    project = Project(tmp_path)
    (tmp_path / "v1.2").mkdir()
    project.vendor()
    upfix(*project.upgrade("v1.2", write=False).next_command[1:], cwd=tmp_path, status=0)
    assert "frame_later" in project.files()["deps/frame.h"]


@pytest.mark.parametrize("release", ["v1.3", "v1.4"])
def test_what_a_snapshot_lacks_of_its_nearest_release_is_no_edit_of_its_own(tmp_path, release):
    steps = "".join(STEP.replace("step", f"step{number}").replace("1;", f"{number};") for number in range(9))
    project = Project(tmp_path, fixed={"README": "No code.\n"})
    project.upstream.commit("Add steps", {"lib/frame.c": BUGGY + steps})
    project.upstream.commit("Step further", {"lib/frame.c": edit(BUGGY + steps, "at + 4", "at + 5 - 1")})
    project.upstream.commit("Step further yet", {"lib/frame.c": (later := edit(BUGGY + steps, "at + 4", "at + 44"))})
    fixed = {"lib/frame.c": later.replace(BUGGY, FIXED)}
    if release == "v1.4":
        project.release("v1.3", {"NEWS": "1.3\n"})
    commit = project.upstream.commit("Check the room", fixed)
    project.release(release, {"NEWS": "fixed\n"})
    project.vendor(ours(BUGGY) + steps)
    assert project.upgrade(release, ids=[commit]).clean
    assert project.files()["deps/frame.c"] == ours(fixed["lib/frame.c"])


def test_crlf_line_ends_stay(tmp_path):
    project = Project(tmp_path, {"lib/frame.c": FIXED + STEP})
    project.vendor(ours(BUGGY).replace("\n", "\r\n").encode())
    project.upgrade()
    assert project.files()["deps/frame.c"] == (ours(FIXED) + STEP).replace("\n", "\r\n")


def test_a_bom_is_no_edit(tmp_path):
    project = Project(tmp_path, {"lib/print.c": None})
    project.vendor("\ufeff" + BUGGY, **{"deps/print.c": "\ufeff" + TOOL})
    assert project.upgrade().port.patches[0].notes == ("removed, as upstream did: deps/print.c",)
    assert project.files()["deps/frame.c"] == "\ufeff" + FIXED


def test_a_backport_gives_way_to_upstreams_later_form_of_it(tmp_path):
    def summing(text, factor):
        return edit(text, "total * 31", f"total * {factor}")

    project = Project(tmp_path)
    project.upstream.git("tag", "-d", "v1.1")
    project.upstream.commit("Mix better", {"lib/frame.c": summing(FIXED, 33)})
    project.upstream.git("tag", "-d", "v1.2")
    project.release("v1.3", {"lib/frame.c": summing(FIXED, 37)})
    project.vendor(summing(BUGGY, 33))
    assert project.upgrade().clean
    assert project.files()["deps/frame.c"] == summing(FIXED, 37)


def test_a_clash_is_refused_or_finished_by_hand(tmp_path):
    project = Project(tmp_path, {"lib/frame.c": (theirs := edit(FIXED, "total * 31", "total * 33") + STEP)})
    project.vendor(ours(BUGGY))
    before = project.files()
    (refusal,) = project.upgrade().port.refusals
    assert (refusal.path, refusal.line, project.files()) == ("deps/frame.c", 8, before)
    upfix(*refusal.command[1:], status=1)
    assert "||||||| upstream v1.0\n" in project.files()["deps/frame.c"]
    abort_fix(project.tree)
    assert project.files() == before
    project.upgrade(conflicts=True)
    project.vendor(resolved := edit(theirs, "* 33", "* 133"))
    assert continue_fix(project.tree).clean
    assert project.files() == before | {"deps/frame.c": resolved}


def test_an_upgrade_that_fails_the_check_changes_nothing(tmp_path):
    project = Project(tmp_path, {"lib/frame.c": FIXED + STEP})
    project.vendor()
    before = snapshot(project.tree)
    (refusal,) = project.upgrade(check="! grep frame_step deps/frame.c").port.refusals
    assert "frame_step" in refusal.reason and snapshot(project.tree) == before


def test_a_bundle_is_not_upgraded_in_part(tmp_path):
    project = Project(tmp_path)
    others = "".join(STEP.replace("step", f"step{number}").replace("1", str(number)) for number in range(40))
    write_files(project.tree, {"frame.c": others + BUGGY})
    (refusal,) = project.upgrade().port.refusals
    assert "a bundle or a rewrite" in refusal.reason and "--upgrade" not in refusal.command


def test_the_command_takes_a_release_or_none_and_commits(tmp_path):
    project = Project(tmp_path)
    (app := Repo(project.tree)).commit("Start", {"deps/frame.c": BUGGY, "deps/frame.h": HEADER})
    app.git("config", "user.name", "User")
    app.git("config", "user.email", "user@example.org")
    plain = upfix("fix", "app", "--upstream", "upstream", cwd=tmp_path, status=1).stderr
    assert (
        "The port changes 2 lines in 1 file. An upgrade of deps to v1.1 would change about 2 lines in 1 file" in plain
    )
    for words in (["--upgrade", "app"], ["app", "--upgrade", CVE]):
        assert upfix_json("fix", *words, cwd=tmp_path, status=1)["patches"][0]["subject"].endswith("v1.0 to v1.1")
    with pytest.raises(InputError, match=r"has no release 9\.9"):
        project.upgrade("9.9")
    upfix("fix", app.path, "--upgrade", "1.2", "--commit", status=0)
    assert "frame_later" in project.files()["deps/frame.h"]
    message = app.git("log", "-1", "--format=%B")
    assert message.startswith("Upgrade upstream from v1.0 to v1.2\n") and message.endswith(f"CVE: {CVE}")
    assert "cherry picked" not in message
