"""A pack that the first release exported from the store in format_1.sql. It never changes."""

from pathlib import Path

import pytest
from collect_support import save
from support import upfix, write_files
from upstreams import CHECK, COPY, CVE, PARSE

from upfix.api.collect import collect
from upfix.api.scan import scan
from upfix.api.show import show


@pytest.fixture(autouse=True)
def imported(own_store):
    upfix("import", Path(__file__).with_name("format_1.pack"), status=0)


@pytest.mark.parametrize("collects", [False, True])
def test_it_keeps_what_was_corrected_and_reviewed(tmp_path, collects):
    if collects:
        collect([save(tmp_path, {"id": CVE, "modified": "2099-01-01T00:00:00Z", "details": "Newer."})])
    shown = show(CVE)
    assert [patch.role for patch in shown.fix.patches] == ["required", "required", "alternative", "optional"]
    assert ("collaboration", "user") in {(relation.type, relation.method) for relation in shown.fix.relations}
    assert (shown.fix.advisory.cvss, shown.fix.gaps, len(shown.fix.introduced)) == (7.5, (), 1)
    assert shown.explanation.text == "`read_name` copied a name of any length."
    assert show("CVE-2099-10002").fix.gaps[0].releases == ("v1.1.0",)
    for check, status in [("", "missing"), (CHECK, "partial"), (CHECK.replace(">", ">="), "fixed")]:
        report = scan(write_files(tmp_path / "tree", {"parse.c": PARSE.replace(COPY, check + COPY)}), [CVE])
        assert [finding.status for finding in report.findings] == [status]
