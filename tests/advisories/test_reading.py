import gzip
import io
import json
import zipfile
from contextlib import suppress

import pytest
import yaml
from collect_support import URL, osv, save, snapshot, stored
from hypothesis import given
from hypothesis import strategies as st
from support import upfix

from upfix.advisories.files import documents, documents_in
from upfix.advisories.reading import read_document
from upfix.advisories.record import is_published_id
from upfix.api.collect import collect
from upfix.errors import InputError

CVE, OTHER, GHSA = "CVE-2030-1001", "CVE-2030-1002", "GHSA-aaaa-bbbb-cccc"
LINK = f"{URL}/commit/{'1' * 40}"
VECTOR = "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H"
SCORE = {"vectorString": VECTOR, "baseScore": 7.5}
OSV = osv(CVE, LINK, details="Too deep.", severity=[{"score": VECTOR}], database_specific={"cwe_ids": ["CWE-674"]})
CVE5 = {
    "cveMetadata": {"cveId": CVE, "state": "PUBLISHED", "dateUpdated": "2030-02-01T00:00:00"},
    "containers": {
        "cna": {"descriptions": [{"lang": "de", "value": "Zu tief."}, {"lang": "en-US", "value": "Too deep."}]},
        "adp": [
            {
                "references": [{"url": LINK}],
                "metrics": [{"other": {"type": "ssvc"}}, {"cvssV3_1": SCORE}],
                "problemTypes": [{"descriptions": [{"cweId": "CWE-674"}, {"description": "CWE-noinfo"}]}],
            }
        ],
    },
}
NVD = {
    "id": CVE,
    "lastModified": "2030-01-01T00:00:00.1234567",
    "vulnStatus": "Deferred",
    "descriptions": [{"lang": "en", "value": "Too deep."}],
    "metrics": {
        "ssvcV203": [{}],
        "cvssMetricV2": [{"cvssData": {"baseScore": 9}}],
        "cvssMetricV31": [{"cvssData": SCORE}],
    },
    "weaknesses": [{"description": [{"value": "CWE-674"}]}],
    "references": [{"url": LINK, "tags": None}],
}


def advisories(data):
    reading = read_document(data if isinstance(data, bytes) else json.dumps(data).encode(), "file")
    assert not reading.faults
    return [record.advisory for record in reading.records]


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "document", [OSV, CVE5, NVD, {"cve": NVD}, {"vulnerabilities": [{"cve": NVD}]}, {"vulns": [OSV]}]
)
def test_formats_agree(document):
    (advisory,) = advisories(document)
    assert (advisory.id, advisory.description, advisory.cvss, advisory.cwes) == (CVE, "Too deep.", 7.5, ("CWE-674",))
    assert [(link.kind, link.upstream) for link in advisory.links] == [("commit", URL)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "write", [json.dumps, yaml.dump, lambda r: json.dumps([r], indent=1), lambda r: f"\n{json.dumps(r)}\n\n[]"]
)
def test_records_as_people_save_them(write, encoding):
    assert advisories(write(OSV).replace("\n", "\r\n").encode(encoding)) == advisories(OSV)


@pytest.mark.parametrize(
    "text",
    [
        f"id,link\n{CVE},{LINK}\n{CVE},{URL}/pull/2\n",
        f'\ufeffsep=;\r\nNotes;CVE ID;URL\r\n"a;\r\nb"; {CVE.lower()} ;"{LINK}\n{URL}/pull/2"\r\n;;\r\n',
        f"Our fixes, 2030\n\n,CVE,Link\n,{CVE},{LINK}\n,{CVE},{URL}/pull/2",
        f"{CVE}\t{LINK}\t{URL}/pull/2\r",
        f'{{"id": "{CVE}", "link": "{LINK}"}}\n{{"ID": "{CVE}", "links": ["{URL}/pull/2"]}}',
    ],
)
def test_a_users_list(text):
    (advisory,) = advisories(text.encode())
    assert (advisory.id, [link.ref for link in advisory.links]) == (CVE, ["1" * 40, "2"])


def test_project_kb_keeps_an_all_digit_commit_and_passes_over_subversion():
    text = f"""vulnerability_id: {CVE}
fixes:
- commits:
  - {{id: 01234567, repository: {URL}}}
  - {{id: 1087643, repository: http://svn.example.org/repos/tiny}}
"""
    assert [(link.kind, link.ref) for link in advisories(text.encode())[0].links] == [
        ("commit", "01234567"),
        ("other", ""),
    ]


def test_an_unfinished_bisection_is_a_span_and_no_commit():
    ranges = [{"type": "GIT", "repo": URL, "events": [{"introduced": "0"}, {"fixed": "b" * 40}]}]
    record = osv(CVE, affected=[{"ranges": ranges, "database_specific": {"fixed_range": f"{'a' * 40}:{'b' * 40}"}}])
    assert [link.kind for link in advisories(record)[0].links] == ["repository", "compare"]


def test_archives_are_recognised_by_content(tmp_path):
    inner = zipped({"cves/a.json": json.dumps(CVE5), "__MACOSX/._a.json": "\0", "README.md": "Words"})
    (tmp_path / "baseline").write_bytes(zipped({"cves.zip": inner}))
    (tmp_path / "year").write_bytes(gzip.compress(json.dumps(osv(OTHER)).encode()))
    result = collect([tmp_path / "baseline", tmp_path / "year"])
    assert (result.stored, result.problems) == (2, ())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"id": "CVE-2030-9", "modi', "truncated"),
        (b'{"id": "CVE-2030-9", "references": 3}', "references"),
        (b'{"id": "a\\u001b[2J", "modified": ""}', "not an advisory id"),
        (b'{"modified": "2030-01-01"}', "no id"),
        (b"<!doctype html><p>Sign in", "HTML"),
        (b"[" * 100_000, "nested"),
        (b"- " * 100_000, "nest"),
        (b"- &a0 [x]\n" + b"".join(b"- &a%d [*a%d, *a%d]\n" % (n + 1, n, n) for n in range(40)), "aliases"),
        (b"PK\x03\x04 cut short", "zip"),
        (b"\x1f\x8b cut short", "method"),
        (b"", "no advisory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_record_gets_one_line_and_stops_no_other(tmp_path, content, cause):
    (tmp_path / "bad.json").write_bytes(content)
    result = collect([tmp_path / "bad.json", save(tmp_path / "good", OSV)])
    (problem,) = result.problems
    assert "bad.json" in problem
    assert cause in problem
    assert result.stored == 1


def test_the_command_reports_and_exits_with_2_on_bad_input(tmp_path):
    done = upfix("collect", save(tmp_path / "good", OSV), tmp_path / "nowhere", "--format", "json", status=2)
    assert json.loads(done.stdout)["skipped"] == {"its repository is not at hand": 1}
    assert "no such file" in done.stderr.splitlines()[0]


def test_only_new_and_edited_records_are_stored_again(tmp_path):
    feed = save(tmp_path / "feed", *(osv(f"CVE-2030-100{n}") for n in range(3)))
    assert collect([feed]).stored == 3
    save(feed, osv("CVE-2030-1003"), osv(CVE, details="Edited.", modified="2030-03-01T00:00:00Z"))
    result = collect([feed])
    assert (result.stored, result.unchanged) == (2, 2)
    assert collect([save(tmp_path / "older", osv(CVE, details="Old."))]).stored == 0
    assert stored(CVE).advisory.description == "Edited."


def test_aliases_merge_in_any_order(tmp_path):
    records = [osv("PYSEC-2030-1", aliases=[GHSA]), osv(GHSA, LINK, aliases=[CVE]), osv(CVE, details="Too deep.")]
    for home, ordered in (("a", records), ("b", records[::-1])):
        for record in ordered:
            collect([save(tmp_path / f"{home}-{record['id']}", record)], home=tmp_path / home)
    assert snapshot(tmp_path / "a") == snapshot(tmp_path / "b")
    assert list(snapshot(tmp_path / "a")[0]) == [CVE]
    assert stored("pysec-2030-1", tmp_path / "a").advisory.aliases == (GHSA, "PYSEC-2030-1")


def test_two_cves_never_merge(tmp_path):
    collect([save(tmp_path, osv(GHSA, LINK, aliases=[CVE, OTHER]))])
    assert [fix.upstreams for fix in snapshot()[0].values()] == [(URL,), (URL,)]


def test_a_withdrawn_duplicate_withdraws_nothing_but_a_rejection_does(tmp_path):
    collect([save(tmp_path, OSV, osv(GHSA, aliases=[CVE], withdrawn="2030-06-01T00:00:00Z", modified="2030-06-01"))])
    assert not stored(CVE).advisory.withdrawn
    (tmp_path / "rejected.json").write_text(json.dumps(NVD | {"vulnStatus": "Rejected", "lastModified": "2030-07-01"}))
    assert collect([tmp_path]).skipped == {"it is withdrawn": 1}


KEYS = st.sampled_from(
    [*OSV, *NVD, *CVE5, "affected", "ranges", "events", "cna", "cveId", "link", "new", "numberOfChanges"]
)
VALUES = st.none() | st.integers() | st.sampled_from([CVE, LINK, ""])


@given(st.recursive(VALUES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=5)))
def test_any_json_gives_records_or_faults(document):
    assert all(record.advisory.id for record in read_document(json.dumps(document).encode(), "file").records)


@pytest.mark.parametrize("header", ["id,link", "id,link,link", "CVE,Link 1,Link 2"])
def test_no_link_of_a_row_is_lost(header):
    (advisory,) = advisories(f'{header}\n"{CVE}" ,{LINK},{URL}/pull/2\n'.encode())
    assert [link.kind for link in advisory.links] == ["commit", "pull"]


def test_an_open_quote_does_not_give_later_rows_to_its_own():
    reading = read_document(f'id,link\n{GHSA},{LINK}\n{CVE},"{LINK}\n{OTHER},{URL}/pull/2\n'.encode(), "file")
    assert [record.advisory.id for record in reading.records] == [GHSA, OTHER]
    assert [fault[:28] for fault in reading.faults] == ["line 3: it has a stray quote"]


def test_a_cve_range_may_give_its_fixes_as_changes():
    def span(kind, start, *ends):
        changes = [{"at": end, "status": "unaffected"} for end in ends]
        return {"version": start, "versionType": kind, "lessThan": "*", "status": "affected", "changes": changes}

    product = {"repo": URL, "versions": [span("git", "1" * 40, "2" * 40, "3" * 40), span("semver", "1.0.0", "1.2.5")]}
    (advisory,) = advisories(CVE5 | {"containers": {"cna": {"affected": [product]}}})
    assert [(link.kind, link.ref[0]) for link in advisory.links] == [
        ("introduced", "1"),
        ("fixed", "2"),
        ("fixed", "3"),
    ]
    assert advisory.fixed_versions == ("1.2.5",)


def test_osv_cannot_withdraw_a_cve_that_its_authority_upholds(tmp_path):
    (tmp_path / "cve.json").write_text(json.dumps(CVE5))
    later = "2031-01-01T00:00:00Z"
    collect([save(tmp_path, OSV | {"modified": later, "withdrawn": later})])
    assert not stored(CVE).advisory.withdrawn


def test_a_new_baseline_at_the_same_address_adds_its_new_record(tmp_path):
    records = {"a.json": json.dumps(OSV)}
    for expected, more in (((1, 0), {}), ((1, 1), {"b.json": json.dumps(osv(OTHER))})):
        (tmp_path / "all.zip").write_bytes(zipped({"cves.zip": zipped(records | more)}))
        result = collect([tmp_path / "all.zip"])
        assert (result.stored, result.unchanged) == expected


@pytest.mark.parametrize("tag", ["int", "float", "bool", "timestamp", "binary"])
def test_a_yaml_tag_that_does_not_fit_leaves_text(tag):
    assert advisories(f"id: {CVE}\nsummary: !!{tag} Too deep.".encode())[0].description == "Too deep."


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_LZMA])
def test_damage_to_any_byte_of_a_zip_is_bad_input(method):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        archive.writestr("é.json", text := json.dumps(osv(CVE)).encode())
    whole = buffer.getvalue()
    for at in range(4, len(whole)):
        for document in documents_in(io.BytesIO(whole[:at] + b"\x8d" + whole[at + 1 :]), "zip"):
            with suppress(InputError):
                assert document.read() == text


def test_limits_on_size_and_depth(tmp_path, monkeypatch):
    monkeypatch.setattr("upfix.advisories.files._SMALL_DOCUMENT", 1000)
    monkeypatch.setattr("upfix.advisories.files.LARGEST_DOCUMENT", 200_000)
    for name, size in (("fits.gz", 200_000), ("large.gz", 200_001)):
        (tmp_path / name).write_bytes(gzip.compress(b" " * size))
    tmp_path.joinpath(*"z" * 101).mkdir(parents=True)
    fits, large, deep = documents(tmp_path)
    assert len(fits.read()) == 200_000
    for document, cause in ((large, "larger than"), (deep, "over 100 folders deep")):
        with pytest.raises(InputError, match=cause):
            document.read()


@pytest.mark.parametrize("name", [GHSA, CVE])
def test_a_withdrawn_osv_entry_withdraws_no_other(tmp_path, name):
    gone = osv(name, withdrawn="2031-01-01T00:00:00Z", modified="2031-01-01T00:00:00Z")
    collect([save(tmp_path / "alone", gone)])
    assert stored(name).advisory.withdrawn
    collect([save(tmp_path / "upheld", osv("RUSTSEC-2030-0001", LINK, aliases=[name]))])
    assert not stored(name).advisory.withdrawn


def versions(start, status, *changes, kind="semver", **end):
    turns = [dict(zip(("at", "status"), change.split(), strict=True)) for change in changes]
    return {"version": start, "status": status, "versionType": kind, "changes": turns, **end}


@pytest.mark.parametrize(
    ("default", "entries", "fixed"),
    [
        (
            "affected",
            [versions("0", "unaffected", lessThan="2"), versions("2.1.7", "unaffected", lessThan="2.*")],
            "2.1.7",
        ),
        (
            "unknown",
            [versions("2.0", "affected", lessThanOrEqual="2.5"), versions("2.6", "unaffected", lessThanOrEqual="*")],
            "2.6",
        ),
        ("unaffected", [versions("2.0", "affected", "2.5 unaffected", "2.6 affected", lessThan="2.7")], "2.5 2.7"),
        ("unaffected", [versions("2.0", "affected", "2.5 unaffected", lessThan="3.0")], "2.5"),
        ("unaffected", [versions("v1.0", "affected", kind="git", lessThan="v1.4")], "v1.4"),
        ("unaffected", [versions("0", "affected", kind="custom", lessThan="a1" * 20)], "a1" * 20),
        ("affected", [versions("a1" * 20, "unaffected", kind="git", lessThan="*")], "a1" * 20),
        ("affected", [versions("0:2.1-3.el9", "unaffected", kind="rpm", lessThan="*")], ""),
        ("unknown", [versions("3.0", "unaffected", lessThan="*")], ""),
        ("affected", [versions("0", "unaffected", lessThan="1.*"), versions("1.9", "unaffected")], ""),
    ],
)
def test_where_a_products_ranges_put_the_fix(default, entries, fixed):
    products = [{"repo": URL, "defaultStatus": default, "versions": entries}]
    cisa = {"providerMetadata": {"shortName": "CISA-ADP"}, "affected": products}
    reseller = {"affected": [{"versions": [versions("0", "affected", lessThan="9.9")]}]}
    for record in (
        CVE5 | {"containers": {"cna": {"affected": products}}},
        CVE5 | {"containers": {"cna": {}, "adp": [reseller, cisa]}},
        NVD | {"affected": [{"affectedData": products}, {"source": "reseller", "affectedData": reseller["affected"]}]},
    ):
        (advisory,) = advisories(record)
        commits = [link.ref for link in advisory.links if link.kind == "fixed"]
        assert (list(advisory.fixed_versions), commits) == (([], [fixed]) if "a1" in fixed else (fixed.split(), []))


def test_a_negated_nvd_node_names_no_fixed_version():
    ends = [(True, "1.0"), (False, "2.0")]
    nodes = [{"negate": negate, "cpeMatch": [{"vulnerable": True, "versionEndExcluding": end}]} for negate, end in ends]
    assert advisories(NVD | {"configurations": [{"nodes": nodes}]})[0].fixed_versions == ("2.0",)


@pytest.mark.parametrize("name", ["RHSA-2030:1234", "x_CUSTOM-0001", "BIT-php_min-2030-1", "V8-2030-1", GHSA])
def test_ids_of_every_database_are_told_from_file_names(name):
    assert (is_published_id(name), is_published_id(f"{name}.json")) == (True, False)


@pytest.mark.parametrize("later", [{"baseScore": "HIGH"}, [1], 3])
def test_a_score_of_another_shape_loses_no_record(later):
    metrics = {"cvssMetricV50": [{"cvssData": later}, later], "cvssMetricV60": later, **NVD["metrics"]}
    cve = CVE5 | {"containers": {"cna": {"metrics": [{"cvssV5_0": later, "cvssV3_1": SCORE}]}}}
    assert [advisory.cvss for advisory in advisories([NVD | {"metrics": metrics}, cve])] == [7.5, 7.5]
