"""A store of format 2, the first with affected versions and releases, opens whole, with no clone at hand."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from collect_support import snapshot
from support import write_files
from upstreams import CHECK, COPY, CVE, PARSE

from upfix.api.fix import fix
from upfix.api.scan import scan
from upfix.api.show import show
from upfix.api.stats import stats
from upfix.history import blob_id
from upfix.store.database import open_store
from upfix.store.fixes import search_fixes

UNPLACED = "CVE-2099-10002"
SEND = "void send_all(char *text) {\n    system(text);\n}\n"


@pytest.fixture(autouse=True)
def old_store(own_store):
    with closing(sqlite3.connect(Path(os.environ["UPFIX_HOME"], "store.sqlite"))) as connection:
        connection.executescript(Path(__file__).with_name("format_2.sql").read_text())


def test_advisories_versions_corrections_reviews_and_contents():
    shown = show("ghsa-2222-3333-4444")
    assert [(patch.subject, patch.role) for patch in shown.fix.patches] == [
        ("Check the length of a name", "required"),
        ("Allow one byte less", "required"),
        ("Stop running text as a command", "optional"),
    ]
    (package,) = shown.fix.advisory.affected
    assert (shown.fix.advisory.cvss, package.name, package.ranges[0].fixed) == (7.5, "packet", "1.1.0")
    assert (shown.corrections, shown.explanation.state, shown.explanation.outdated) == (2, "accepted", False)
    contents = snapshot()[1]
    assert [blob_id(content) == blob for blob, content in contents.items()] == [True] * 5
    with open_store() as store:
        assert [found.id for found in search_fixes(store, "read_name", {"cwe": "CWE-787"}).fixes] == [CVE]
    assert (stats().advisories, stats().patches) == (2, 3)


def test_a_scan_by_code_and_by_release_and_a_port(tmp_path):
    tree = write_files(tmp_path, {"parse.c": PARSE, "send.c": SEND})
    assert [(found.id, found.status, found.basis, found.fixed_in) for found in scan(tree).findings] == [
        (CVE, "missing", "code", "v1.1.0"),
        (UNPLACED, "missing", "release", "v1.2.0"),
    ]
    (edit,) = fix(tree, [CVE], compilers=False).port.edits
    assert edit.after.decode() == PARSE.replace(COPY, CHECK.replace(">", ">=") + COPY)
