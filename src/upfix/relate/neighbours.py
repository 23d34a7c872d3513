"""The commits worth comparing with a patch: those that history ties to it by name, ticket, author, file or time."""

from collections.abc import Iterable

from upfix.git.graph import Commit
from upfix.relate.index import Index
from upfix.relate.wording import agreement, cues, names

_DAYS_BEFORE, _DAYS_AFTER, _DAYS_FOR_REGRESSIONS = 30, 90, 365
_MOST_NEIGHBOURS = 30
"""The commits to the same files that are compared with each patch, nearest in time first."""
_MOST_NAMESAKES = 25
"""A subject or a ticket that more commits share than this identifies nothing."""
_MOST_REFERENCES = 5
_LARGEST_NEIGHBOUR = 60
"""In files, beyond twice the patch's own. A larger commit is a sweep."""


def around(index: Index, own: Commit) -> list[str]:
    """Commits to the same files, commits by the same name, and those that this one names."""
    later = index.around(own.committed, 0, _DAYS_FOR_REGRESSIONS)
    says = cues(own.message)
    found = [
        *_touching(index, own, index.around(own.committed, _DAYS_BEFORE, _DAYS_AFTER)),
        *_touching(index, own, filter(index.says_it_mends, later)),
        *_if_few(index.authored_with(own)),
        *_if_few(_same_sitting(index, own)),
        *(
            c
            for form in ("{}", 'Revert "{}"', 'Reapply "{}"')
            for c in _if_few(index.with_subject(form.format(own.subject)))
        ),
        *(c for named in says.commits[:_MOST_REFERENCES] for c in index.starting_with(named)),
        *(c for ticket in sorted(says.tickets)[:_MOST_REFERENCES] for c in citing(index, ticket)),
    ]
    return [name for name in dict.fromkeys(c.id for c in found if len(c.parents) == 1) if name != own.id]


def naming(index: Index, commits: Iterable[str]) -> list[str]:
    """The commits whose message holds the id of one of these, or follows up its pull request."""
    found = []
    for name in commits:
        found += [c for c in index.mentioning(name) if names(cues(c.message).commits, name)]
        for number in cues(index.commit(name).message).numbers:
            found += [c for c in index.mentioning(number) if number in cues(c.message).causes]
    return list(dict.fromkeys(commit.id for commit in found if len(commit.parents) == 1))


def citing(index: Index, ticket: str) -> list[Commit]:
    return _if_few([commit for commit in index.mentioning(ticket) if ticket in cues(commit.message).tickets])


def companions(index: Index, own: Commit) -> list[str]:
    """The tests and notes that its author committed just before or after it, under a like subject."""
    beside = [commit.id for commit in _same_sitting(index, own) if own.id in commit.parents or commit.id in own.parents]
    return [commit for commit in beside if not index.diff(commit).files]


def _same_sitting(index: Index, own: Commit) -> list[Commit]:
    """What its author committed within a day of it, under a like subject."""
    near = index.around(own.committed, 1, 1)
    return [commit for commit in near if commit.author == own.author and agreement(commit.subject, own.subject) >= 0.5]


def _if_few(commits: list[Commit]) -> list[Commit]:
    return commits if len(commits) <= _MOST_NAMESAKES else []


def _touching(index: Index, own: Commit, commits: Iterable[Commit]) -> list[Commit]:
    wanted = index.diff(own.id).file_names
    touching = [
        index.commit(name)
        for name, files in index.files(commit.id for commit in commits).items()
        if len(files) <= 2 * len(wanted) + _LARGEST_NEIGHBOUR and not wanted.isdisjoint(index.file_names(name))
    ]
    # What follows a fix matters more than what precedes it.
    touching.sort(key=lambda commit: max(commit.committed - own.committed, 3 * (own.committed - commit.committed)))
    return touching[:_MOST_NEIGHBOURS]
