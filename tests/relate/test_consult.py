import json

import pytest
from llama import llama_server
from llm_mock import Raw, mock_llm
from support import needs, upfix, upfix_json
from upstreams import CVE, Upstream, plan, relations

ANALYSIS = {"change": "It checks a length.", "signals": "None.", "contributes": True}


@pytest.fixture
def repo(tmp_path):
    return Upstream(tmp_path)


def model(*predictions):
    """Gives one analysis for every patch, and these predictions in turn."""
    left = list(predictions)

    def reply(request):
        if "relations" not in request["response_format"]["json_schema"]["schema"]["properties"]:
            return ANALYSIS
        rows = left.pop(0) if len(left) > 1 else left[0]
        return {"relations": [{"evidence": "So.", "type": t, "subject": s, "objects": list(o)} for t, s, *o in rows]}

    return reply


def labelled(repo, commits, relation):
    """A file of labels, and the folder of clones that goes with it."""
    (repo.path.parent / "acme+packet").symlink_to(repo.path)
    case = {"id": CVE, "repo": "acme/packet", "commits": commits, "relations": [relation]}
    file = repo.path.parent / "labels.jsonl"
    file.write_text(f"\ufeff{json.dumps(case)}\r\n\r\n{json.dumps(case | {'id': 'other', 'repo': 'no/clone'})}\r\n")
    return file, "--clones", repo.path.parent


def test_the_model_relates_what_git_does_not_prove(repo, monkeypatch):
    first, second = repo.fix(), repo.fix_elsewhere()
    repo.switch("1.x")
    stable = repo.do("cherry-pick", "-x", first)
    repo.collect(first, second, stable)
    with mock_llm(model([("collaboration", "P1", "P2")]), monkeypatch=monkeypatch) as mock:
        fix = repo.collect(first, second, stable)
        repo.commit("Time passes", {})
        assert repo.collect(first, second, stable) == fix
    assert {(r.type, r.method) for r in fix.relations} == {("mirror", "git"), ("collaboration", "llm")}
    assert len(mock.requests) == 3
    for shown in ("+    if (length > size)", ANALYSIS["change"], f"mirror of P1 and {stable[:12]}", "Examples"):
        assert shown in mock.prompt()


@pytest.mark.parametrize(
    ("wrong", "fault"),
    [
        ([("collaboration", "P1", "P9")], "P9"),
        ([("collaboration", "P2", "P1")], "P1 came before P2"),
        ([("separation", None, "P1")], "P2 takes part in no relation"),
        ([("mirror", "P1", "P2"), ("collaboration", "P1", "P2")], "cannot be both"),
    ],
)
def test_validation_is_fed_back(repo, monkeypatch, wrong, fault):
    first, second = repo.fix(), repo.fix_elsewhere()
    with mock_llm(model(wrong, [("collaboration", "P1", "P2")]), monkeypatch=monkeypatch) as mock:
        assert relations(repo.collect(first, second)) == {("collaboration", first, second)}
    assert fault in mock.requests[-1]["messages"][-1]["content"]


def test_the_model_cannot_overrule_git_or_shorten_the_plan(repo, monkeypatch):
    first = repo.fix()
    second, third = repo.mend(f"Fix it\n\nFixes: {first}"), repo.fix_elsewhere()
    replies = [("mirror", "P1", "P2"), ("separation", None, "P3")], [("better_solution", "P1", "P3")]
    with mock_llm(model(*replies), monkeypatch=monkeypatch):
        fix = repo.collect(first, second, third)
    assert relations(fix) == {("fixing_of_fixing", first, second), ("better_solution", first, third)}
    assert plan(fix) == [[first], [second], [third]]


@pytest.mark.parametrize("reply", ["not JSON", Raw(500), Raw(401)])
def test_a_failing_model_leaves_gits_relations(repo, monkeypatch, caplog, reply):
    first, second = repo.fix(), repo.mend("Leave room")
    with mock_llm(reply, monkeypatch=monkeypatch):
        fix = repo.collect(first, second)
    assert [(relation.type, relation.method) for relation in fix.relations] == [("fixing_of_fixing", "git")]
    assert "git" in caplog.text


def test_a_long_diff_is_cut_to_the_budget(repo, monkeypatch):
    first = repo.fix()
    second = repo.commit("Add a table", {"table.c": "".join(f"int row_{n} = {n};\n" for n in range(20_000))})
    with mock_llm(model([("separation", None, "P1", "P2")]), monkeypatch=monkeypatch) as mock:
        repo.collect(first, second)
    assert len(mock.prompt()) < 25_000
    assert "[cut short]" in mock.prompt()
    assert "length > size" in mock.prompt()


def test_eval_prints_the_table_and_the_ablations(repo):
    first, second = repo.fix(), repo.mend("Leave room")
    args = labelled(repo, [first, second], {"type": "collaboration", "subject": first, "objects": [second]})
    done = upfix("eval", "relations", *args, status=0)
    assert ["collaboration", "1", "0.0", "0.0", "0.0"] in map(str.split, done.stdout.splitlines())
    assert "no clone of no/clone" in done.stderr
    assert "UPFIX_LLM_URL" in upfix("eval", "relations", *args, "--method", "bare", status=2).stderr
    with mock_llm(model([("collaboration", "P1", "P2")])) as mock:
        tables = upfix_json("eval", "relations", *args, env=mock.env)["tables"]
    f1 = {method: table["macro"]["f1"] for method, table in tables.items()}
    assert f1 == {"git": 0, "llm": 100, "no-examples": 100, "phase-3-only": 100, "bare": 100}
    parts = [[part in mock.prompt(n) for part in ("Examples", "Analysis:", "From git")] for n in range(2, 6)]
    assert parts == [[True, True, True], [False, True, True], [True, False, True], [False, False, False]]


@needs("llama-server")
def test_a_real_server_keeps_to_the_schemas(repo, tmp_path):
    first, second = repo.fix(), repo.mend("Leave room")
    args = labelled(repo, [first, second], {"type": "fixing_of_fixing", "subject": first, "objects": [second]})
    with llama_server(tmp_path) as env:
        found = upfix_json("eval", "relations", *args, "--method", "bare", env=env, status=0)
    assert found["bad_replies"] == {"bare": 0}
