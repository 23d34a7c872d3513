"""Mirrors: one change, made on several branches."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from upfix.relate.diffs import likeness, share_within, total
from upfix.relate.index import Index
from upfix.relate.wording import cues, names, plain_subject

_ALIKE = 0.8
"""The likeness at which code alone makes a mirror."""
_ALIKE_IF_LISTED = 0.4
"""The same, for two commits that are both known to fix one vulnerability and that share no branch."""
_ALIKE_IF_SAID = 0.25
"""The same, where subject or authorship says so too."""


class Match(NamedTuple):
    strength: float
    evidence: str


class Group(NamedTuple):
    commits: tuple[str, ...]
    evidence: str


def compare(index: Index, one: str, other: str, *, listed: bool) -> Match | None:
    """Why two commits are the same change, if they are. Ancestry is for the caller to rule out."""
    a, b = index.commit(one), index.commit(other)
    diff_a, diff_b = index.diff(one), index.diff(other)
    if bool(diff_a.files) != bool(diff_b.files):
        return None
    copied_a, copied_b = cues(a.message).copied, cues(b.message).copied
    trailer = names(copied_a, other) or names(copied_b, one) or bool(set(copied_a) & set(copied_b))
    subject = plain_subject(a.subject)
    same_subject = subject == plain_subject(b.subject) and len(subject) > 10
    same_origin = (a.author, a.authored) == (b.author, b.authored)
    same_files = bool(diff_a.file_names & diff_b.file_names)
    if not (trailer or same_subject or same_origin or same_files):
        return None
    alike = likeness(diff_a.delta, diff_b.delta)
    code = f"{alike:.0%} of the changed code is the same"
    apart = not index.graph.share_a_branch(one, other)
    if trailer:
        return Match(3 + alike, f"a message names the commit that it was picked from; {code}")
    if same_subject and same_origin and (same_files or alike >= _ALIKE_IF_SAID or not diff_a.files):
        return Match(2 + alike, f"same subject, author and author date; {code}")
    if (
        same_subject
        and (alike >= (_ALIKE_IF_SAID if apart else _ALIKE) or (listed and apart))
        and (same_files or listed)
    ):
        return Match(1 + alike, f"same subject; {code}")
    if (
        same_files
        and apart
        and alike >= (_ALIKE_IF_LISTED if listed else _ALIKE)
        and (listed or _same_place(index, one, other))
    ):
        return Match(alike, f"on different branches, {code}")
    if same_files and alike >= _ALIKE and _same_place(index, one, other):
        return Match(alike, f"made in parallel, {code}")
    return None


def find_groups(index: Index, commits: Sequence[str], listed: set[str]) -> list[Group]:
    """Sets of mirrors. The best matches join first, and no set holds both a commit and an ancestor of it."""
    matches = [
        (match, one, other)
        for one, other in combinations(commits, 2)
        if not index.in_line(one, other) and (match := compare(index, one, other, listed={one, other} <= listed))
    ]
    groups = {commit: Group((commit,), "") for commit in commits}
    for match, one, other in sorted(matches, key=lambda row: -row[0].strength):
        left, right = groups[one], groups[other]
        if left is not right and not any(index.in_line(a, b) for a in left.commits for b in right.commits):
            joined = Group(left.commits + right.commits, match.evidence)
            groups |= dict.fromkeys(joined.commits, joined)
    return list(dict.fromkeys(groups.values()))


def squashed_parts(index: Index, whole: str, commits: Sequence[str]) -> tuple[str, ...]:
    """The commits, two or more and all on one line of history, whose changes `whole` makes at once."""
    diff = index.diff(whole)
    others = [c for c in commits if c != whole and index.diff(c).file_names & diff.file_names]
    others = [c for c in others if not index.in_line(c, whole)]
    if len(others) < 2:
        return ()

    def fit(parts: list[str]) -> float:
        return likeness(total(index.diff(part).delta for part in parts), diff.delta)

    parts = [max(others, key=lambda commit: fit([commit]))]
    while more := [c for c in others if c not in parts and all(index.in_line(c, part) for part in parts)]:
        best = max(more, key=lambda commit: fit([*parts, commit]))
        if fit([*parts, best]) <= fit(parts):
            break
        parts.append(best)
    summed = total(index.diff(part).delta for part in parts)
    return tuple(parts) if len(parts) > 1 and share_within(summed, diff.delta) >= _ALIKE and fit(parts) >= 0.5 else ()


def _same_place(index: Index, one: str, other: str) -> bool:
    """A small change, such as one more check, may be made word for word in two unrelated places."""
    a, b = ({text for file in index.diff(commit).files.values() for text in file.before} for commit in (one, other))
    return 2 * len(a & b) >= min(len(a), len(b))
