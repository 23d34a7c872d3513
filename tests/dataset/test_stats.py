import sys
from importlib.resources import files

import msgspec
import pytest
from datasets_support import MENDED, READER, Project
from support import upfix, upfix_json

from upfix.api.stats import stats
from upfix.errors import UpfixError
from upfix.store.database import open_store
from upfix.store.measures import all_measures, put_measures

# Reports each line that holds a word, as a real analyser would.
ANALYSER = """
import json, pathlib, sys
results = [
    {"ruleId": sys.argv[1], "locations": [{"physicalLocation": {
        "artifactLocation": {"uri": path.absolute().as_uri()}, "region": {"startLine": number}}}]}
    for path in pathlib.Path().rglob("*.*")
    for number, line in enumerate(path.read_text().splitlines(), 1) if sys.argv[1] in line
]
print(json.dumps({"version": "2.1.0", "runs": [{"results": results}]}))
sys.exit(bool(results))
"""


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.fix("CVE-2099-0001", {"a.c": READER}, {"a.c": MENDED, "tests/a.c": "int main() { }\n"})
    project.fix("CVE-2099-0002", {"a.py": "eval(a)\nstrcpy\n"}, {"a.py": "int(a)\nstrcpy\n"}, "Fix", cwe="CWE-94")
    project.advise("CVE-2099-0003")
    return project.collect()


def test_the_tables(project):
    figures = upfix_json("stats")
    assert (figures["advisories"], figures["patches"]) == (3, 2)
    columns = ("language", "fixes", "functions", "mean_files", "mean_lines", "poor_messages", "median_message")
    assert [[row[name] for name in columns] for row in figures["languages"]] == [
        ["C", 1, 1, 1, 4, 0, 44],
        ["Python", 1, 0, 1, 2, 1, 0],
        ["Total", 2, 1, 1, 3, 1, 44],
    ]
    assert [(row["cwe"], row["share"]) for row in figures["cwes"]] == [("CWE-787", 0.5), ("CWE-94", 0.5)]
    assert "CWE-94 code injection" in upfix("stats", status=0).stdout


def test_the_counts_of_an_earlier_format_are_made_again(project):
    fresh = stats().languages
    with open_store(None, write=True) as store:
        stale = [[*msgspec.msgpack.decode(data)[:-1], 1] for data in all_measures(store)]
        put_measures(store, {fields[0]: msgspec.msgpack.encode(fields) for fields in stale})
    assert stats().languages[-1].mean_explanation == 1
    with open_store(None, write=True) as store:
        store.sql.executescript(files("upfix.store").joinpath("migrations/0005/measures.sql").read_text())
    assert stats().languages == fresh


def test_the_tables_follow_a_fix_that_changes(project):
    assert stats().languages[-1].fixes == 2
    project.advise("CVE-2099-0002", project.repo.commit("Escape the name", {"b.go": "var a = f()\n"}))
    project.collect()
    assert [row.language for row in stats().languages] == ["C", "Go", "Total"]


def test_an_empty_store():
    assert upfix_json("stats")["advisories"] == 0


def test_an_analyser_counts_only_on_the_changed_lines(project, tmp_path, monkeypatch):
    (tmp_path / "analyser.py").write_text(ANALYSER)
    monkeypatch.chdir(tmp_path)
    found = stats(analyser=f"{sys.executable} analyser.py strcpy").analyser
    assert (found.flagged, found.results, found.languages[-1].share) == ({"CVE-2099-0001": ["strcpy"]}, 2, 0.5)
    assert stats(
        analyser=f"{sys.executable} analyser.py eval > out.sarif.tmp; mv out.sarif.tmp out.sarif"
    ).analyser.flagged == {"CVE-2099-0002": ["eval"]}


@pytest.mark.parametrize(
    "command", ["no-such-analyser", """echo '{"runs": [{"invocations": [{"executionSuccessful": false}]}]}'"""]
)
def test_a_failed_analyser_is_an_error_and_no_share_of_zero(project, command):
    with pytest.raises(UpfixError, match="the analyser exited"):
        stats(analyser=command)
