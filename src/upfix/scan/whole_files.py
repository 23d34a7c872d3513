"""Verdicts on a change that has no statements to go by."""

from upfix.results import Status
from upfix.scan.rules import LACKING, REWRITTEN, THERE, Verdict, Weight

NO_FILE = Verdict(Status.ABSENT, "the file that the fix changes is not here")


def by_bytes(before: bytes | None, after: bytes | None, own: bytes | None, is_later_version: bool) -> Verdict:
    if own is None:
        return NO_FILE
    if own == after:
        return Verdict(Status.FIXED, "the file is upstream's from after the fix")
    if own == before:
        return Verdict(Status.MISSING, "the file is upstream's from before the fix")
    if is_later_version:
        return REWRITTEN
    return Verdict(Status.UNKNOWN, "the file differs from upstream's, which is not text or is not in the store")


def by_comments(before: bytes | None, after: bytes | None, own: bytes | None, is_later_version: bool) -> Verdict:
    verdict = by_bytes(before, after, own, is_later_version)
    if verdict.status is Status.UNKNOWN:
        old, new, found = (set((text or b"").splitlines()) for text in (before, after, own))
        votes = {line in found for line in new - old} | {line not in found for line in old - new}
        unknown = Verdict(Status.UNKNOWN, "the patch changes only comments or spacing")
        verdict = THERE if votes == {True} else LACKING if votes == {False} else unknown
    return verdict._replace(weight=Weight.NONE)
