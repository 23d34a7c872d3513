"""Why a part of a fix could not be collected. A run's summary counts by these."""

from enum import StrEnum

from upfix.errors import GitError, MissingContentError
from upfix.git.remote import FetchError
from upfix.model import Gap


class Cause(StrEnum):
    NO_CLONE = "its repository is not at hand"
    UNFINISHED = "its collection did not finish"
    UNREACHABLE = "its repository cannot be had"
    UNREADABLE = "the clone cannot be read"
    NO_COMMIT = "the clone lacks a commit"
    NO_CONTENT = "the clone lacks a file's content"
    NO_PULL = "a pull request cannot be traced"
    NO_CODE = "no commit that fixes the code is known"
    TOO_LARGE = "a commit is too large to be a fix"

    def gap(self, upstream: str, detail: str, releases: tuple[str, ...] = ()) -> Gap:
        """Others read `detail`, in reports and packs, so it must name no local path."""
        return Gap(upstream, f"{self}: {detail}", releases)


def gap_from(upstream: str, error: GitError) -> Gap:
    causes = {MissingContentError: Cause.NO_CONTENT, FetchError: Cause.UNREACHABLE}
    return causes.get(type(error), Cause.UNREADABLE).gap(upstream, error.reason)


def cause_of(gap: Gap) -> str:
    return gap.reason.partition(": ")[0]


def may_close(gap: Gap) -> bool:
    """Might another try close it, although upstream's branches and tags are the same?"""
    return cause_of(gap) not in (Cause.NO_CODE, Cause.TOO_LARGE)
