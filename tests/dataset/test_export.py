import json
import subprocess
import sys

import msgspec
import pytest
from datasets_support import MENDED, READER, URL, Project, reader_project, rows, unlike_any_other
from support import upfix, write_files

from upfix.api.export import Selection, export
from upfix.dataset.splits import SHARES
from upfix.errors import InputError


def test_the_command_writes_reefs_fields(tmp_path):
    commit = reader_project(tmp_path).commit
    (row,) = map(json.loads, upfix("export", status=0).stdout.splitlines())
    assert (row["index"], row["language"], row["cve_id"], row["cvss"]) == (0, "C", "CVE-2099-0001", 7.5)
    assert (row["cwes"], row["explained_by"], row["message_quality"]) == (["CWE-787"], "rules", "ok")
    assert row["url"] == f"https://api.github.com/repos/example/reader/commits/{commit}"
    assert row["html_url"] == f"{URL}/commit/{commit}"
    assert "read_record" in row["explanation"] and row["origin_message"].startswith("Check the size")
    (detail,) = row["details"]
    assert (detail["raw_url"], detail["raw_code"]) == (f"{URL}/raw/{commit}/lib/reader.c", MENDED)
    assert detail["patch"].startswith("@@ -7,7 +7,9 @@\n") and "\n+    if (size > length)\n" in detail["patch"]


def test_every_function_is_whole_and_gives_the_reason_for_its_label(tmp_path):
    reader_project(tmp_path)
    changed, untouched = rows(level="function")
    assert changed["before"] in READER and changed["after"] in MENDED
    assert changed["signature"] == "static int\nread_record(struct reader *r, char *out, int length)"
    assert (changed["vulnerable"], changed["cwes"], changed["old_line"]) == (True, ["CWE-787"], 6)
    assert (untouched["function"], untouched["vulnerable"], untouched["cwes"]) == ("close_reader", False, [])
    assert "changes its code" in changed["reason"] and "leaves it alone" in untouched["reason"]


def test_no_function_has_both_labels(tmp_path):
    project = Project(tmp_path)
    project.fix("CVE-2099-0001", {"a.c": READER}, {"a.c": MENDED})
    project.fix("CVE-2099-0002", {}, {"a.c": MENDED.replace("r->data = 0;", "r->data = r->end = 0;")})
    project.collect()
    labels = [(row["function"], row["vulnerable"]) for row in rows(level="function")]
    assert labels == [("read_record", True), ("close_reader", True), ("read_record", False)]


def test_no_address_is_invented_for_an_unknown_host(tmp_path):
    project = Project(tmp_path, "https://git.example.org/team/reader")
    project.fix("CVE-2099-0001", {"a.c": READER}, {"a.c": MENDED})
    project.collect()
    (row,) = rows()
    assert (row["url"], row["html_url"], row["details"][0]["raw_url"]) == ("", "", "")


def test_advisories_with_no_patch_are_counted_as_left_out(tmp_path):
    project = reader_project(tmp_path)
    project.advise("CVE-2099-0002")
    project.collect()
    assert export(tmp_path / "data.jsonl").left_out == {"no patch": 1}


def test_files_hunks_and_lines(tmp_path):
    reader_project(tmp_path)
    assert [(row["before"], row["after"]) for row in rows(level="file")] == [(READER, MENDED)]
    assert [(row["old_line"], row["old_count"], row["new_count"]) for row in rows(level="hunk")] == [(7, 7, 9)]
    lines = [(row["change"], row["line"]) for row in rows(level="line")]
    assert lines == [("removed", 10), ("added", 10), ("added", 11), ("added", 12)]


@pytest.mark.parametrize(
    ("path", "before", "after", "kind"),
    [
        ("a.c", READER, READER.replace("caller owns", "reader owns"), "comments"),
        ("a.c", READER, READER.replace("r->data = 0", "r->data  =  0"), "spacing"),
        ("a.c", READER, READER.replace("\n", "\r\n"), "spacing"),
        ("a.c", 'char *a = "a b";\n', 'char *a = "ab";\n', "code"),
        ("a.py", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n", "code"),
        ("a.py", "def f():\n    b()\n", "def f():\n    # why\n    b()\n", "comments"),
        ("tests/a.c", READER, MENDED, "tests"),
    ],
)
def test_changes_that_touch_no_code_are_marked(tmp_path, path, before, after, kind):
    project = Project(tmp_path)
    project.fix("CVE-2099-0001", {path: before}, {path: after})
    project.collect()
    for level in ("file", "hunk"):
        assert {row["kind"] for row in rows(level=level)} == {kind}
    assert kind in {row["kind"] for row in rows(level="line")}
    assert not rows(format="pairs") and not any(row["vulnerable"] for row in rows(level="function"))


def test_a_pair_comes_once_and_only_where_it_is_exact(tmp_path):
    project = Project(tmp_path)
    latin = b'char *name(void) { return "caf\xe9"; }\n'
    commit = project.fix(
        "CVE-2099-0001", {"a.c": READER, "b.c": latin}, {"a.c": MENDED, "b.c": latin.replace(b"caf", b"th")}
    )
    project.advise("CVE-2099-0002", commit)
    project.collect()
    (pair,) = rows(format="pairs")
    assert (pair["language"], pair["function"], pair["project"]) == ("C", "read_record", URL)
    assert pair["before"] in READER and pair["after"] in MENDED and pair["id"].startswith("CVE-2099-0001:")
    assert "caf\ufffd" in rows(level="file")[1]["before"]


def test_the_filter(tmp_path):
    project = Project(tmp_path)
    project.fix("CVE-2099-0001", {"a.c": READER}, {"a.c": MENDED}, score=9.8, published="2019-12-31")
    spread = [{f"{name}.py": f"{name} = {value}\n" for name in "abcd"} for value in ("f()", "g()")]
    project.fix("CVE-2099-0002", *spread, score=3.1, cwe="CWE-79")
    project.fix("CVE-2099-0003", {"b.go": "var a = f()\n"}, {"b.go": "var a = g()\n"}, score=None, cwe="")
    project.collect()

    def kept(**bounds):
        return [int(row["cve_id"][-1]) for row in rows(selection=Selection(**bounds))]

    assert [row["fix_score"] for row in rows()] == [1, 0.5, 1]
    assert kept(min_cvss=4) == [1]
    assert kept(min_fix_score=0.6) == [1, 3]
    assert kept(languages=("python, GO",)) == [2, 3]
    assert kept(cwes=("79",)) == [2]
    assert (kept(until="2019"), kept(since="2020-01")) == ([1], [2, 3])
    with pytest.raises(InputError, match="another language: 3"):
        kept(languages=("java",))


@pytest.mark.parametrize(
    "bounds",
    [{"min_cvss": 11}, {"min_fix_score": 2}, {"languages": ("cobol",)}, {"cwes": ("xss",)}, {"since": "1/2/2020"}],
)
def test_a_wrong_bound_is_refused(bounds):
    with pytest.raises(InputError):
        Selection(**bounds)


def test_a_failed_export_leaves_the_old_file(tmp_path):
    (old := tmp_path / "data.jsonl").write_text("old")
    assert "nothing to export" in upfix("export", "-o", old, status=2).stderr
    assert old.read_text() == "old"


def test_a_side_that_cannot_be_written_leaves_the_whole_old_split(tmp_path):
    reader_project(tmp_path)
    (row,) = rows()
    old = {f"{side}.jsonl": msgspec.json.encode(row | {"split": side}) + b"\n" for side in ("validation", "test")}
    folder = write_files(tmp_path / "split", old)
    (folder / "train.jsonl").symlink_to("/dev/full")
    assert "No space left" in upfix("export", "--split", "random", "-o", folder, status=2).stderr
    assert {name: (folder / name).read_bytes() for name in old} == old


def test_the_next_export_removes_a_killed_ones_draft_and_keeps_the_files_mode(tmp_path):
    reader_project(tmp_path)
    path = write_files(tmp_path / "out", {"[a].jsonl": "old"}) / "[a].jsonl"
    path.chmod(0o600)
    killed = f"import os, pathlib, upfix.dataset.drafts as d\nwith d.replacing([pathlib.{path!r}]): os._exit(9)"
    subprocess.run([sys.executable, "-c", killed])
    assert (path.read_text(), len([*path.parent.iterdir()])) == ("old", 2)
    export(path)
    assert ([*path.parent.iterdir()], path.stat().st_mode & 0o777) == ([path], 0o600)


@pytest.fixture
def twenty(tmp_path):
    project = Project(tmp_path / "first")
    for number in range(10, 30):
        before, after = unlike_any_other(number)
        shared = READER.replace("0;\n}", f"{number};\n}}")
        files = ({f"f{number}.c": text + shared} for text in (before, after))
        project.fix(f"CVE-2099-00{number}", *files, published=f"20{number}-01-01")
    return project.collect()


def sides(**options):
    return {row["cve_id"]: row["split"] for row in rows(**options)}


def test_splits_are_70_10_20_and_seeded(twenty):
    first = sides(split="random")
    assert [list(first.values()).count(side) for side in ("train", "validation", "test")] == [14, 2, 4]
    assert first == sides(split="random") == sides(split="random", format="pairs") != sides(split="random", seed=1)
    assert list(sides(split="time").values()) == ["train"] * 14 + ["validation"] * 2 + ["test"] * 4
    assert len(set(sides(split="project").values())) == 1
    untouched = [row for row in rows(split="random", level="function") if row["function"] == "close_reader"]
    assert (
        untouched
        and len({row["split"] for row in rows(split="random", level="function") if row["function"] == "read_record"})
        == 1
    )


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
def test_a_split_replaces_only_an_earlier_split(twenty, tmp_path, format):
    folder = write_files(tmp_path / "out", {"README.md": "mine"})
    test = folder / f"test.{format}"
    export(folder, format=format, split="time", level="function")
    export(folder, format=format, split="random", level="pair")
    for mine in (b"mine\n", (folder / f"train.{format}").read_bytes(), test.read_bytes() + b'{"label": 1}\n'):
        test.write_bytes(mine)
        before = {path: path.read_bytes() for path in folder.iterdir()}
        with pytest.raises(InputError, match=rf"test\.{format} exists, and upfix did not write it"):
            export(folder, format=format, split="project")
        assert {path: path.read_bytes() for path in folder.iterdir()} == before
    test.unlink()
    export(folder, format=format, split="project")
    assert {path.name for path in folder.iterdir()} == {"README.md", f"train.{format}"}


def test_a_forks_near_duplicate_stays_on_one_side(twenty, tmp_path):
    fork = Project(tmp_path / "fork", "https://github.com/example/fork")
    before, after = (text.replace("step_10", "fork_step").replace("abort", "die") for text in unlike_any_other(10))
    fork.fix("CVE-2099-0100", {"other.c": before}, {"other.c": after}, published="2040-01-01")
    fork.collect()
    for options in ({"split": "project"}, *({"split": "random", "seed": seed} for seed in range(6))):
        found = sides(**options)
        assert found["CVE-2099-0010"] == found["CVE-2099-0100"]


def test_a_split_by_time_leaves_out_what_is_related_to_an_earlier_side(twenty, tmp_path):
    fork = Project(tmp_path / "fork", "https://github.com/example/fork")
    before, after = (text.replace("step_10", "fork_step") for text in unlike_any_other(10))
    fork.fix("CVE-2099-0100", {"other.c": before}, {"other.c": after}, published="2040-01-01")
    fork.fix("CVE-2099-0101", {"a.c": before}, {"a.c": after.replace("abort", "die")}, published="2011-01-01")
    fork.collect()
    assert export(tmp_path / "out", split="time").left_out == {"related to a fix on an earlier side": 1}
    found = rows(split="time")
    train, validation, test = ([row["date"] for row in found if row["split"] == side] for side in SHARES)
    assert max(train) < min(validation) and max(validation) < min(test)
    assert (len(train), len(validation), len(test)) == (15, 3, 3)


def test_an_uneven_split_says_why(twenty, tmp_path):
    (note,) = export(tmp_path / "out", split="project").notes
    assert note.endswith("20 of the 20 fixes must stay together, as they share projects, commits or code")
    assert not export(tmp_path / "out", split="random").notes
    same_day = Project(tmp_path / "day", "https://github.com/example/day")
    for number in range(4):
        same_day.fix(f"CVE-2099-010{number}", *({"a.c": text} for text in unlike_any_other(number)))
    same_day.collect(home=tmp_path / "home")
    done = export(tmp_path / "out", split="time", home=tmp_path / "home")
    assert done.rows == {"train": 4} and done.notes[0].endswith("4 of the 4 fixes have one date")


@pytest.mark.parametrize("level", ["commit", "function", "line"])
def test_parquet_holds_the_same_rows(twenty, tmp_path, level):
    parquet = pytest.importorskip("pyarrow.parquet")
    export(tmp_path / "out", format="parquet", split="time", level=level)
    tables = [parquet.read_table(tmp_path / "out" / f"{side}.parquet") for side in ("train", "validation", "test")]
    assert [row for table in tables for row in table.to_pylist()] == rows(split="time", level=level)
    export(tmp_path / "out", format="parquet", split="project", level=level)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["README.md", "train.parquet"]
