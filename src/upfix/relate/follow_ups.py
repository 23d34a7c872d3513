"""Whether a later commit belongs to a fix. Only strong evidence puts it in the plan."""

from upfix.git.graph import DAY, subject_of
from upfix.git.releases import makes_release
from upfix.model import Role
from upfix.relate import wording
from upfix.relate.dependence import Tie, only_tidies
from upfix.relate.diffs import share_within
from upfix.relate.index import Index
from upfix.relate.wording import cues, names, plain_subject, said

_FRESH_DAYS = 14
_SOON_DAYS = 30
_IN_MEMORY_DAYS = 365
_MOST_NAMED = 4
"""A message that names more commits than this is a list, such as release notes."""


def judge(index: Index, fixed: str, later: str, found: Tie, ids: frozenset[str]) -> tuple[Role, str] | None:
    """The role of `later` and the words that show it, or None where it is at most a suggestion.

    `ids` are the advisory's id and aliases.
    """
    commit = index.commit(later)
    says = cues(commit.message)
    days = (commit.committed - index.commit(fixed).committed) / DAY
    tidies = only_tidies(commit.message)
    if found.reverts:
        return Role.REQUIRED, ""
    if found.named and (found.code or len(says.commits) <= _MOST_NAMED):
        if names(says.blamed, fixed) and not tidies:
            return Role.REQUIRED, ""
        same_file = index.diff(fixed).file_names & index.diff(later).file_names
        words = said(wording.MENDS, says.prose) or (said(wording.CONTINUES, says.prose) if same_file else "")
        if days <= _IN_MEMORY_DAYS and (
            found.code.rewritten or words or (found.code and said(wording.CORRECTS, commit.subject))
        ):
            return (Role.OPTIONAL, tidies) if tidies else (Role.REQUIRED, words)
    if (says.advisories - ids) or (not found.named and (says.causes or set(says.commits) - set(says.copied))):
        return None  # it is about another vulnerability, or another commit
    if found.ticket and days <= _SOON_DAYS and (found.code.rewritten or found.code.adjoining):
        kinds = wording.MENDS, wording.CORRECTS, wording.IMPROVES, wording.CONTINUES
        if words := tidies or next(filter(None, (said(kind, commit.subject) for kind in kinds)), ""):
            return Role.OPTIONAL if tidies else Role.REQUIRED, words
    mostly_its_lines = found.code.rewritten and 3 * found.code.rewritten >= found.code.removed
    only_adds = found.code.adjoining and not found.code.removed and days <= _SOON_DAYS
    words = said(wording.MENDS, says.prose if days <= _SOON_DAYS else commit.subject)
    if mostly_its_lines and days <= _FRESH_DAYS and commit.author == index.commit(fixed).author:
        # So soon after, and on the author's own lines, a plain "fix" can only mean this patch.
        words = words or ("" if said(wording.PROSE, commit.subject) else said(wording.FIXES, commit.subject))
    return (Role.REQUIRED, words) if words and not tidies and (mostly_its_lines or only_adds) else None


def is_tied_by_words(index: Index, fixed: str, later: str, found: Tie, ids: frozenset[str]) -> bool:
    """Does the later commit's own message point at this fix? That they share lines is only upfix's reading."""
    commit = index.commit(later)
    says = cues(commit.message)
    names_its_parent = commit.parents == (fixed,) and said(wording.PREVIOUS_COMMIT, says.prose)
    return bool(found.reverts or found.named or found.ticket or says.advisories & ids or names_its_parent)


def only_mends_build(message: str) -> str:
    """The words by which a commit says that it makes the code compile, unless it also speaks of security."""
    return "" if said(wording.SECURITY, cues(message).prose) else said(wording.MENDS_BUILD, subject_of(message))


def replaces(index: Index, reverted: str, later: str, found: Tie) -> str:
    """Why `later` is the fix that took a reverted one's place, or an empty string."""
    first, second = index.commit(reverted), index.commit(later)
    if not index.diff(reverted).file_names & index.diff(later).file_names:
        return ""
    if share_within(index.diff(reverted).delta, index.diff(later).delta) >= 0.6:
        return "makes most of its change again"
    subject = plain_subject(first.subject)
    if len(subject) > 15 and subject in second.subject.lower() and not second.subject.lower().startswith("revert"):
        return "repeats its subject"
    return "names it" if found.named else f"cites the same ticket, {found.ticket}" * bool(found.ticket)


def closeness(index: Index, fixed: str, other: str, found: Tie) -> float:
    """How likely a commit near a fix is to belong to it, for ranking suggestions."""
    one, two = index.commit(fixed), index.commit(other)
    days = min(abs(two.committed - one.committed), abs(two.authored - one.authored)) / DAY
    focus = found.code.rewritten / max(found.code.removed, 1)
    code = 1.5 * bool(found.code.rewritten) + 1.5 * focus + found.code.adjoining + 1.5 * bool(found.code.names)
    files, theirs = index.diff(fixed).file_names, index.diff(other).file_names
    speaks = bool(said(wording.MENDS, two.subject)) + bool(said(wording.SECURITY, two.subject))
    return (
        code
        + 3 * found.named
        + 2 * bool(found.ticket)
        + len(files & theirs) / max(len(files | theirs), 1)
        + 3 * wording.agreement(one.subject, two.subject)
        + speaks / 2
        - 2 * makes_release(two.subject)
        + (one.author == two.author)
        + 2 / (1 + days / 3)
    )
