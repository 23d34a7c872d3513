import json
from dataclasses import replace
from pathlib import Path

import pytest
from support import Repo, write_files

from upfix.api.scan import ScanReport
from upfix.config import Config, Excuse, Ignore
from upfix.errors import InputError
from upfix.model import Advisory
from upfix.publishing import published
from upfix.report.openvex import openvex
from upfix.report.sarif import sarif
from upfix.report.scan_json import scan_json
from upfix.results import Evidence, Finding, Scan, Status, Unread

UNREAD = (Unread("lib/locked.c", "Permission denied"),)


def finding(name, status, cvss=None, root="lib"):
    evidence = (Evidence(f"{root}/a b#.c", 7, status, "here"),) if root and status is not Status.UNKNOWN else ()
    return Finding(Advisory(name, description="[a](b) {0}", cvss=cvss), "up", root, status, "why", evidence)


def report(*findings, unread=(), ignore=(), min_cvss=0, tree=Path("/my app")):
    return ScanReport(tree, Scan(findings, unread=unread), Config(ignore=ignore), min_cvss)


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
    assert rules[0]["fullDescription"]["text"] == "[a] (b) {{0}}"
    first, _, unknown = (result["locations"][0]["physicalLocation"] for result in run["results"])
    assert (first["artifactLocation"]["uri"], first["region"]) == ("lib/a%20b%23.c", {"startLine": 7})
    assert (unknown["artifactLocation"]["uri"], unknown["region"]) == ("lib", {"startLine": 1})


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
        assert statement["products"] == [
            {"@id": "pkg:generic/my%20app", "identifiers": {"purl": "pkg:generic/my%20app"}}
        ]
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
    unsure = report(finding("A", Status.UNKNOWN), ignore=(rule,))
    assert "Not built." in openvex(unsure)["statements"][0]["status_notes"]
    justified = Config(ignore=(Ignore("A", "Not built.", justification="component_not_present"),))
    assert vex_statuses(replace(plain, config=justified)) == {"A": ("not_affected", "component_not_present")}


def test_an_unread_file_is_no_all_clear_in_any_format():
    unsure = report(finding("A", Status.FIXED), unread=UNREAD)
    assert not scan_json(unsure)["clean"]
    (run,) = sarif(unsure)["runs"]
    (rule,), (result,) = run["tool"]["driver"]["rules"], run["results"]
    assert (rule["id"], result["ruleId"]) == ("not-checked", "not-checked")
    assert result["message"]["text"] == "Not checked: lib/locked.c: Permission denied"
    assert result["locations"][0]["physicalLocation"]["region"] == {"startLine": 1}
    assert run["invocations"][0]["executionSuccessful"] is True
    assert vex_statuses(unsure) == {"A": ("under_investigation", None)}


def test_sarif_places_an_upstream_with_no_known_fix_at_the_top():
    (result,) = sarif_results(unread=(Unread("https://forge.example.org/a/b", "no fix is known"),))
    assert result["message"]["text"] == "Not checked: https://forge.example.org/a/b: no fix is known"
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "."


def test_an_excused_file_is_still_named_in_every_format():
    excused = replace(report(finding("A", Status.FIXED), unread=UNREAD), config=Config(unread=(Excuse("lib", "Ours"),)))
    assert (scan_json(excused)["clean"], "Ours" in scan_json(excused)["notices"][0]) == (True, True)
    assert sarif(excused)["runs"][0]["results"] == []
    (invocation,) = sarif(excused)["runs"][0]["invocations"]
    assert (invocation["executionSuccessful"], invocation["toolExecutionNotifications"][0]["level"]) == (True, "note")
    (statement,) = openvex(excused)["statements"]
    assert (statement["status"], "could not be checked" in statement["status_notes"]) == ("fixed", True)


def test_a_least_score_never_hides_an_unscored_fix():
    scores = {"low": 6.9, "equal": 7.0, "unscored": None}
    shown = scan_json(report(*(finding(name, Status.MISSING, cvss) for name, cvss in scores.items()), min_cvss=7))
    assert ([row["id"] for row in shown["findings"]], shown["below_min_cvss"]) == (["equal", "unscored"], ["low"])


def sarif_results(*findings, **settings):
    return sarif(report(*findings, **settings))["runs"][0]["results"]


def test_sarif_paths_start_at_the_top_of_the_checkout(tmp_path):
    (tree := Repo(tmp_path / "app").path / "third_party").mkdir()
    (inside,) = sarif_results(finding("A", Status.MISSING), tree=tree)
    (from_top,) = sarif_results(finding("A", Status.MISSING, root="third_party/lib"), tree=tree.parent)
    assert inside == from_top
    assert inside["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "third_party/lib/a%20b%23.c"


@pytest.mark.parametrize("start", ["a", "ab"])
def test_a_sarif_rule_keeps_to_githubs_limits(start):
    advisory = Advisory("A", description=start + "{ " * 600, cvss=0.0, cwes=tuple(f"CWE-{n}" for n in range(30)))
    (run,) = sarif(report(replace(finding("A", Status.MISSING), advisory=advisory)))["runs"]
    (rule,) = run["tool"]["driver"]["rules"]
    text = rule["fullDescription"]["text"]
    assert 1000 < len(text) <= 1024
    assert "{" not in text.replace("{{", "")
    assert rule["properties"] == {"tags": ["security", *advisory.cwes[:9]]}
    assert run["columnKind"] == "unicodeCodePoints"


def test_a_sarif_message_links_the_other_places_and_says_what_is_ignored():
    places = (("a.c", 1), ("a.c", 1), ("app/[id].js", 2))
    evidence = tuple(Evidence(path, line, Status.MISSING, "") for path, line in places)
    found = replace(finding("A", Status.MISSING), reason=r"lacks buf[n] = '\0'", evidence=evidence)
    (result,) = sarif_results(found, ignore=(Ignore("A", "Not built."),))
    said = r"The fix for A is missing: lacks buf[n] = '\0'. Ignored: Not built. See also [\[id\].js:2](1)."
    assert (result["message"]["text"], result["level"]) == (said, "note")
    assert [(place["id"], place["message"]["text"]) for place in result["relatedLocations"]] == [(1, "missing")]


def test_github_gets_a_fingerprint_where_its_uploader_makes_none(tmp_path):
    write_files(tmp_path, {"lib/a b#.c": ""})
    results = sarif_results(finding("A", Status.MISSING), finding("B", Status.UNKNOWN), tree=tmp_path)
    assert ["primaryLocationLineHash" in result["partialFingerprints"] for result in results] == [False, True]


def test_openvex_is_utf_8_and_holds_no_local_path():
    gap = replace(finding("A", Status.UNKNOWN, root=None), upstream="/srv/lib", reason="no clone: /srv/lib is gone")
    document = openvex(published(report(gap, finding("B", Status.FIXED, root="caf\udce9"))))
    assert b"/srv" not in json.dumps(document, ensure_ascii=False).encode()
    assert document["author"] == "Unknown Author"


@pytest.mark.parametrize("product", ["app 1.0", "pkg:generic/<app>", "my_app:1"])
def test_an_openvex_product_is_an_iri(product):
    with pytest.raises(InputError, match="package URL"):
        openvex(replace(EACH_STATUS, config=Config(product=product)))
