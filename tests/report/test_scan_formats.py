from dataclasses import replace
from pathlib import Path

import pytest

from upfix.api.scan import ScanReport
from upfix.config import Config, Ignore
from upfix.errors import InputError
from upfix.model import Advisory
from upfix.report.openvex import openvex
from upfix.report.sarif import sarif
from upfix.report.scan_json import scan_json
from upfix.results import Evidence, Finding, Scan, Status, Unread

UNREAD = (Unread("lib/locked.c", "Permission denied"),)


def finding(name, status, cvss=None, root="lib"):
    evidence = (Evidence(f"{root}/a b#.c", 7, status, "here"),) if root and status is not Status.UNKNOWN else ()
    return Finding(Advisory(name, description="[a](b) {0}", cvss=cvss), "up", root, status, "why", evidence)


def report(*findings, unread=(), ignore=(), min_cvss=0):
    return ScanReport(Path("my app"), Scan(findings, unread=unread), Config(ignore=ignore), min_cvss)


EACH_STATUS = report(*(finding(status, status, 9.8) for status in Status), finding("none", Status.ABSENT, root=None))


def vex_statuses(report):
    statements = openvex(report)["statements"]
    return {s["vulnerability"]["name"]: (s["status"], s.get("justification")) for s in statements}


def test_sarif_has_a_result_for_all_that_is_not_clean():
    (run,) = sarif(EACH_STATUS)["runs"]
    levels = {result["ruleId"]: result["level"] for result in run["results"]}
    assert levels == {"missing": "error", "partial": "error", "unknown": "warning"}
    rules = run["tool"]["driver"]["rules"]
    assert [rule["id"] for rule in rules] == list(levels)
    assert rules[0]["properties"]["security-severity"] == "9.8"
    assert rules[0]["fullDescription"]["text"] == r"\[a\](b) {{0}}"
    first, _, unknown = (result["locations"][0]["physicalLocation"] for result in run["results"])
    assert (first["artifactLocation"]["uri"], first["region"]) == ("lib/a%20b%23.c", {"startLine": 7})
    assert unknown["artifactLocation"]["uri"] == "lib"


def test_openvex_has_a_statement_for_each_status():
    assert vex_statuses(EACH_STATUS) == {
        "missing": ("affected", None),
        "partial": ("affected", None),
        "unknown": ("under_investigation", None),
        "fixed": ("fixed", None),
        "absent": ("not_affected", "vulnerable_code_not_present"),
        "none": ("not_affected", "component_not_present"),
    }
    for statement in openvex(EACH_STATUS)["statements"]:
        assert statement["products"] == [{"@id": "pkg:generic/my%20app"}]
        assert ("action_statement" in statement) == (statement["status"] == "affected")
    with pytest.raises(InputError, match="at least one statement"):
        openvex(report())


def test_the_worst_copy_speaks_for_the_tree():
    copies = report(finding("A", Status.FIXED), finding("A", Status.PARTIAL, root="old"))
    assert vex_statuses(copies) == {"A": ("affected", None)}


def test_an_ignored_finding_is_not_affected_only_with_a_justification():
    rule = Ignore("A", "Not built.")
    plain = report(finding("A", Status.MISSING), ignore=(rule,))
    assert plain.clean and scan_json(plain)["findings"][0]["ignored"]["reason"] == "Not built."
    assert sarif(plain)["runs"][0]["results"][0]["suppressions"][0]["justification"] == "Not built."
    assert vex_statuses(plain) == {"A": ("affected", None)}
    justified = Config(ignore=(Ignore("A", "Not built.", justification="component_not_present"),))
    assert vex_statuses(replace(plain, config=justified)) == {"A": ("not_affected", "component_not_present")}


def test_an_unread_file_is_no_all_clear_in_any_format():
    unsure = report(finding("A", Status.FIXED), unread=UNREAD)
    assert not scan_json(unsure)["clean"]
    assert not sarif(unsure)["runs"][0]["invocations"][0]["executionSuccessful"]
    assert vex_statuses(unsure) == {"A": ("under_investigation", None)}


def test_a_least_score_never_hides_an_unscored_fix():
    scores = {"low": 6.9, "equal": 7.0, "unscored": None}
    shown = scan_json(report(*(finding(name, Status.MISSING, cvss) for name, cvss in scores.items()), min_cvss=7))
    assert ([row["id"] for row in shown["findings"]], shown["below_min_cvss"]) == (["equal", "unscored"], ["low"])
