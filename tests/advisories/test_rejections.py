"""Which advisories a rejected CVE takes with it."""

import json
from dataclasses import replace
from itertools import permutations

import pytest
from collect_support import Upstream, osv, required, stored
from support import write_files

from upfix.advisories.merging import merge
from upfix.advisories.reading import read_document
from upfix.api.collect import collect
from upfix.api.export import export
from upfix.api.import_ import import_files
from upfix.api.scan import scan
from upfix.store.database import open_store
from upfix.store.fixes import put_fix

CVE, SUCCESSOR, GHSA = "CVE-2030-1001", "CVE-2030-1002", "GHSA-aaaa-bbbb-cccc"


def rejection(reason="A duplicate.", year=2031, **fields):
    metadata = {"cveId": CVE, "state": "REJECTED", "dateUpdated": f"{year}-01-01T00:00:00Z"}
    return {"cveMetadata": metadata, "containers": {"cna": {"rejectedReasons": [{"value": reason}], **fields}}}


def nvd_rejection(reason):
    return {"id": CVE, "vulnStatus": "Rejected", "lastModified": "2032-01-01", "descriptions": [{"value": reason}]}


def saved(folder, record):
    return write_files(folder, {"record.json": json.dumps(record)})


LIVE = osv(GHSA, aliases=[CVE])


@pytest.mark.parametrize(
    ("records", "withdrawn"),
    [
        ([LIVE, rejection()], False),
        ([LIVE, rejection(year=2001)], False),
        ([LIVE, rejection("Not to be used.", replacedBy=[SUCCESSOR]), nvd_rejection("Not to be used.")], False),
        ([LIVE, nvd_rejection(f"Rejected reason: ConsultIDs: {SUCCESSOR}.")], False),
        ([LIVE, rejection(), osv(CVE, withdrawn="2033-01-01T00:00:00Z")], False),
        ([LIVE, rejection(f"{CVE} is not a security flaw.")], True),
        ([LIVE | {"withdrawn": "2030-01-01T00:00:00Z"}, rejection(), osv(CVE, aliases=[GHSA])], True),
        ([osv(GHSA, aliases=[CVE, SUCCESSOR]), rejection(replacedBy=[SUCCESSOR])], True),
    ],
)
def test_only_a_live_advisory_of_a_duplicate_stands(records, withdrawn):
    for ordered in permutations(records):
        assert merge(CVE, read_document(json.dumps(ordered).encode(), "file").records).withdrawn is withdrawn


@pytest.fixture
def upstream(tmp_path):
    upstream = Upstream(tmp_path / "upstream")
    upstream.commit_of_fix = upstream.mend("parse")
    upstream.live = saved(tmp_path / "live", osv(GHSA, upstream.commit_of_fix, aliases=[CVE]))
    upstream.rejected = saved(tmp_path / "rejected", rejection())
    return upstream


@pytest.mark.parametrize("runs", ["live rejected", "live, rejected", "rejected, live", "rejected, live, rejected"])
def test_it_is_a_finding_in_whatever_runs_the_records_arrive(upstream, tmp_path, runs):
    for run in runs.split(","):
        collect([getattr(upstream, name) for name in run.split()], upstreams=[upstream.argument])
    (finding,) = scan(upstream.export(upstream.first, tmp_path / "tree")).findings
    assert (finding.status, finding.advisory.aliases) == ("missing", (GHSA,))


@pytest.mark.parametrize("pack_first", [True, False])
def test_one_from_a_pack_stands_too(upstream, tmp_path, pack_first):
    collect([upstream.live], upstreams=[upstream.argument], home=tmp_path / "other")
    export(tmp_path / "pack", format="pack", home=tmp_path / "other")
    steps = [lambda: collect([upstream.rejected]), lambda: import_files([tmp_path / "pack"])]
    for step in reversed(steps) if pack_first else steps:
        step()
    assert (stored(GHSA).advisory.withdrawn, required(GHSA)) == (False, [upstream.commit_of_fix])


def test_one_that_was_stored_as_withdrawn_is_brought_back(upstream):
    collect([upstream.live, upstream.rejected], upstreams=[upstream.argument])
    fix = stored(CVE)
    with open_store() as store:
        put_fix(store, replace(fix, advisory=replace(fix.advisory, withdrawn=True)))
    collect([upstream.live])
    assert stored(CVE) == fix
