"""CVEs that a changelog names without their commits."""

import pytest
from collect_support import Upstream, required, source, stored

from upfix.api.collect import collect

A, B = "CVE-2020-91001", "CVE-2020-91002"
ENTRY = "Reject a negative index when reading the parse table"


@pytest.fixture
def upstream(tmp_path):
    upstream = Upstream(tmp_path / "tiny")
    upstream.git("tag", "v1.0")
    return upstream


def release(upstream, version, *entries):
    news = upstream.path / "NEWS"
    old = news.read_text() if news.exists() else ""
    upstream.commit(f"Release {version}", {"NEWS": f"# {version}\n" + "".join(f"- {e}\n" for e in entries) + old})
    upstream.git("tag", f"v{version}")


def placed(upstream):
    collect(upstreams=[upstream.argument], listed_only=True, jobs=1)
    return required(A)


@pytest.mark.parametrize(
    ("subjects", "is_found"),
    [
        (["Fix #12: catch SGI buffer overruns", "Catch FLI buffer overrun"], True),
        (["Catch FLI buffer overrun", "Tidy"], False),
        (["Catch buffer overrun", "Tidy"], False),
        (["Catch SGI buffer overrun", "Catch SGI buffer overrun"], False),
    ],
)
def test_an_entry_that_repeats_one_subject_of_its_release(upstream, subjects, is_found):
    first, _ = map(upstream.mend, ("parse", "copy"), subjects)
    release(upstream, "1.1", f"Catch SGI buffer overrun. {A} [someone]")
    assert placed(upstream) == [first] * is_found


def test_a_pull_requests_title_gives_all_of_its_commits(upstream):
    commits = upstream.pull(3, lambda: [upstream.mend("parse"), upstream.mend("copy")], title=ENTRY)
    release(upstream, "1.1", f"{ENTRY} ({A})")
    assert placed(upstream) == commits


def test_two_cves_in_the_same_words_get_no_commit(upstream):
    upstream.mend("parse", ENTRY)
    release(upstream, "1.1", f"{ENTRY} ({A})", f"{ENTRY} ({B})")
    assert placed(upstream) == required(B) == []


def test_a_fix_that_is_announced_in_the_words_of_an_earlier_one_is_not_that_one(upstream):
    earlier = upstream.mend("parse", ENTRY)
    upstream.git("checkout", "-qb", "stable", "v1.0")
    upstream.git("cherry-pick", "-x", earlier)
    upstream.git("tag", "v1.0.1")
    upstream.git("checkout", "-q", "main")
    upstream.time += 60 * 86_400
    upstream.mend("parse", "Check it again")
    release(upstream, "1.1", f"{ENTRY} ({A})")
    assert placed(upstream) == []


def test_an_entry_that_got_its_cve_later_is_placed_with_the_work_that_wrote_it(upstream):
    def work():
        start = upstream.mend("parse", "Reject it")
        upstream.commit("Unrelated", {"lib/b.c": source("other")})
        return [start, upstream.mend("copy", "Finish", also={"NEWS": f"# 1.1\n- {ENTRY}\n"})]

    commits = upstream.pull(3, work)
    upstream.git("tag", "v1.1")
    upstream.mend("grow", "Sundry", also={"NEWS": f"# 1.1\n- {ENTRY} ({A})\n"})
    assert placed(upstream) == commits


def test_a_note_from_after_the_release_gives_no_commit(upstream):
    release(upstream, "1.1", "Overflow")
    upstream.mend("grow", "Another overflow", also={"NEWS": f"# 1.1\n- Overflow ({A})\n"})
    assert placed(upstream) == []


def test_a_note_that_was_swept_into_other_work_gives_no_commit(upstream):
    upstream.mend("grow", "Fixed a copy and paste error", also={"NEWS": f"- Fixed an overflow ({A})\n"})
    assert placed(upstream) == []


def test_a_note_among_many_gives_no_commit(upstream):
    upstream.mend("grow", "Another overflow", also={"NEWS": f"- Overflow ({A})\n" + "- Some other change\n" * 20})
    assert placed(upstream) == []


def test_a_merge_of_the_main_line_into_a_topic_is_not_the_notes_pull_request(upstream):
    upstream.git("checkout", "-qb", "old")
    upstream.commit("Begin", {"README": "Words\n"})
    upstream.git("checkout", "-q", "main")
    upstream.mend("grow", "Unrelated")
    upstream.commit("Note it", {"NEWS": f"- Overflow ({A})\n"})
    upstream.git("checkout", "-q", "old")
    upstream.git("merge", "-m", "Merge branch 'main' into old", "main")
    upstream.git("checkout", "-q", "main")
    assert placed(upstream) == []


def test_a_release_from_years_before_the_cve_is_not_said_to_have_its_fix(upstream):
    upstream.commit("Note it", {"NEWS": "Tiny 1.0\n- Overflow (CVE-2030-1001)\n"})
    upstream.git("tag", "v1.1")
    collect(upstreams=[upstream.argument], listed_only=True, jobs=1)
    assert stored("CVE-2030-1001").gaps[0].releases == ("v1.1",)


def test_an_entry_may_open_with_a_ghsa_id(upstream):
    ghsa = "GHSA-2222-3333-4444"
    fix = upstream.mend("parse", "Reject a negative index", {"NEWS": f"# 1.1\n- {ghsa}: {ENTRY}\n"})
    upstream.git("tag", "v1.1")
    collect(upstreams=[upstream.argument], listed_only=True, jobs=1)
    assert required(ghsa) == [fix]
