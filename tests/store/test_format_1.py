"""A store that the first release wrote opens whole, with no clone at hand."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from collect_support import save, snapshot
from support import upfix_json, write_files
from upstreams import CHECK, COPY, CVE, PARSE

from upfix.api.collect import collect
from upfix.api.scan import scan
from upfix.api.show import show
from upfix.api.stats import stats
from upfix.history import blob_id
from upfix.store.database import open_store
from upfix.store.fixes import search_fixes
from upfix.store.records import modified_times

UNPLACED, GHSA = "CVE-2099-10002", "GHSA-2222-3333-4444"
PATCHES = [
    ("Check the length of a name", "required"),
    ("Allow one byte less", "required"),
    ("Check the length of a name", "alternative"),
    ("Stop running text as a command", "optional"),
]


@pytest.fixture(autouse=True)
def old_store(own_store):
    with closing(sqlite3.connect(Path(os.environ["UPFIX_HOME"], "store.sqlite"))) as connection:
        connection.executescript(Path(__file__).with_name("format_1.sql").read_text())


def test_it_is_brought_to_the_schema_of_a_new_store(tmp_path):
    def schema(home):
        with open_store(home) as store:
            return set(store.sql.execute("SELECT name, sql FROM sqlite_master"))

    assert schema(None) == schema(tmp_path)


def test_advisories_patches_relations_and_contents():
    shown = upfix_json("show", GHSA.lower(), status=0)
    assert (shown["id"], shown["cvss"], shown["cwes"], shown["corrections"]) == (CVE, 7.5, ["CWE-787"], 4)
    assert [(patch["subject"], patch["role"]) for patch in shown["patches"]] == PATCHES
    relations = {(relation["type"], relation["method"]) for relation in shown["relations"]}
    assert relations >= {("mirror", "git"), ("fixing_of_fixing", "git"), ("collaboration", "user")}
    assert "Cast the size" in [suggestion["subject"] for suggestion in shown["suggestions"]]
    fixes, contents = snapshot()
    assert (len(fixes[CVE].introduced), fixes[UNPLACED].gaps[0].releases) == (1, ("v1.1.0",))
    assert contents and all(blob_id(content) == blob for blob, content in contents.items())


def test_explanations_and_reviews():
    edited = show(CVE).explanation
    assert (edited.text, edited.author) == ("`read_name` copied a name of any length.", "person")
    assert (edited.state, edited.outdated, show(UNPLACED).explanation.state) == ("accepted", False, "rejected")


def test_search_and_statistics():
    with open_store() as store:
        assert [fix.id for fix in search_fixes(store, "read_name", {"cwe": "CWE-787"}).fixes] == [CVE]
    figures = stats()
    assert (figures.advisories, figures.patches, sum(figures.sizes.values())) == (2, 4, 1)


@pytest.mark.parametrize(
    ("check", "status"), [("", "missing"), (CHECK, "partial"), (CHECK.replace(">", ">="), "fixed")]
)
def test_a_scan(tmp_path, check, status):
    report = scan(write_files(tmp_path, {"parse.c": PARSE.replace(COPY, check + COPY)}), [CVE])
    assert [finding.status for finding in report.findings] == [status]


def test_its_records_and_corrections_are_applied_again(tmp_path):
    collect([save(tmp_path, {"id": GHSA, "aliases": [CVE], "modified": "2099-01-01T00:00:00Z", "details": "Newer."})])
    fix = show(CVE).fix
    assert (fix.advisory.description, fix.advisory.cvss, fix.gaps) == ("Newer.", 7.5, ())
    assert [(patch.subject, patch.role) for patch in fix.patches] == PATCHES


def test_its_files_and_feeds_are_read_again_for_their_versions():
    with open_store() as store:
        assert store.sql.execute("SELECT count(*) FROM documents").fetchone() == (0,)
        assert set(modified_times(store, "osv", [CVE, GHSA]).values()) == {""}
