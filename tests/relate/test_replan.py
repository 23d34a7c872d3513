"""Whatever the corrections, a plan holds each change once."""

import shutil
from dataclasses import replace
from itertools import combinations

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from sites import patch_of
from support import upfix, upfix_json
from typer.main import get_command
from upstreams import CVE, Upstream, plan

from upfix.api import corrections
from upfix.api.show import branches_of, plan_for, show
from upfix.cli.app import build
from upfix.errors import InputError
from upfix.model import Advisory, Fix, Relation, RelationType, Role
from upfix.store.database import open_store
from upfix.store.fixes import put_fix

# Each commit is one character, repeated: its branch, and the changes that it really makes.
PATCHES = {
    "a": ("main", "x"),
    "1": ("1.x", "x"),
    "2": ("2.x", "x"),
    "b": ("main", "y"),
    "e": ("main", "xy"),  # the merge of a and b
    "3": ("3.x", "xy"),  # their squash
    "c": ("main", "z"),
    "4": ("1.x", "z"),
    "d": ("main", "w"),
    "f": ("main", "w"),  # the merge of d
}
COMMAND = get_command(build())
commits = st.sampled_from(list(PATCHES))


def related(kind, subject, objects):
    return Relation(RelationType(kind), subject * 40, tuple(name * 40 for name in objects))


def example():
    def patch(name):
        role = Role.REQUIRED if name in "abcd" else Role.ALTERNATIVE
        made = patch_of(name, "a.c", b"", name.encode(), branches=PATCHES[name][:1], role=role)[0]
        return replace(made, parents=("0" * 40, "9" * 40)) if name in "ef" else made

    mirrors = [related("mirror", *pair) for pair in ("a1", "a2", "a3", "b3", "c4")]
    others = [related("merge", "e", "ab"), related("merge", "f", "d")]
    others += [related("fixing_of_fixing", "a", "c"), related("collaboration", "c", "d")]
    return Fix(Advisory(CVE), tuple(map(patch, PATCHES)), (*mirrors, *others))


def start_afresh():
    with open_store() as store:
        store.sql.executescript("DELETE FROM corrections; DELETE FROM uncorrected")
        put_fix(store, example())


def correct(option, names):
    """`upfix correct`, in this process. A refusal must change nothing."""
    before = show(CVE)
    try:
        COMMAND(["correct", CVE, *option, *(name * 8 for name in names), "--format", "json"], standalone_mode=False)
    except InputError:
        assert show(CVE) == before
    return show(CVE).fix


def names_in_plan(fix, branch=""):
    return "".join(patch.commit[0] for patch in plan_for(fix, branch))


def same_or_inside(fix, commit):
    """By the fix's own relations: the commit, its mirrors, and all that they merge or squash."""
    links = [(r.type, r.subject, other) for r in fix.relations if r.type in ("mirror", "merge") for other in r.objects]
    mirrored = [other for kind, _, other in links if kind == "mirror"]
    arrows = {(subject, other) for kind, subject, other in links if kind == "merge" or mirrored.count(other) == 1}
    arrows |= {(other, subject) for kind, subject, other in links if kind == "mirror"}
    reached = {commit}
    for _ in PATCHES:
        reached |= {end for start, end in arrows if start in reached}
    return reached


roles = st.tuples(st.sampled_from(list(Role)).map(lambda role: ["--role", role]), commits)
swaps = st.tuples(st.sampled_from([["--role", "required"], ["--role", "alternative"]]), commits)
originals = st.tuples(st.just(["--relation", "mirror"]), st.sampled_from(["1a", "a1", "12", "21", "2a", "4c", "c4"]))
kinds = st.sampled_from(list(RelationType)).map(lambda kind: ["--relation", kind])
relations = st.tuples(kinds, st.lists(commits, min_size=1, max_size=3, unique=True))
removals = st.tuples(st.sampled_from([["--drop"], ["--undo"]]), commits)
one_store = settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40, phases=[Phase.generate]
)


@one_store
@given(st.lists(swaps | originals, min_size=3, max_size=6))
def test_choosing_among_equal_patches_keeps_each_change_once_and_in_order(steps):
    start_afresh()
    for step in steps:
        fix = correct(*step)
        for branch in ("", *branches_of(fix)):
            made = "".join(PATCHES[name][1] for name in names_in_plan(fix, branch))
            assert sorted(made) == sorted("xyzw")
            assert made.replace("y", "") == "xzw"


@one_store
@given(st.lists(roles | swaps | relations | removals, min_size=3, max_size=7))
def test_no_corrections_plan_a_change_twice_and_all_can_be_undone(steps):
    start_afresh()
    for step in steps:
        fix = correct(*step)
        for branch in ("", *branches_of(fix)):
            held = [same_or_inside(fix, patch.commit) for patch in plan_for(fix, branch)]
            assert not any(one & other for one, other in combinations(held, 2)), branch
    assert corrections.reset(CVE) == example()


def test_a_merge_that_is_set_back_returns_its_place_to_its_members():
    start_afresh()
    assert names_in_plan(correct(["--role", "required"], "e")) == "ecd"
    assert names_in_plan(correct(["--role", "alternative"], "e")) == "abcd"


def test_another_original_keeps_the_other_branches_mirrors():
    start_afresh()
    fix = correct(["--relation", "mirror"], "1a")
    plans = {branch: names_in_plan(fix, branch) for branch in ("", "main", "2.x", "3.x")}
    assert plans == {"": "1bcd", "main": "abcd", "2.x": "2bcd", "3.x": "3cd"}


def test_a_mirror_that_takes_its_originals_place_is_no_separate_work():
    start_afresh()
    fix = correct(["--role", "required"], "4")
    assert {relation.objects[0][0] for relation in fix.relations if relation.type == "separation"} == {"a", "b"}


def test_no_part_stands_in_for_a_required_squash():
    start_afresh()
    assert plan(correct(["--role", "required"], "3"))[0] == ["3" * 40]


def test_a_dropped_original_leaves_its_mirrors_related():
    start_afresh()
    correct(["--role", "required"], "1")
    assert names_in_plan(correct(["--drop"], "a"), "2.x") == "2bcd"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--relation", "collaboration", "dddd", "aaaa"], "in a circle"),
        (["--relation", "better_solution", "4444", "1111"], "in a circle"),
        (["--undo", "aaaa"], "no such correction"),
    ],
)
def test_a_contradiction_is_refused(arguments, cause):
    start_afresh()
    fix = correct(["--role", "optional"], "b")
    assert cause in upfix("correct", CVE, *arguments, status=2).stderr
    assert show(CVE).fix == fix


def test_the_only_patch_of_a_change_cannot_become_an_alternative(tmp_path):
    repo = Upstream(tmp_path)
    repo.collect(commit := repo.fix())
    with pytest.raises(InputError, match="no other patch makes the change"):
        corrections.set_role(CVE, [commit], Role.ALTERNATIVE)


def test_a_drop_is_undone_with_no_clone_and_keeps_what_was_collected_since(tmp_path):
    repo = Upstream(tmp_path)
    first, second = repo.fix(), repo.fix_elsewhere()
    repo.collect(first, second)
    corrections.drop_patches(CVE, [first])
    corrections.set_role(CVE, [second], Role.OPTIONAL)
    repo.switch("1.x")
    backport = repo.do("cherry-pick", "-x", first)
    assert plan(repo.collect(first, second, details="New words.", modified="2026-02-01T00:00:00Z")) == []
    shutil.rmtree(repo.path)
    shown = upfix_json("correct", CVE, "--undo", first[:8], status=0)
    assert (shown["plan"], shown["corrections"], shown["description"]) == ([first], 1, "New words.")
    fix = corrections.reset(CVE)
    assert (plan(fix), fix.gaps) == ([[first, backport], [second]], ())
