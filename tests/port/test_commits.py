import pytest
from support import Repo, write_files
from trees import ported, snapshot

from upfix.errors import InputError
from upfix.port.output.commits import as_commit
from upfix.port.output.series import series_edits
from upfix.results import FileEdit
from upfix.worktree.writer import writing


def commit(tree, *edits, **about):
    with writing(tree) as writer:
        writer.checkout.require_ready()
        writer.write(edits, [as_commit(ported(*edits, **about))])


def test_a_commit_has_upstreams_author_and_message_and_runs_no_hook(tmp_path):
    repo = Repo(tmp_path)
    repo.commit("Start", {"a.c": "old\n"})
    write_files(tmp_path, {".git/hooks/reference-transaction": "#!/bin/sh\nexit 1\n"})
    (tmp_path / ".git/hooks/reference-transaction").chmod(0o755)
    commit(tmp_path, FileEdit("a.c", b"old\n", b"new\n"), message="Subject\0\x1b\n\n#1 stays\n")
    assert repo.git("log", "-1", "--format=%an %ae %aI%n%B").split("\n") == [
        "Tëst, Upstream upstream@example.org 2021-03-04T05:06:07+02:00",
        *("Subject", "", "#1 stays", "", f"(cherry picked from commit {'ab' * 20})", "", "CVE: CVE-2099-0001"),
    ]


@pytest.mark.parametrize(
    ("ending", "trailers"),
    [
        ("Co-authored-by: A <a@example.org>\nFixes: 1234\n  (a long one)", ["Co-authored-by", "Fixes"]),
        ("Signed-off-by: A <a@example.org>\n[A: reworded]\n(cherry picked from commit 1234)", ["Signed-off-by"]),
        ("Note: this is\nonly prose.", []),
    ],
)
def test_trailers_stay_trailers_in_a_commit_and_in_a_mail(tmp_path, ending, trailers):
    def keys(repo):
        return repo.git("log", "-1", "--format=%(trailers:only,keyonly)").split()

    repo, edit, message = Repo(tmp_path / "app"), FileEdit("a.c", b"old\n", b"new\n"), f"Subject\n\n{ending}\n"
    repo.commit("Start", {"a.c": "old\n"})
    commit(repo.path, edit, message=message)
    assert keys(repo) == [*trailers, "CVE"]
    assert set(ending.split("\n")) <= set(repo.git("log", "-1", "--format=%B").split("\n"))
    repo.git("reset", "-q", "--hard", "HEAD~")
    (tmp_path / "mail").write_bytes(series_edits(tmp_path, [ported(edit, message=message)])[0].after)
    repo.git("am", "../mail")
    assert keys(repo) == [*trailers, "CVE", "Origin", "Upstream-Status"]


@pytest.mark.parametrize("converted", [False, True])
def test_line_ends_are_committed_as_git_would(tmp_path, converted):
    repo = Repo(tmp_path)
    repo.git("config", "core.autocrlf", str(converted))
    repo.commit("Start", {"a.c": b"same\r\nold\r\n"})
    repo.git("config", "core.autocrlf", "true")
    commit(tmp_path, FileEdit("a.c", b"same\r\nold\r\n", b"same\r\nnew\r\n"))
    assert (repo.git("show", "--format=", "--numstat"), repo.git("status", "--porcelain")) == ("1\t1\ta.c", "")


@pytest.mark.parametrize("edit", [FileEdit("sub/a.c", b"old\n", b"new\n"), FileEdit("sub/b.c", None, b"new\n")])
def test_files_of_another_repository_are_not_committed(tmp_path, edit):
    Repo(tmp_path / "sub").commit("Start", {"a.c": "old\n"})
    Repo(tmp_path).commit("Start", {})
    with pytest.raises(InputError, match="this repository"):
        commit(tmp_path, edit)
    assert snapshot(tmp_path) == {"sub/a.c": b"old\n"}
