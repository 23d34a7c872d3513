"""Mirrors: one change, made on several branches."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from upfix.git.graph import Commit
from upfix.relate.diffs import Diff, likeness, share_within, total
from upfix.relate.index import Index
from upfix.relate.wording import BACKPORTS, agreement, cues, names, plain_subject, pull_numbers, said

_ALIKE = 0.8
"""The likeness at which code alone makes a mirror."""
_ALIKE_IF_LISTED = 0.4
"""The same, for two commits that are both known to fix one vulnerability and that share no branch."""
_ALIKE_IF_SAID = 0.25
"""The same, where subject or authorship says so too."""
_LIKE_SUBJECT = 0.5
"""Half of the words: a backport drops from its subject what its branch does not have."""
_SHORT_SUBJECT = 10
_HOUR = 3600


class Match(NamedTuple):
    strength: float
    evidence: str


def compare(index: Index, one: str, other: str, *, listed: bool) -> Match | None:
    """Why two commits are the same change, if they are. Ancestry is for the caller to rule out."""
    a, b = index.commit(one), index.commit(other)
    diff_a, diff_b = index.diff(one), index.diff(other)
    subject = plain_subject(a.subject)
    reworded = listed and agreement(a.subject, b.subject) >= 0.8
    same_subject = reworded or (subject == plain_subject(b.subject) and len(subject) > _SHORT_SUBJECT)
    same_files = bool(diff_a.file_names & diff_b.file_names)
    picked = _picked(a, b) or _picked(b, a)
    by_one_hand = a.author == b.author and abs(a.authored - b.authored) < _HOUR
    like_subject = agreement(a.subject, b.subject) >= _LIKE_SUBJECT
    is_candidate = picked or same_subject or like_subject or same_files or listed or by_one_hand
    if bool(diff_a.files) != bool(diff_b.files) or not is_candidate:
        return None
    alike = likeness(diff_a.delta, diff_b.delta)
    code = _share(alike)
    apart = not index.graph.share_a_branch(one, other)
    if picked:
        return Match(3 + alike, f"a message names the commit that it was picked from; {code}")
    if same_subject and (a.author, a.authored) == (b.author, b.authored) and (same_files or alike or not diff_a.files):
        return Match(2 + alike, f"same subject, author and author date; {code}")
    if apart and (_backports(a, b) or _backports(b, a)) and (same_subject or alike >= _ALIKE_IF_SAID):
        return Match(2 + alike, f"a message calls it a backport; {code}")
    if same_subject and apart and (listed or alike >= _ALIKE_IF_SAID):
        return Match(1 + alike, f"same subject; {code}")
    if apart and (listed or by_one_hand) and alike >= (_ALIKE_IF_LISTED if same_files else _ALIKE):
        return Match(alike, f"on different branches, {code}")
    if same_files and alike >= _ALIKE and _same_place(index, one, other):
        return Match(alike, f"made in parallel, {code}")
    if apart and like_subject and alike >= _ALIKE_IF_LISTED and (function := _shared_function(diff_a, diff_b)):
        return Match(alike, f"adapted to another branch: a like subject, and both change {function}; {code}")
    return None


def evidence_of(index: Index, one: str, other: str, *, listed: bool) -> str:
    """Why two commits of one set of mirrors are in it."""
    if match := compare(index, one, other, listed=listed):
        return match.evidence
    return f"other mirrors link the two; {_share(likeness(index.diff(one).delta, index.diff(other).delta))}"


def find_groups(index: Index, commits: Sequence[str], listed: set[str]) -> list[tuple[str, ...]]:
    """Sets of mirrors. The best matches join first, and no set holds both a commit and an ancestor of it."""
    matches = [
        (match, one, other)
        for one, other in combinations(commits, 2)
        if not index.in_line(one, other) and (match := compare(index, one, other, listed={one, other} <= listed))
    ]
    groups: dict[str, tuple[str, ...]] = {commit: (commit,) for commit in commits}
    for _, one, other in sorted(matches, key=lambda row: -row[0].strength):
        left, right = groups[one], groups[other]
        if left != right and not any(index.in_line(a, b) for a in left for b in right):
            groups |= dict.fromkeys(left + right, left + right)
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


def _share(alike: float) -> str:
    return f"{alike:.0%} of the changed code is the same"


def _shared_function(one: Diff, other: Diff) -> str:
    """A function that both change, if the smaller change is mostly to such functions. Their files may differ."""
    shared = one.function_names & other.function_names
    fewest = min(len(one.function_names), len(other.function_names))
    return min(shared).decode(errors="replace") if 2 * len(shared) > fewest else ""


def _picked(copy: Commit, source: Commit) -> bool:
    own = cues(copy.message).copied
    return names(own, source.id) or not set(own).isdisjoint(cues(source.message).copied)


def _backports(copy: Commit, source: Commit) -> bool:
    """Does it speak of a backport, and name the commit or its pull request?"""
    says = cues(copy.message)
    refers = names(says.commits, source.id) or not says.tickets.isdisjoint(pull_numbers(source.subject))
    return refers and not names(says.blamed, source.id) and bool(said(BACKPORTS, says.prose))


def _same_place(index: Index, one: str, other: str) -> bool:
    """A small change, such as one more check, may be made word for word in two unrelated places."""
    a, b = ({text for file in index.diff(commit).files.values() for text in file.before} for commit in (one, other))
    return 2 * len(a & b) >= min(len(a), len(b))
