import signal
import subprocess
import sys

import pytest
from support import upfix, upfix_json
from upstreams import CVE, Upstream, plan, relations, roles

from upfix.api import corrections
from upfix.api.collect import collect
from upfix.api.show import show
from upfix.errors import InputError
from upfix.model import RelationType, Role


@pytest.fixture
def repo(tmp_path):
    return Upstream(tmp_path)


def collected_again(repo, *commits):
    repo.commit("Time passes", {"README": str(repo.time)})
    return repo.collect(*commits)


def test_an_added_patch_is_related_scanned_for_and_kept(repo, tmp_path):
    first, second = repo.fix(), repo.mend("Allow one byte less")
    repo.collect(first)
    shown = upfix_json("correct", CVE.lower(), "--add", second[:8].upper(), status=0)
    assert (shown["plan"], shown["suggestions"], shown["corrections"]) == ([first, second], [], 1)
    fix = collected_again(repo, first)
    assert (plan(fix), relations(fix)) == ([[first], [second]], {("fixing_of_fixing", first, second)})
    assert upfix_json("scan", repo.export(first, tmp_path / "tree"))["findings"][0]["status"] == "partial"
    assert plan(corrections.reset(CVE)) == [[first]]


def test_an_added_backport_is_an_alternative(repo):
    main = repo.fix()
    repo.switch("1.x")
    stable = repo.do("cherry-pick", main)
    repo.collect(stable, listed_only=True)
    assert plan(corrections.add_patches(CVE, [main])) == [[stable, main]]


def test_a_dropped_patch_takes_its_mirrors_and_leaves_no_all_clear(repo):
    main = repo.fix()
    repo.switch("1.x")
    repo.do("cherry-pick", main)
    repo.collect(main)
    corrections.drop_patches(CVE, [main])
    fix = collected_again(repo, main)
    assert (fix.patches, len(fix.gaps)) == ((), 1)
    fix = corrections.add_patches(CVE, [main])
    assert (plan(fix), fix.gaps) == ([[main]], ())


def test_two_backports_stay_mirrors_of_each_other_until_set_apart(repo):
    repo.git("branch", "2.x")
    main, backports = repo.fix(), []
    for branch in ("1.x", "2.x"):
        repo.switch(branch)
        backports.append(repo.do("cherry-pick", "-x", main))
    repo.collect(main)
    corrections.set_role(CVE, backports[:1], Role.REQUIRED)
    assert plan(corrections.set_role(CVE, [main], Role.ALTERNATIVE)) == [[backports[0], main, backports[1]]]
    corrections.reset(CVE)
    fix = corrections.set_relation(CVE, RelationType.SEPARATION, backports)
    assert plan(fix) == [[main], [backports[0]], [backports[1]]]


def test_roles_and_order_follow_a_corrected_relation(repo):
    first, second = repo.fix(), repo.fix_elsewhere()
    repo.collect(first, second)
    assert plan(corrections.set_relation(CVE, RelationType.MIRROR, [first, second])) == [[first, second]]
    assert plan(corrections.set_relation(CVE, RelationType.COLLABORATION, [second, first])) == [[second], [first]]
    corrections.set_relation(CVE, RelationType.BETTER_SOLUTION, [first, second])
    fix = collected_again(repo, first, second)
    assert roles(fix) == {first: "required", second: "optional"}
    assert [(relation.type, relation.method) for relation in fix.relations] == [("better_solution", "user")]
    fix = corrections.set_relation(CVE, RelationType.SEPARATION, [second])
    assert relations(fix) == {("separation", None, first), ("separation", None, second)}
    assert plan(corrections.set_role(CVE, [first], Role.ANCILLARY)) == [[second]]


def test_a_correction_follows_an_advisory_to_its_cve(repo):
    first, second = repo.fix(), repo.fix_elsewhere()
    alias = "GHSA-2222-3333-4444"
    repo.collect(first, second, id=alias)
    corrections.drop_patches(alias, [second])
    assert plan(repo.collect(first, second, aliases=[alias])) == [[first]]


def test_a_bad_correction_is_named_and_changes_nothing(repo):
    first, second = repo.fix(), repo.fix_elsewhere()
    note = repo.commit("Note it", {"README": "Words\n"})
    before = repo.collect(first, note)
    for args, cause in [
        (["--add", second, "0123456789"], "no commit 0123456789"),
        (["--add", note], "already a patch"),
        (["--relation", "mirror", first, first], "two different patches"),
        (["--drop", ""], "does not name one patch"),
        (["--add", "--drop", first], "one of"),
    ]:
        assert cause in upfix("correct", CVE, *args, status=2).stderr
    assert (show(CVE).fix, show(CVE).corrections) == (before, 0)


def test_a_merge_that_is_made_required_replaces_its_members(repo):
    repo.git("checkout", "-q", "-b", "topic")
    member = repo.fix()
    repo.git("checkout", "-q", "main")
    merge = repo.do("merge", "--no-ff", "-m", "Merge the check", "topic")
    assert plan(repo.collect(member, merge)) == [[member]]
    assert plan(corrections.set_role(CVE, [merge], Role.REQUIRED)) == [[merge]]


def test_no_correction_plans_a_merge_beside_its_member(repo):
    repo.switch("topic")
    member = repo.fix()
    merge, other = repo.merge("topic", "Merge the check"), repo.fix_elsewhere()
    repo.collect(member, merge, other)
    assert upfix_json("correct", CVE, "--relation", "separation", merge, status=0)["plan"] == [member, other]
    assert plan(corrections.set_relation(CVE, RelationType.MIRROR, [merge, other])) == [[merge, other]]
    assert plan(corrections.set_relation(CVE, RelationType.SEPARATION, [member])) == [[merge, other]]
    for args in (["--relation", "separation", merge, member], ["--role", "required", member]):
        assert f"{member[:12]} is part of the merge" in upfix("correct", CVE, *args, status=2).stderr
    assert plan(collected_again(repo, member, merge, other)) == [[merge, other]]


KILLED_AT = """
import os, signal, sqlite3, sys
from upfix.api.corrections import add_patches

def connect(*args, connect=sqlite3.connect, **options):
    connection = connect(*args, **options)
    connection.set_trace_callback(lambda sql: sql.startswith(sys.argv[1]) and os.kill(os.getpid(), signal.SIGKILL))
    return connection

sqlite3.connect = connect
add_patches(sys.argv[2], sys.argv[3:])
"""


def test_a_correction_that_is_killed_while_it_replaces_the_fix_changes_nothing(repo):
    first, second = repo.fix(), repo.fix_elsewhere()
    before = repo.collect(first)
    killed = subprocess.run([sys.executable, "-c", KILLED_AT, "INSERT INTO fixes", CVE, second])
    assert (killed.returncode, show(CVE).fix, show(CVE).corrections) == (-signal.SIGKILL, before, 0)
    assert plan(corrections.add_patches(CVE, [second])) == [[first], [second]]


def test_a_job_may_repeat_its_corrections_and_its_retry(repo):
    first, second, other = repo.fix(), repo.mend("Allow one byte less"), repo.fix_elsewhere()
    with pytest.raises(InputError, match="nothing to collect"):
        collect()
    repo.collect(first, other)
    for _ in range(2):
        corrections.add_patches(CVE, [second])
        corrections.drop_patches(CVE, [other[:8]])
        corrections.set_relation(CVE, RelationType.COLLABORATION, [first, second])
        assert (plan(show(CVE).fix), show(CVE).corrections, collect().problems) == ([[first], [second]], 3, ())
