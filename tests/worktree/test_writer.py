import itertools
import os
import shutil
import signal
import sys
import threading

import pytest
from support import Repo, write_files
from trees import ported, snapshot

from upfix.errors import InputError, UpfixError
from upfix.port.output.commits import as_commit
from upfix.results import FileEdit
from upfix.worktree.writer import recover, writing

TAIL = b"".join(b"line %d\n" % n for n in range(9))
EDITS = [
    FileEdit("a.c", b"old a\n" + TAIL, b"new a\n" + TAIL),
    FileEdit("new/deep/c.h", None, b"added\n"),
    FileEdit("gone.sh", b"deleted\n", None),
    FileEdit("lib/b.c", b"old b\n" + TAIL, b"new b\n" + TAIL),
]
BEFORE = {edit.path: edit.before for edit in EDITS if edit.before}
AFTER = {edit.path: edit.after for edit in EDITS if edit.after}
CHANGES = {"open", "os.rename", "os.remove", "os.mkdir", "os.chmod", "os.rmdir", "subprocess.Popen"}

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def write(tree, edits=EDITS, commit=False):
    with writing(tree) as writer:
        writer.write(edits, [as_commit(ported(*edits))] if commit else [])


def killed(step, work, when=lambda event, args: event in CHANGES):
    """Do `work` in a process that gets SIGKILL just before its `step`th call to the system. Says whether it did."""
    if not (child := os.fork()):
        calls = itertools.count()
        sys.addaudithook(lambda *call: when(*call) and next(calls) == step and os.kill(os.getpid(), signal.SIGKILL))
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return bool(status)


def killed_trees(folder, edits=EDITS):
    """The tree after a kill at each point of a write."""
    for step in itertools.count():
        tree = write_files(folder / str(step), BEFORE)
        if not killed(step, lambda tree=tree: write(tree, edits)):
            assert step > 10
            return
        yield tree


def half_written(tree):
    write_files(tree, BEFORE)
    assert killed(1, lambda: write(tree), lambda event, args: event == "os.rename")
    return tree


def test_a_write_keeps_modes_and_leaves_nothing_else(tmp_path):
    write_files(tmp_path, BEFORE)
    (tmp_path / "a.c").chmod(0o550)
    write(tmp_path, [*EDITS, FileEdit("run", None, b"", executable=True)])
    assert snapshot(tmp_path) == AFTER | {"run": b""}
    assert (tmp_path / "a.c").stat().st_mode & 0o777 == 0o550
    assert os.access(tmp_path / "run", os.X_OK) and not os.access(tmp_path / "new/deep/c.h", os.X_OK)


def test_a_kill_at_any_point_leaves_all_or_nothing(tmp_path):
    mixed = 0
    for tree in killed_trees(tmp_path):
        mixed += (tree / "a.c").read_bytes()[:3] != (tree / "lib/b.c").read_bytes()[:3]
        recover(tree)
        assert snapshot(tree) in (BEFORE, AFTER)
        assert (tree / "new").exists() == (snapshot(tree) == AFTER)
    assert mixed


@pytest.mark.parametrize("edited", [["a.c"], ["lib/b.c"], ["a.c", "lib/b.c"]])
def test_edits_made_after_a_kill_are_kept(tmp_path, edited):
    def with_mine(files):
        return files | {path: files[path] + b"mine\n" for path in edited}

    for tree in killed_trees(tmp_path):
        write_files(tree, with_mine(snapshot(tree)))
        recover(tree)
        assert snapshot(tree) in (with_mine(BEFORE), with_mine(AFTER))


def test_a_recovery_can_be_killed_too(tmp_path):
    for step in itertools.count():
        tree = half_written(tmp_path / str(step))
        if not killed(step, lambda tree=tree: recover(tree)):
            break
        recover(tree)
        assert snapshot(tree) == AFTER
    assert step > 10


def test_edits_that_overlap_both_ways_are_left_to_the_user(tmp_path):
    mine = {"a.c": b"new a\nmine\n" + TAIL, "lib/b.c": b"old b\nmine\n" + TAIL}
    write_files(half_written(tmp_path), mine)
    with pytest.raises(UpfixError, match="later edits overlap"):
        recover(tmp_path)
    assert mine.items() <= snapshot(tmp_path).items()


def test_a_journal_cut_short_is_dropped(tmp_path):
    write_files(tmp_path, BEFORE)
    assert killed(0, lambda: write(tmp_path), lambda event, args: event == "open" and ".tmp" in str(args[0]))
    os.truncate(tmp_path / ".upfix-journal", 60)
    assert "undone" in recover(tmp_path)
    assert snapshot(tmp_path) == BEFORE


def test_a_journal_that_came_with_the_tree_is_not_obeyed(tmp_path):
    copy = shutil.copytree(half_written(tmp_path / "first"), tmp_path / "copy")
    before = snapshot(copy)
    assert "another copy" in recover(copy)
    with pytest.raises(InputError, match="another copy"):
        write(copy)
    assert snapshot(copy) == before


@pytest.mark.parametrize("path", ["../x", "/x", ".git/hooks/x", "lib/.GIT/x", "folder/x", "file", "a.c/x", "lib"])
def test_no_write_leaves_the_tree_or_enters_git(tmp_path, path):
    tree = write_files(tmp_path / "tree", BEFORE)
    (tree / "folder").symlink_to(tmp_path)
    (tree / "file").symlink_to(tmp_path / "x")
    with pytest.raises(InputError, match="will not write"):
        write(tree, [*EDITS, FileEdit(path, None, b"x")])
    assert snapshot(tmp_path) == {f"tree/{name}": content for name, content in BEFORE.items()}


def test_a_hard_link_from_outside_keeps_its_content(tmp_path):
    tree = write_files(tmp_path / "tree", BEFORE)
    os.link(tree / "a.c", tmp_path / "outside")
    write(tree)
    assert (tmp_path / "outside").read_bytes() == BEFORE["a.c"]


def test_a_file_edited_since_it_was_read_stops_the_write(tmp_path):
    write_files(tmp_path, files := BEFORE | {"lib/b.c": b"mine\n"})
    with pytest.raises(UpfixError, match="changed while"):
        write(tmp_path)
    assert snapshot(tmp_path) == files


def test_writers_take_turns(tmp_path):
    def append():
        with writing(tmp_path) as writer:
            before = (tmp_path / "log").read_bytes()
            writer.write([FileEdit("log", before, before + b"x")])

    write_files(tmp_path, {"log": b""})
    threads = [threading.Thread(target=append) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert snapshot(tmp_path) == {"log": b"x" * 8}


def test_a_kill_at_any_point_of_a_commit_leaves_a_clean_repository(tmp_path):
    Repo(tmp_path / "start").commit("Start", BEFORE)

    def once_begun(event, args):
        return event in ("os.rename", "os.remove", "subprocess.Popen") and (tree / ".upfix-journal").exists()

    for step in itertools.count():
        tree = shutil.copytree(tmp_path / "start", tmp_path / str(step))
        if not killed(step, lambda tree=tree: write(tree, commit=True), once_begun):
            break
        recover(tree)
        repo = Repo(tree)
        assert repo.git("status", "--porcelain") == ""
        assert (snapshot(tree), repo.git("rev-list", "--count", "HEAD")) in ((BEFORE, "1"), (AFTER, "2"))
    assert step > 6


@pytest.mark.parametrize("lock", ["index.lock", "refs/heads/main.lock"])
def test_a_commit_that_git_refuses_changes_nothing(tmp_path, lock):
    repo = Repo(tmp_path)
    write_files(tmp_path, BEFORE)
    (tmp_path / "gone.sh").chmod(0o755)
    start = repo.commit("Start", {})
    (tmp_path / ".git" / lock).touch()
    with pytest.raises(UpfixError, match="lock"):
        write(tmp_path, commit=True)
    assert (snapshot(tmp_path), repo.git("rev-parse", "HEAD"), repo.git("status", "--porcelain")) == (BEFORE, start, "")
