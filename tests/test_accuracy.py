"""The miner and the runner of accuracy/, on a repository with a stable branch."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import Repo

from accuracy.source import is_shipped, same_code

PARSE = """\
int read_name(struct packet *packet, char *name, size_t size) {
    size_t length = packet->data[packet->offset];
    packet->offset += 1;
    memcpy(name, packet->data + packet->offset, length);
    packet->offset += length;
    return 0;
}

int read_body(struct packet *packet, char *body) {
    size_t total = packet->end - packet->start;
    log_size(packet, total);
    copy_out(body, packet->start, total);
    return total;
}
"""
NAME_CHECK = "    if (length > size)\n        return fail(packet, NAME_TOO_LONG);\n"
BODY_CHECK = "    if (total > MOST_BODY_BYTES)\n        return fail(packet, BODY_TOO_LONG);\n"


def insert(repo, message, lines, before):
    text = (repo.path / "src/parse.c").read_text()
    return repo.commit(message, {"src/parse.c": text.replace(before, lines + before)})


@pytest.fixture
def project(tmp_path):
    """Two fixes. One is cherry-picked. The other conflicts, and the maintainer adds a call of their own to it."""
    repo = Repo(tmp_path / "clones/acme+packet/clone")
    first = repo.commit("Start", {"src/parse.c": PARSE, "tools/dump.c": "int main(void) { return dump(); }\n"})
    repo.git("tag", "v1.0")
    name_fix = insert(repo, "Bound the name (CVE-2099-10001)", NAME_CHECK, "    memcpy(")
    body_fix = insert(repo, "Fix an overflow of the body's buffer", BODY_CHECK, "    copy_out(")
    repo.git("tag", "v2.0")
    repo.git("checkout", "-q", "-b", "stable-1.x", "v1.0")
    repo.git("cherry-pick", "-x", name_fix)
    picked = repo.git("rev-parse", "HEAD")
    drifted = insert(repo, "Count the bodies", "    count_body(packet);\n", "    copy_out(")
    adapted = insert(repo, "Fix an overflow of the body's buffer", BODY_CHECK + "    audit(body);\n", "    copy_out(")
    repo.git("checkout", "-q", "main")
    (tmp_path / "projects.toml").write_text('[tune]\n"acme/packet" = {}\n')
    run(tmp_path, "accuracy.mine", "backports", "fixes", "--projects", tmp_path / "projects.toml", "--out", tmp_path)
    return [(name_fix, first, picked, "clean"), (body_fix, drifted, adapted, "conflict")]


def run(folder, module, *arguments, status=0):
    command = [sys.executable, "-m", module, "--clones", folder / "clones", *arguments]
    done = subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def measure(folder, cases, *arguments, status=0):
    options = ("--work", folder / "work", "--cases", folder / cases, "--results", folder / "results")
    return run(folder, "accuracy", *options, *arguments, status=status)


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def outcomes(folder):
    return sorted((row["measure"], row["group"], row["outcome"]) for row in rows(folder / "results"))


def test_backports_are_mined_measured_and_compared(project, tmp_path):
    cases = rows(tmp_path / "tune-backports.jsonl")
    assert [(case["upstream"], case["target"], case["backport"], case["class"]) for case in cases] == project

    measure(tmp_path, "tune-backports.jsonl", "--jobs", "2")
    assert outcomes(tmp_path) == [
        ("port", "clean", "same"),
        ("port", "conflict", "different"),
        *[("presence", "fixed", "cleared")] * 2,
        *[("presence", "vulnerable", "flagged")] * 2,
    ]

    (tmp_path / "old").write_text((tmp_path / "results").read_text().replace('"different"', '"same"'))
    shown = measure(tmp_path, "tune-backports.jsonl", "--show", cases[1]["id"], "--compare", tmp_path / "old")
    assert f"worse   {cases[1]['id']} port.conflict: same -> different" in shown
    maintainers, upfixs = shown.partition("=== the maintainer")[2].split("=== upfix")
    assert "+    audit(body);" in maintainers
    assert "audit" not in upfixs
    assert "+    if (total > MOST_BODY_BYTES)" in upfixs


def test_a_backport_in_upstreams_history_is_refused(project, tmp_path):
    case = rows(tmp_path / "tune-backports.jsonl")[0]
    (tmp_path / "leaky.jsonl").write_text(json.dumps(case | {"upstream": project[1][2]}))
    assert "holds the backport" in measure(tmp_path, "leaky.jsonl", status=1)


def test_fixes_are_mined_and_measured_on_older_and_later_releases(project, tmp_path):
    named, unnamed = rows(tmp_path / "tune-fixes.jsonl")
    assert (named["advisory"], named["commits"]) == ("CVE-2099-10001", [project[0][0]])
    assert (unnamed["commits"], unnamed["older"], unnamed["later"]) == ([project[1][0]], "v1.0", ["v2.0"])

    measure(tmp_path, "tune-fixes.jsonl")
    assert outcomes(tmp_path) == [("later", "later", "cleared")] * 2 + [("older", "older", "same")] * 2


def test_exceptions_are_counted_apart_and_the_held_out_part_shows_only_totals(project, tmp_path):
    cases = [json.dumps(case | {"later": ["v1.0"]}) for case in rows(tmp_path / "tune-fixes.jsonl")]
    (tmp_path / "held-out.jsonl").write_text("\n".join(cases))
    entry = '[[exception]]\ncase = "packet-CVE-2099-10001"\nreleases = ["v1.0"]\noutcome = "flagged"\nwhy = "Undone."'
    (tmp_path / "exceptions.toml").write_text(entry)

    printed = measure(tmp_path, "held-out.jsonl", "-m", "later", "-vv", "--exceptions", tmp_path / "exceptions.toml")
    assert "2: explained 1 (50.0%), flagged 1 (50.0%)" in printed
    assert "packet-" not in printed


def test_a_vendored_release_is_measured_against_its_labels(project, tmp_path):
    labels = [
        {"id": "CVE-2099-10001", "commits": [project[0][0]], "truth": "fixed"},
        {"id": "CVE-2099-10002", "commits": [project[1][0]], "truth": "vulnerable"},
    ]
    case = {"id": "one", "repo": "acme/packet", "release": project[0][2], "fixes": labels}
    (tmp_path / "releases.jsonl").write_text(json.dumps(case))

    measure(tmp_path, "releases.jsonl")
    assert outcomes(tmp_path) == [("releases", "fixed", "cleared"), ("releases", "vulnerable", "flagged")]


@pytest.mark.parametrize(
    ("path", "one", "other", "same"),
    [
        ("a.c", b"f(a,b); /* x\n y */", b"f( a,\n b ); // z", True),
        ("a.c", b'f("a b");', b'f("a  b");', False),
        ("a.c", b'f("//", a);', b'f("//", b);', False),
        ("a.c", b"#define A \\\n 1", b"#define A 1", True),
        ("a.c", b"", None, False),
        ("a.py", b'def f():\n  """Doc."""\n  g(a,\n    b)  # x\n', b"def f():\n  g(a, b)\n", True),
        ("a.py", b"if a:\n  f()\n  g()\n", b"if a:\n  f()\ng()\n", False),
        ("a.rb", b"f a # x\n", b"f  a\n", True),
    ],
)
def test_code_is_the_same_but_for_spacing_and_comments(path, one, other, same):
    assert same_code(path, one, other) is same


def test_tests_and_documents_are_not_shipped_source():
    paths = ["lib/a.c", "lib/latest/a.go", "tests/a.c", "lib/a_test.go", "lib/test_a.py", "NEWS.md"]
    assert list(filter(is_shipped, paths)) == ["lib/a.c", "lib/latest/a.go"]
