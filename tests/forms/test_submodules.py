"""A submodule is judged by the commit that is pinned, whatever is on disk."""

import pytest
from library import BUGGY, FIXED, Upstream
from support import Repo

from upfix.api.collect import collect
from upfix.api.fix import fix
from upfix.api.scan import scan

URL = "https://git.example.org/acme/libframes"


@pytest.fixture
def frames(tmp_path):
    upstream = Upstream(tmp_path, BUGGY)
    upstream.git("tag", "v1.0")
    upstream.commits.append(upstream.commit("Fix CVE-2099-1000", upstream.files(FIXED)))
    upstream.git("tag", "v1.1")
    upstream.option = f"{URL}={upstream.path}"
    collect([], upstreams=[upstream.option])
    return upstream


def pin(repo, path, commit, url=URL):
    (repo.path / path).mkdir(parents=True, exist_ok=True)
    repo.git("config", "-f", ".gitmodules", f"submodule.{path}.path", path)
    repo.git("config", "-f", ".gitmodules", f"submodule.{path}.url", url)
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")


def verdicts(report):
    return {finding.root: (finding.status, finding.form) for finding in report.findings}


def test_one_that_is_not_checked_out_is_judged_and_dated(frames):
    app = Repo(frames.tree)
    pin(app, "deps/old", frames.commits[0])
    pin(app, "deps/new", frames.commits[1])
    (app.path / "deps/new").rmdir()
    report = scan(app.path)
    assert verdicts(report) == {"deps/old": ("missing", "submodule"), "deps/new": ("fixed", "submodule")}
    assert {copy.root: copy.release for copy in report.scan.copies} == {"deps/old": "v1.0", "deps/new": "v1.1"}
    assert report.unread == []


def test_fix_says_what_to_pin_and_writes_nothing(frames):
    pin(app := Repo(frames.tree), "deps/net", frames.commits[0])
    (refusal,) = fix(app.path, write=True).port.refusals
    assert "pin the submodule to v1.1" in refusal.reason
    assert list((app.path / "deps/net").iterdir()) == []


def test_a_commit_that_no_clone_has_is_unknown(frames):
    pin(app := Repo(frames.tree), "deps/net", "ab" * 20)
    report = scan(app.path)
    assert [finding.status for finding in report.findings] == ["unknown"]
    assert [file.path for file in report.unread] == ["deps/net"]


def test_a_fork_under_another_name_is_known_by_its_commit(frames):
    app = Repo(frames.tree)
    pin(app, "deps/wire", frames.commits[0], "../wire.git")
    pin(app, "deps/json", "ab" * 20, "../json.git")
    report = scan(app.path, upstreams=[frames.option])
    assert (verdicts(report), report.unread) == ({"deps/wire": ("missing", "submodule")}, [])


def test_a_fixed_checkout_does_not_hide_an_older_pin(frames):
    app = Repo(frames.tree)
    app.git("clone", "-q", str(frames.path), "deps/net")
    pin(app, "deps/net", frames.commits[0])
    pinned = f"deps/net@{frames.commits[0][:10]}"
    assert verdicts(scan(app.path)) == {"deps/net": ("fixed", "source"), pinned: ("missing", "submodule")}
    pin(app, "deps/net", frames.commits[1])
    assert scan(app.path).clean


def test_a_submodule_of_one_that_is_not_checked_out_is_judged_or_listed(frames):
    pin(frames, "old", frames.commits[0])
    pin(frames, "other", "ab" * 20, "https://git.example.org/acme/sums")
    frames.git("add", ".gitmodules")
    frames.git("commit", "-qm", "Add submodules")
    pin(app := Repo(frames.tree), "net", frames.git("rev-parse", "HEAD").strip())
    report = scan(app.path)
    assert verdicts(report) == {"net": ("fixed", "submodule"), "net/old": ("missing", "submodule")}
    assert [file.path for file in report.unread] == ["net/other"]
