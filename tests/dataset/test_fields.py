"""What rows tell of the advisory, the commit and the project, and the card of a split."""

import json

import pytest
import yaml
from datasets_support import MENDED, READER, URL, Project, reader_project, rows
from support import upfix

from upfix.api.export import export
from upfix.api.import_ import import_files
from upfix.dataset.licenses import licenses_in

MIT = "Permission is hereby granted, free of charge, to any person obtaining\na copy of this software, to deal in it."
BSD = """Redistribution and use in source and binary forms, with or without modification, are permitted if:
1. Redistributions of source code must retain this. 2. Redistributions in binary form must reproduce this."""
VECTOR = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H"


def test_rows_carry_the_advisory_the_commit_and_the_licence_of_that_time(tmp_path):
    project = Project(tmp_path)
    parent = project.repo.commit("Start", {"a.c": READER, "COPYING": MIT})
    commit = project.repo.commit("Check the size", {"a.c": MENDED})
    project.repo.git("tag", "v1.1")
    project.repo.commit("Relicense", {"COPYING": "All rights reserved."})
    links = [f"{URL}/commit/{commit}", f"{URL}/issues/7"]
    ranges = [{"type": "ECOSYSTEM", "events": [{"introduced": "0.9"}, {"fixed": "1.1"}]}]
    record = {
        "id": "CVE-2099-0001",
        "published": "2021-03-04T00:00:00Z",
        "modified": "2021-03-04T00:00:00Z",
        "details": "A long record.",
        "severity": [{"type": "CVSS_V3", "score": VECTOR}],
        "references": [{"type": "WEB", "url": url} for url in links],
        "affected": [{"package": {"ecosystem": "PyPI", "name": "reader"}, "ranges": ranges}],
    }
    (tmp_path / "advisories" / "a.json").write_text(json.dumps(record))
    project.collect()
    versions = [{"introduced": "0.9", "fixed": "1.1", "last_affected": ""}]
    expected = {
        "description": "A long record.",
        "cvss_vector": VECTOR,
        "bug_reports": links[1:],
        "parent": parent,
        "authored": "2020-09-15T12:26:40+00:00",
        "committed": "2020-09-15T12:26:40+00:00",
        "affected": [{"ecosystem": "PyPI", "name": "reader", "ranges": versions, "versions": []}],
        "release": "v1.1",
        "licenses": ["MIT"],
    }
    for level in ("commit", "function", "pair"):
        row = rows(level=level)[0]
        assert {name: row[name] for name in expected} == expected
        assert (sorted(row["links"]), row["published"][:10]) == (links, "2021-03-04")
    export(tmp_path / "reef.jsonl")
    import_files([tmp_path / "reef.jsonl"], home=tmp_path / "other")
    (row,) = rows(home=tmp_path / "other")
    assert [row[name] for name in ("description", "cvss_vector", "licenses", "authored")] == [
        "A long record.",
        VECTOR,
        [],
        expected["authored"],
    ]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (BSD, ("BSD-2-Clause",)),
        (BSD + " 3. No name may be used to endorse or promote products.", ("BSD-3-Clause",)),
        (BSD + " 3. All advertising materials must say so. 4. No name may be used to endorse or promote it.", ()),
        (
            "GNU GENERAL PUBLIC LICENSE\n Version 2, June 1991\nSee also the GNU Lesser General Public License.",
            ("GPL-2.0",),
        ),
        ("This is not under the MIT or the Apache License.", ()),
    ],
)
def test_a_licence_is_known_by_its_own_text(text, names):
    assert licenses_in(text.encode()) == names


def test_statements_come_with_the_expression_that_differs(tmp_path):
    project = Project(tmp_path)
    mended = READER.replace("r->offset);", "r->start);").replace("    return size;", "    check(r);\n    return size;")
    project.fix("CVE-2099-0001", {"a.c": READER}, {"a.c": mended})
    project.collect()
    fields = ("before", "after", "old_line", "new_line", "old_expression", "new_expression")
    assert [[row[name] for name in fields] for row in rows(level="statement")] == [
        ["strcpy(out, r->data + r->offset);", "strcpy(out, r->data + r->start);", 10, 10, "r->offset", "r->start"],
        [None, "check(r);", None, 12, None, None],
    ]


def test_a_split_gets_a_card_that_says_why_it_is_uneven_and_an_edited_card_stays(tmp_path):
    reader_project(tmp_path)
    card = tmp_path / "out" / "README.md"
    export(card.parent, split="time", level="function")
    done = upfix("export", "--format", "pairs", "--split", "random", "-o", card.parent, status=0)
    _, head, text = card.read_text().split("---\n", 2)
    assert yaml.safe_load(head)["configs"][0]["data_files"] == [{"split": "train", "path": "train.jsonl"}]
    assert "| train | 1 | 1 | 2021-03-04 to 2021-03-04 |" in text and "| level | pair |" in text
    assert f"| {URL} | 1 | not known |" in text
    note = "the split is uneven (validation has 0 and test has 0 of 1 fixes): there are too few"
    assert note in text and note in " ".join(done.stderr.split())
    card.write_text(edited := card.read_text().replace("# Fixes", "# My fixes"))
    assert "no dataset card" in export(card.parent, split="random").notes[-1]
    assert card.read_text() == edited
