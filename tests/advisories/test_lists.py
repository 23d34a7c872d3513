"""Users' own lists of advisories, as they keep them."""

import csv
import io
import json
import zipfile

import pytest
import xlsxwriter
from collect_support import URL, stored
from hypothesis import given
from hypothesis import strategies as st
from support import upfix, write_files

from upfix.advisories.reading import read_document
from upfix.api.collect import collect

A, B, GHSA = "CVE-2030-1001", "CVE-2030-1002", "GHSA-aaaa-bbbb-cccc"
SHA1, SHA2, SHA3 = "a1" * 20, "b2" * 20, "c3" * 20
ONE, TWO, THREE = (f"{URL}/commit/{sha}" for sha in (SHA1, SHA2, SHA3))
BOTH = {A: [SHA1], B: [SHA2]}


def read(content, name="list"):
    """The commits that fix each id, and the faults."""
    data = (
        content
        if isinstance(content, bytes)
        else (content if isinstance(content, str) else json.dumps(content)).encode()
    )
    reading = read_document(data, name)
    advisories = [record.advisory for record in reading.records]
    return {a.id: [link.ref for link in a.links if link.kind == "commit"] for a in advisories}, reading.faults


def test_a_cell_may_shorten_its_further_ids():
    assert read(f"CVE,Link\n{A}/1002,{ONE}\n") == ({A: [SHA1], B: [SHA1]}, [])


@pytest.mark.parametrize(
    "content",
    [
        f"Issue,CVE,Link\n,{A},{ONE}\n#412,{B},{TWO}\n",
        f"Schwachstelle;Behoben durch\n{A};{ONE}\n{B};{TWO}",
        f"[Internal] Fixes for {A},\nFrom https://wiki.example.org/x,\n"
        f"id,link\ncve 2030 1001,{ONE}\nCVE\u20112030\u20131002,{TWO}",
        f"ID,CVE,Link\nSEC-1,{A} (high),{ONE}\n2,{B},{TWO}\n",
        f"{ONE},{A}\n{TWO},{B}",
        f"#,CVE,Link\n1,{A},{ONE}\n# later\n#CVE-2030-1003,{THREE}\n#,CVE,Link\n#N/A,{B},{TWO}",
        f"CVE,Repo,Commit,Parent commit\n{A},{URL}.git,{SHA1},{SHA3}\n{B},{URL},{SHA2.upper()},{SHA3}",
        f"CVE,Introduced by,Fixed by,Related CVE\n{A},{THREE},{ONE},{B}\n{B},,{TWO},",
        f'CVE,Notes,Link\n{A},"{B} is alike, see {THREE}",{ONE}\n{B},fixed in {TWO}.,',
        f"CVE,Link\n{A},{ONE.removeprefix('https://')}\n{B},<{TWO}>",
        f'CVE,Link\n{A},"=HYPERLINK(""{ONE}"",""fix"")"\n{B},[fix]({TWO})',
        f"CVE,Link,Reference,Notes\n{A},{ONE},1234567,came with {SHA3}\n{B},{TWO},,",
        f"| CVE | Fix |\n|---|---|\n| {A} | {ONE} |\n| {B} | {TWO} |",
        f"Our fixes\n\n{A} {ONE} overflow, like {B}\n{B}: {TWO}\n",
        f"{A}: overflow\n  {ONE}\n\n{B}\n  - {TWO}\n",
        f"- {A} {ONE}\n- {B}: {TWO}\n",
        f"1. {A} {ONE}\n2. {B} {TWO}\n",
        f'# ours\n{{"id": "{A}", "link": "{ONE}", "summary": "x"}}\r{{"cve": "{B}", "fix": {{"url": "{TWO}"}}}}',
        [{"id": "SEC-1", "cve": A, "references": [ONE], "modified": "2030"}, {"name": B, "where": TWO}],
        {"title": "Ours", "fixes": [{"Vuln": A, "Patch": ONE}, {"vulnerability_id": B, "commit": TWO}]},
        {A: ONE, B: {"links": [TWO]}},
        [["CVE", "Link"], [A, ONE], [B, TWO]],
        [f"{A} {ONE}", f"{B} {TWO}"],
    ],
    ids=lambda _: "",
)
def test_ids_and_links_are_found_whatever_the_headings(content):
    assert read(content) == (BOTH, [])


def test_a_row_may_name_several_cves_or_an_advisory_with_its_aliases():
    assert read(f'CVE,Link\n"{A}, {B}",{ONE}') == ({A: [SHA1], B: [SHA1]}, [])
    (record,) = read_document(f"ID,GHSA,CVE,Link,Title\nSEC-2,{GHSA.upper()},{A},{ONE},Deep".encode(), "list").records
    assert (record.advisory.id, record.advisory.aliases, record.advisory.description) == (A, (GHSA, "SEC-2"), "Deep")


@pytest.mark.parametrize("header", ["", "id,link\n", "Ours,Theirs\n"])
@pytest.mark.parametrize("name", ["RUSTSEC-2030-0001", "heartbleed"])
def test_an_advisory_needs_no_cve(header, name):
    assert read(f"{header}{name},{ONE}") == ({name: [SHA1]}, [])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (f",{THREE}", "it has no advisory id"),
        (f"TBD,{THREE}", "it has no advisory id"),
        ("Total,", "it has no advisory id"),
        (f"CVE-2030-12,{THREE}", "is not a CVE id"),
        (f"{A},see the wiki", "not an http or https URL"),
        (f"{A},{SHA3}", "needs one repository's URL"),
        (f'{A},"{THREE}', "stray quote"),
    ],
)
@pytest.mark.parametrize("header", ["CVE,Link", "id,Patch URL"])
def test_a_row_that_is_not_understood_is_reported_and_stops_no_other(header, row, cause):
    found, (fault,) = read(f"\n{header}\n{row}\n{A},{ONE}\n{B},{TWO}\n")
    assert found == BOTH
    assert fault.startswith("line 3: ") and cause in fault


def test_an_object_that_is_not_understood_is_reported():
    found, faults = read([{"cve": A, "link": ONE}, {"link": THREE}, 7, {"cve": B, "link": TWO}])
    assert (found, [fault[:8] for fault in faults]) == (BOTH, ["item 2: ", "item 3: "])


def workbook():
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        book.add_worksheet("Legend").write(0, 0, "Red is urgent")
        sheet = book.add_worksheet("Fixes")
        sheet.write_row(2, 1, ["No.", "CVE", "Fix"])
        sheet.merge_range(3, 2, 4, 2, A)
        sheet.write_url(3, 3, ONE, string="the patch")
        sheet.write(4, 3, THREE)
        sheet.write_row(5, 1, [3, "", TWO])
        book.add_worksheet("More").write_row(0, 0, [B, TWO])
    return buffer.getvalue()


def test_every_sheet_of_a_workbook_with_its_links_and_merged_cells():
    found, (fault,) = read(workbook())
    assert found == {A: [SHA1, SHA3], B: [SHA2]}
    assert fault.startswith("sheet 'Fixes', row 6: it has no advisory id")
    assert "not a spreadsheet that can be read" in read(b"\xd0\xcf\x11\xe0 cut short")[1][0]


@given(st.data())
def test_a_damaged_workbook_is_read_or_is_a_fault(data):
    with zipfile.ZipFile(io.BytesIO(workbook())) as whole:
        members = {name: whole.read(name) for name in whole.namelist()}
    name = data.draw(st.sampled_from([name for name in members if "sheet" in name or "Strings" in name]))
    start = data.draw(st.integers(0, len(members[name])))
    text = data.draw(st.sampled_from([b"", b"9", b"999", b"Z", b"<", b'"', b"-", b"\xff"]))
    members[name] = members[name][:start] + text + members[name][start + data.draw(st.integers(0, 3)) :]
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as damaged:
        for name, content in members.items():
            damaged.writestr(name, content)
    found, faults = read(buffer.getvalue())
    assert found or faults


def test_an_opendocument_sheet(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    row = f"<table:table-row>{cell.format(A)}{cell.format(ONE)}</table:table-row>"
    table = f'<table:table table:name="S">{row}</table:table>'
    with zipfile.ZipFile(tmp_path / "list.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest></manifest:manifest>")
        archive.writestr("content.xml", f"<office:document-content>{table}</office:document-content>")
    assert collect([tmp_path / "list.ods"]).problems == ()
    assert [link.url for link in stored(A).advisory.links] == [ONE]


@pytest.mark.parametrize("zipped", [False, True])
def test_each_file_of_a_folder_is_read_or_counted(tmp_path, zipped):
    files = {
        "a.xlsx": workbook(),
        "~$a.xlsx": b"\0",
        "b.txt": f"CVE-2030-1003 {ONE}",
        "c.pdf": b"%PDF",
        "package.json": json.dumps({"name": "x", "homepage": URL, "description": f"Tools for {A}"}),
    }
    source = write_files(tmp_path / "lists", files)
    if zipped:
        with zipfile.ZipFile(source := tmp_path / "lists.zip", "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)
    result = json.loads(upfix("collect", source, "--format", "json", status=2).stdout)
    assert result["stored"] == 3
    assert result["skipped"] == {
        "its repository is not at hand": 3,
        "it is broken": 1,
        "it is a file that ends in .pdf, and is read only when it is named": 1,
        "it is a file with no advisory in it: package.json": 1,
    }


@pytest.mark.parametrize("name", ["a.json", "a.xlsx"])
def test_a_damaged_file_is_a_fault_and_not_just_a_file_with_no_advisory(name):
    assert read(b"\0" * 100, name) == ({}, ["it is damaged, or not what its suffix says"])


@given(
    order=st.permutations(range(4)),
    header=st.none()
    | st.lists(st.sampled_from(["", "Nr", "Ticket", "Was", "Kommentar", "Status"]), min_size=4, max_size=4),
    notes=st.lists(st.text('ab ,;"\t\n|', max_size=8), min_size=2, max_size=2),
    delimiter=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_order_of_columns_and_any_dialect(order, header, notes, delimiter, quoting, encoding):
    rows = [[A, ONE, notes[0], "#7"], [B, TWO, notes[1], ""]]
    writer = csv.writer(text := io.StringIO(), delimiter=delimiter, quoting=quoting)
    writer.writerows([row[column] for column in order] for row in filter(None, [header, *rows]))
    assert read(text.getvalue().encode(encoding), "list.csv") == (BOTH, [])
