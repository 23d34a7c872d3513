import json
import shutil
from dataclasses import replace

import pytest
from datasets_support import MENDED, READER, URL, Project, reader_project, rows
from hypothesis import given
from hypothesis import strategies as st
from support import upfix, upfix_json, write_files

from upfix.api.export import Selection, export
from upfix.api.import_ import import_files
from upfix.api.scan import scan
from upfix.dataset import pack
from upfix.dataset.records import ChangedFile
from upfix.dataset.reef import undo
from upfix.errors import InputError
from upfix.model import FileChange
from upfix.store.database import open_store
from upfix.store.fixes import iter_fixes, put_fix

PATCH = ChangedFile(FileChange("a", "a", "", ""), READER.encode(), MENDED.encode()).patch().decode()


def reef_row(commit="a" * 40, **fields):
    detail = {"raw_url": f"{URL}/raw/{commit}/lib%2Freader.c", "raw_code": MENDED, "patch": PATCH}
    row = {"index": 0, "cve_id": "cve-2099-0001", "CWEs": ["CWE-787"], "cvss": "7.5", "LLM_message": "It overflows."}
    return row | {"origin_message": "Fix", "html_url": f"{URL}/commit/{commit}", "details": [detail]} | fields


def saved(folder, *documents):
    (path := folder / "reef.jsonl").write_text("".join(json.dumps(document) + "\n" for document in documents))
    return path


def fixes(home=None):
    with open_store(home) as store:
        return list(iter_fixes(store))


def status(folder, text, **options):
    (finding,) = scan(write_files(folder / "tree", {"vendor/reader.c": text}), **options).findings
    return finding.status


@pytest.mark.parametrize(
    "saved_as",
    [
        lambda row: json.dumps(row).encode(),
        lambda row: (json.dumps(row, indent=4) + "\n").encode() * 2,
        lambda row: json.dumps([row], indent=1).replace("\n", "\r\n").encode("utf-8-sig"),
        lambda row: json.dumps({name.upper(): value for name, value in row.items()}).encode("utf-16"),
    ],
)
def test_reef_files_as_they_are_saved(tmp_path, saved_as):
    (tmp_path / "data").write_bytes(saved_as(reef_row()))
    assert import_files([tmp_path / "data"]).stored == 1
    (row,) = rows()
    assert (row["cve_id"], row["cvss"], row["cwes"]) == ("CVE-2099-0001", 7.5, ["CWE-787"])
    assert (row["llm_message"], row["explained_by"]) == ("It overflows.", "imported")
    assert [(row["path"], row["before"], row["after"]) for row in rows(level="file")] == [
        ("lib/reader.c", READER, MENDED)
    ]
    assert import_files([tmp_path / "data"]).unchanged == 1


def test_an_imported_fix_and_its_backport_can_be_scanned_for(tmp_path):
    import_files([saved(tmp_path, reef_row(), reef_row("b" * 40))])
    assert [patch.role for patch in fixes()[0].patches] == ["required", "alternative"]
    assert (status(tmp_path, READER), status(tmp_path, MENDED)) == ("missing", "fixed")


def test_a_row_with_a_bad_file_is_never_an_all_clear(tmp_path):
    row = reef_row()
    row["details"] += [row["details"][0] | bad for bad in ({"path": "../x.c"}, {"path": "b.c", "raw_code": READER})]
    skipped = import_files([saved(tmp_path, row, {"cve_id": 5})]).skipped
    assert ["not a path" in skipped[0], "does not lead to" in skipped[1], "line 2" in skipped[2]] == [True] * 3
    assert status(tmp_path, MENDED) == "unknown"


@pytest.mark.parametrize("url", [URL, "https://git.example.org/team/reader"])
def test_an_export_comes_back_with_added_removed_and_renamed_files(tmp_path, url):
    project = Project(tmp_path, url)
    before = {"a b.c": READER, "gone.py": "import os\r\nos.remove(name)"}
    project.fix("CVE-2099-0001", before, dict.fromkeys(before) | {"é.c": MENDED, "new.js": "run()\n"})
    project.collect()
    export(tmp_path / "reef.jsonl")
    import_files([tmp_path / "reef.jsonl"], home=tmp_path / "other")
    assert rows(level="file", home=tmp_path / "other") == rows(level="file")
    assert import_files([tmp_path / "reef.jsonl"]).stored == 0


texts = st.lists(st.sampled_from([b"a\n", b"b\r\n", b"\n", b"@@ -1 +1 @@\n", b"\\ x\n", b"-", b"c\n" * 8]), max_size=12)


@given(texts.map(b"".join), texts.map(b"".join))
def test_undoing_a_patch_gives_the_earlier_text(before, after):
    if before != after:
        assert undo(ChangedFile(FileChange("a", "a", "", ""), before, after).patch(), after) == before


def test_a_pack_lets_a_machine_with_no_clone_scan_alike(tmp_path):
    project = reader_project(tmp_path)
    rewritten = MENDED.replace("size > length", "!fits(size, length)").replace("memcpy(out,", "copy_bytes(r, out,")
    project.repo.commit("Tidy up", {"lib/reader.c": rewritten})
    upfix("export", "-o", tmp_path / "fixes.pack", status=0)
    here = [status(tmp_path, text) for text in (READER, MENDED, rewritten)]
    shutil.rmtree(project.repo.path)
    other = tmp_path / "other"
    assert upfix_json("import", tmp_path / "fixes.pack", env={"UPFIX_HOME": str(other)})["stored"] == 1
    assert fixes(other) == fixes()
    assert [status(tmp_path, text, home=other) for text in (READER, MENDED, rewritten)] == here
    assert here == ["missing", "fixed", "fixed"]


def test_a_pack_keeps_the_advisories_that_have_no_patch(tmp_path):
    project = reader_project(tmp_path)
    project.advise("CVE-2099-0002", project.repo.commit("Note the fix", {"NEWS": "Mended.\n"}))
    project.collect()
    export(tmp_path / "fixes.pack", format="pack")
    import_files([tmp_path / "fixes.pack"], home=tmp_path / "other")
    findings = scan(write_files(tmp_path / "tree", {"reader.c": MENDED}), home=tmp_path / "other").findings
    assert [finding.status for finding in findings] == ["unknown", "fixed"]
    with pytest.raises(InputError, match="no filter"):
        export(tmp_path / "fixes.pack", format="pack", selection=Selection(min_cvss=9))


def test_no_pack_is_written_that_an_import_would_refuse(tmp_path):
    reader_project(tmp_path)
    (fix,) = fixes()
    climbing = replace(fix.patches[0], files=(FileChange("../a.c", "../a.c", None, None),))
    with open_store() as store, store.transaction():
        put_fix(store, replace(fix, patches=(climbing,)))
    with pytest.raises(InputError, match="no upfix would import CVE-2099-0001"):
        export(tmp_path / "fixes.pack", format="pack")
    assert not (tmp_path / "fixes.pack").exists()


def test_a_damaged_or_unsafe_pack_changes_nothing(tmp_path):
    reader_project(tmp_path)
    export(path := tmp_path / "fixes.pack", format="pack")
    whole, (fix,) = path.read_bytes(), fixes()
    (patch,) = fix.patches

    def packed(entry):
        with path.open("wb") as stream:
            pack.write_pack(stream, [fix, entry])
        return path.read_bytes()

    for data, cause in [
        (whole[:-20], "cut short"),
        (whole.replace(b"pack 1", b"pack 9"), "format 9"),
        (packed(pack.Content(patch.files[0].new_blob, b"other code")), "not that blob"),
        (packed(replace(fix, patches=(replace(patch, commit="--output=x"),))), "object id"),
        (
            packed(replace(fix, patches=(replace(patch, files=(FileChange(".git/config", "a", None, None),)),))),
            "not a path",
        ),
        (b"<html>", "neither a pack nor"),
        (b"", "no REEF row"),
    ]:
        path.write_bytes(data)
        with pytest.raises(InputError, match=cause):
            import_files([path], home=tmp_path / "other")
        assert not fixes(tmp_path / "other")
