"""Faults that users of similar tools report, where they span several parts. The others are beside their kin."""

import json

from datasets_support import Project, unlike_any_other
from support import upfix


def test_a_commits_functions_and_its_backport_are_never_on_two_sides(tmp_path):
    project = Project(tmp_path)
    repo = project.repo
    versions = {f"f{number}.c": unlike_any_other(number) for number in range(10)}
    repo.commit("Start", {path: before for path, (before, _) in versions.items()})
    repo.git("branch", "stable")
    both = repo.commit("Check two bounds", {path: versions.pop(path)[1] for path in ("f0.c", "f1.c")})
    project.advise("CVE-2099-0001", both, published="2001-01-01")
    for year, (path, (_, after)) in enumerate(versions.items(), 2010):
        project.advise(f"CVE-2099-{year}", repo.commit("Check a bound", {path: after}), published=f"{year}-01-01")
    repo.git("checkout", "-q", "stable")
    repo.git("cherry-pick", both)
    project.advise("CVE-2099-0002", repo.git("rev-parse", "HEAD"), published="2040-01-01")
    project.collect()
    upfix("export", "--level", "function", "--split", "time", "-o", tmp_path / "out", status=0)
    rows = [json.loads(line) for file in tmp_path.glob("out/*.jsonl") for line in file.read_text().splitlines()]
    assert {row["split"] for row in rows} >= {"train", "test"}
    # The backport's date would put it in the test set, so it is left out.
    assert [row["split"] for row in rows if row["function"] in ("step_0", "step_1")] == ["train"] * 2
