import json
import subprocess
import sys

import pytest
from datasets_support import MENDED, Project, reader_project, rows, unlike_any_other
from llm_mock import mock_llm
from support import upfix, upfix_json

from upfix.api.explain import compare_prompts, explain
from upfix.api.export import Selection
from upfix.api.review import review, review_queue
from upfix.dataset.messages import message_quality

CVE = "CVE-2099-0001"
GOOD = {"explanation": "`read_record` copied more than `length` bytes."}
INVENTED = {"explanation": "`read_record` overflowed in parse_header()."}


def explanation():
    return next(review_queue([CVE])).explanation


def test_without_a_model_the_text_states_the_weakness_and_the_edit(tmp_path):
    reader_project(tmp_path)
    assert explanation().author == "rules"
    assert explanation().text == (
        "Cause: out-of-bounds write (CWE-787) in `read_record` (lib/reader.c). "
        "Impact: such a flaw can corrupt memory or crash the program. "
        "Remedy: `read_record` now returns early when `size` exceeds `length`, before the call of `memcpy`; "
        "has `memcpy(out, r->data + r->offset, size)` in place of `strcpy(out, r->data + r->offset)`."
    )
    assert "UPFIX_LLM_URL" in upfix("explain", status=2).stderr


def test_a_fix_whose_only_commit_is_a_test_is_not_said_to_be_mended_there(tmp_path):
    project = reader_project(tmp_path)
    project.fix("CVE-2099-0002", {"tests/check.c": "int a;\n"}, {"tests/check.c": "int a, b;\n"})
    project.collect()
    assert "No patch of its code is known" in upfix_json("show", "CVE-2099-0002")["explanation"]


def test_a_model_explains_all_patches_at_once_and_only_when_asked(tmp_path, monkeypatch):
    pytest.importorskip("openai")
    project = reader_project(tmp_path)
    second = project.repo.commit(
        "Also reject a negative size", {"lib/reader.c": MENDED.replace("> length", "> length || size < 0")}
    )
    project.advise(CVE, project.commit, second)
    project.collect()
    with mock_llm(INVENTED, GOOD, monkeypatch=monkeypatch) as mock:
        assert rows() and explanation() and not mock.requests
        assert explain().written == 1
        assert mock.requests[0]["max_tokens"] == 256 and mock.prompt(0).count("An example") == 1
        assert "-    strcpy(out" in mock.prompt(0) and "size < 0" in mock.prompt(0)
        assert "parse_header is in no patch" in mock.prompt(1)
        assert explain().kept == 1 and len(mock.requests) == 2
    assert {(row["llm_message"], row["explained_by"]) for row in rows()} == {
        (GOOD["explanation"], "model mock (one-shot)")
    }


def test_invented_names_are_not_kept_and_prompts_can_be_compared(tmp_path, monkeypatch):
    pytest.importorskip("openai")
    reader_project(tmp_path)
    replies = {0: {"explanation": "A bug was fixed."}, 1: INVENTED, 3: GOOD}
    with mock_llm(
        lambda request: replies[request["messages"][0]["content"].count("An example")], monkeypatch=monkeypatch
    ):
        assert "parse_header" in explain().failed[CVE]
        grades = [(score.complete, score.partial, score.none) for score in compare_prompts()]
    assert grades == [(0, 0, 1), (0, 1, 0), (1, 0, 0)]
    assert explanation().author == "rules"


def test_a_person_accepts_edits_and_rejects(tmp_path):
    project = Project(tmp_path)
    for number in range(1, 5):
        project.fix(
            f"CVE-2099-000{number}", *({"a.c": text} for text in unlike_any_other(number)), message="fix \x1b[2J"
        )
    project.collect()
    command = [sys.executable, "-m", "upfix", "review"]
    done = subprocess.run(command, input="a\nwhat\ne\nIt aborts now.\nr\n", capture_output=True, text=True, check=True)
    assert "[short message]" in done.stdout and "\x1b" not in done.stdout
    verdicts = [(row["review"], row["explained_by"], bool(row["explanation"])) for row in rows()]
    assert verdicts == [
        ("accepted", "rules", True),
        ("accepted", "person", True),
        ("rejected", "rules", False),
        ("unreviewed", "rules", True),
    ]
    assert [row["llm_message"] for row in rows(selection=Selection(accepted_only=True))][1:] == ["It aborts now."]
    assert [item["id"] for item in upfix_json("review")["explanations"]] == ["CVE-2099-0004"]
    upfix("review", "cve-2099-0004", "--accept", status=0)
    assert json.loads(upfix("export", "--accepted").stdout.splitlines()[-1])["cve_id"] == "CVE-2099-0004"


def test_a_new_patch_reopens_a_review_but_keeps_its_text(tmp_path):
    project = reader_project(tmp_path)
    review([CVE], "accepted", text="Mine.")
    project.advise(CVE, project.commit, score=9.8)
    project.collect()
    assert explanation().state == "accepted"
    project.advise(CVE, project.commit, project.repo.commit("More", {"lib/reader.c": MENDED.replace("-1", "fail(r)")}))
    project.collect()
    assert (explanation().text, explanation().state, explanation().outdated) == ("Mine.", "unreviewed", True)


@pytest.mark.parametrize(
    ("message", "quality"),
    [
        ("Fix overflow\n\nSigned-off-by: Test <test@example.org>", "short"),
        ("Update VeryLongFileName.java", "auto-filled"),
        ("Merge pull request #12 from example/patch-1\n\nFix", "auto-filled"),
        ("Merge commit from fork\n\nReject names that leave the folder", "ok"),
        ("Update the bounds check of the parser", "ok"),
    ],
)
def test_poor_messages(message, quality):
    assert message_quality(message) == quality
