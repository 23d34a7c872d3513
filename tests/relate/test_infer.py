import pytest
from upstreams import CHECK, COPY, Upstream, plan, relations, roles


@pytest.fixture
def repo(tmp_path):
    return Upstream(tmp_path)


def test_a_merge_gives_way_to_its_members(repo):
    repo.switch("topic")
    first, second = repo.fix(), repo.fix_elsewhere()
    merge = repo.merge("topic", "Merge pull request #7 from someone/topic")
    fix = repo.collect(merge, second, first, listed_only=True)
    assert plan(fix) == [[first], [second]]
    assert {(r.subject, frozenset(r.objects)) for r in fix.relations if r.type == "merge"} == {
        (merge, frozenset([first, second]))
    }


@pytest.mark.parametrize("listed_only", [True, False])
def test_a_merge_stands_where_its_listed_members_are_not_all_of_it(repo, listed_only):
    repo.switch("topic")
    first, _ = repo.fix(), repo.fix_elsewhere()
    merge = repo.merge("topic", "Merge pull request #7 from someone/topic")
    assert plan(repo.collect(first, merge, listed_only=listed_only)) == [[merge]]


def test_a_merge_of_a_release_branch_does_not_bring_its_other_work_into_the_plan(repo):
    repo.switch("1.x")
    first, _ = repo.fix(), repo.fix_elsewhere("Add a feature")
    merge = repo.merge("1.x", "Merge branch '1.x'")
    assert plan(repo.collect(first, merge)) == [[first]]


def test_a_squashed_pull_request_is_a_merge(repo):
    repo.switch("topic")
    first, second = repo.fix(), repo.mend("Address review")
    repo.abandon("topic", 7)
    repo.git("merge", "--squash", second)
    squash = repo.commit("Harden names (#7)", {})
    for fix in (repo.collect(first, second, squash, listed_only=True), repo.collect(first, second)):
        assert roles(fix) == {first: "unmerged", second: "unmerged", squash: "required"}
        assert relations(fix) == {("merge", squash, first, second)}


def test_an_adapted_backport_is_a_mirror(repo):
    main = repo.fix()
    repo.switch("1.x")
    stable = repo.edit("Reject long names", COPY, CHECK.replace("fail(packet, ", "error(") + COPY)
    fix = repo.collect(stable, main, listed_only=True)
    assert plan(fix) == [[main, stable]]
    assert [patch.branches for patch in fix.patches] == [("main",), ("1.x",)]


def test_a_rewritten_backport_is_known_by_its_subject(repo):
    main = repo.fix("Reject overlong packet names (CVE-2099-10001) (#7)")
    repo.switch("1.x")
    stable = repo.edit("Reject overlong packet names {CVE-2099-10001}", "->offset];", "->offset] % size;")
    assert plan(repo.collect(stable, main, listed_only=True)) == [[main, stable]]


def test_a_squashed_backport_mirrors_each_of_its_parts(repo):
    first, second = repo.fix(), repo.fix_elsewhere()
    repo.switch("1.x")
    repo.git("cherry-pick", "-n", first, second)
    squash = repo.commit("Security fixes", {})
    assert plan(repo.collect(first, second, squash, listed_only=True)) == [[first, squash], [second, squash]]
    assert plan(repo.collect(first, second)) == [[first, squash], [second, squash]]


def test_one_check_in_two_places_is_no_mirror(repo):
    guard = "    if (!packet)\n        return -1;\n"
    first = repo.edit("Check for null", "    int flags", guard + "    int flags")
    second = repo.edit("Check for null", "    size_t total", guard + "    size_t total")
    fix = repo.collect(first, second, listed_only=True)
    assert plan(fix) == [[first], [second]]
    assert relations(fix) == {("separation", None, first), ("separation", None, second)}


@pytest.mark.parametrize(
    ("message", "kind", "role"),
    [
        ("Leave room for the terminator", "fixing_of_fixing", "required"),
        ("Simplify the check, for readability", "better_solution", "optional"),
        ("Simplify the check, which was wrong", "fixing_of_fixing", "required"),
        ("A better check", "better_solution", "required"),
    ],
)
def test_a_rewrite_is_told_apart_by_its_message(repo, message, kind, role):
    first = repo.fix()
    repo.edit("Move the lines down", "#include <string.h>\n", "#include <string.h>\n#include <stdio.h>\n")
    second = repo.tidy(message) if role == "optional" else repo.mend(message)
    fix = repo.collect(second, first, listed_only=True)
    assert relations(fix) == {(kind, first, second)}
    assert list(roles(fix).items()) == [(first, "required"), (second, role)]
    assert "rewrites 1 of its lines in parse.c" in fix.relations[0].evidence


def test_a_speed_up_is_needed_where_the_flaw_is_slowness(repo):
    first, second = repo.fix(), repo.tidy("Make the check faster")

    def deciding(fix):
        assert plan(fix) == [[first], [second]]
        return [patch.commit for patch in fix.patches if not patch.incidental]

    assert deciding(repo.collect(first, second, details="A denial of service.")) == [first, second]
    assert deciding(repo.collect(first, second)) == [first]


def test_a_patch_that_uses_anothers_helper_collaborates(repo):
    helper = repo.commit("Add a helper", {"limits.c": "int fits_in(size_t length) {\n    return length < 64;\n}\n"})
    user = repo.edit("Limit names", COPY, "    if (!fits_in(length))\n        return -1;\n" + COPY)
    fix = repo.collect(user, helper, listed_only=True)
    assert relations(fix) == {("collaboration", helper, user)}
    assert plan(fix) == [[helper], [user]]


def evidence(fix):
    return {(relation.subject, *relation.objects): relation.evidence for relation in fix.relations}


def test_each_mirror_has_the_evidence_of_its_own_pair(repo):
    repo.git("branch", "2.x")
    main = repo.fix()
    repo.switch("2.x")
    picked = repo.do("cherry-pick", "-x", main)
    repo.switch("1.x")
    adapted = repo.edit("Check the length of a name", COPY, CHECK.replace("fail(packet, NAME_TOO_LONG)", "-1") + COPY)
    fix = repo.collect(main)
    assert [set(step) for step in plan(fix)] == [{main, picked, adapted}]
    assert evidence(fix) == {
        (main, picked): "a message names the commit that it was picked from; 100% of the changed code is the same",
        (main, adapted): "same subject; 58% of the changed code is the same",
    }


@pytest.mark.parametrize("is_backport", [True, False])
def test_a_reworded_backport_to_another_file_is_known_by_its_function(repo, is_backport):
    repo.switch("1.x")
    repo.git("mv", "parse.c", "packet.c")
    repo.commit("Move the parser", {})
    repo.switch("main")
    main = repo.fix("Check the length of names and labels")
    repo.switch("1.x")
    repo.time -= 80_000  # within a day, as when several branches are released together
    place = COPY if is_backport else "    copy_out("
    check = CHECK.replace("fail(packet, NAME_TOO_LONG)", "-1")
    stable = repo.edit("Check the length of names", place, check + place, "packet.c")
    assert plan(repo.collect(main)) == [[main, stable] if is_backport else [main]]


LOG = "    log_flags(packet, flags);\n"


def test_a_patch_that_passes_anothers_new_parameter_collaborates(repo):
    first = repo.edit("Let callers ask for quoting", "char *text", "char *text, int quoted", "send.c")
    second = repo.edit("Send labels safely", LOG, LOG + "    send_all(packet->label, 1);\n")
    fix = repo.collect(first, second, listed_only=True)
    assert relations(fix) == {("collaboration", first, second)}
    assert evidence(fix) == {(first, second): "the later patch uses send_all, which it changes"}


def test_to_call_a_function_whose_body_changed_is_no_dependence(repo):
    first, second = repo.fix_elsewhere(), repo.edit("Send labels", LOG, LOG + "    send_all(packet->label);\n")
    fix = repo.collect(first, second, listed_only=True)
    assert relations(fix) == {("separation", None, first), ("separation", None, second)}


@pytest.mark.parametrize(
    ("code", "is_use"),
    [
        ("    return max_depth(text)\n", True),
        ("    max_depth = len(text)\n    return max_depth\n", False),
        ("    return parse(text, max_depth=3)\n", False),
    ],
)
def test_a_namesake_is_no_use(repo, code, is_use):
    repo.commit("Add a reader", {"read.py": "from limits import *\n\n\ndef read(text):\n    return text\n"})
    first = repo.commit("Measure nesting", {"limits.py": "def max_depth(text):\n    return text.count('(')\n"})
    second = repo.edit("Limit nesting", "    return text\n", code, "read.py")
    separate = {("separation", None, first), ("separation", None, second)}
    expected = {("collaboration", first, second)} if is_use else separate
    assert relations(repo.collect(first, second, listed_only=True)) == expected


def test_a_patch_depends_on_each_one_whose_definitions_it_uses(repo):
    macro = repo.commit("Add a limit", {"limits.h": "#define LONGEST_NAME 64\n"})
    helper = repo.commit("Add a helper", {"errors.c": "int refuse(int code) {\n    return -code;\n}\n"})
    user = repo.edit("Limit names", COPY, "    if (length > LONGEST_NAME)\n        return refuse(1);\n" + COPY)
    fix = repo.collect(user, macro, helper, listed_only=True)
    assert relations(fix) == {("collaboration", macro, user), ("collaboration", helper, user)}


def test_checks_that_only_stand_side_by_side_are_separate(repo):
    first = repo.fix()
    second = repo.edit("Fix a crash on a null name", COPY, "    if (!name)\n        return -1;\n" + COPY)
    fix = repo.collect(first, second, listed_only=True)
    assert relations(fix) == {("separation", None, first), ("separation", None, second)}


def test_a_patch_that_reads_anothers_variable_collaborates(repo):
    first = repo.edit("Measure the rest", "    size_t length", "    size_t rest = left(packet);\n    size_t length")
    second = repo.edit("Stop at the end", "    return 0;", "    if (rest < 2)\n        return -1;\n    return 0;")
    assert relations(repo.collect(first, second, listed_only=True)) == {("collaboration", first, second)}


def test_a_new_condition_on_a_patchs_statement_corrects_it(repo):
    first = repo.fix()
    second = repo.edit("Allow long aliases", "        return fail(", "        if (!aliased)\n            return fail(")
    assert relations(repo.collect(first, second, listed_only=True)) == {("fixing_of_fixing", first, second)}


def test_another_row_of_one_table_is_no_correction(repo):
    rows = "".join(f"    '{action}' => ['admin', 'editor'],\n" for action in ("save", "list", "drop"))
    repo.commit("Add rights", {"rights.php": f"<?php\nreturn [\n{rows}];\n"})
    first = repo.edit("Restrict saving", "'save' => ['admin', 'editor']", "'save' => ['admin']", "rights.php")
    second = repo.edit("Restrict listing", "'list' => ['admin', 'editor']", "'list' => ['admin']", "rights.php")
    assert relations(repo.collect(first, second, listed_only=True)) == {("collaboration", first, second)}


def test_a_word_in_both_subjects_makes_no_better_solution(repo):
    first = repo.fix("Cleaner: check names")
    second = repo.edit("Cleaner: mask flags", "& FLAG_MASK", "& KNOWN_FLAGS")
    fix = repo.collect(first, second, listed_only=True)
    assert relations(fix) == {("separation", None, first), ("separation", None, second)}


def test_notes_and_comments_are_in_no_plan(repo):
    first = repo.fix()
    notes = repo.commit("Note the fix", {"CHANGELOG.md": "Names are checked.\n"})
    comment = repo.edit("Explain", "int read_body", "/* The caller owns body. */\nint read_body")
    assert roles(repo.collect(first, notes, comment)) == {first: "required", notes: "ancillary", comment: "ancillary"}
