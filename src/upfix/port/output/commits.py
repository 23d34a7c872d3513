"""A ported patch as a commit: upstream's author and message, and where it came from."""

import re

from upfix.git.checkout import NewCommit
from upfix.results import PortedPatch, Rung

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_TRAILER = re.compile(r"^[A-Za-z0-9][A-Za-z0-9-]*:[ \t]+\S.*(?:\n[ \t]+\S.*)*", re.MULTILINE)
_ADDED_BY_GIT = re.compile(r"^(Signed-off-by: |\(cherry picked from commit )", re.MULTILINE)
_INFERRED = "inferred to be the fix; no source ties this commit to the advisory"


def as_commit(ported: PortedPatch) -> NewCommit:
    patch = ported.patch
    if not patch.commit:
        return NewCommit(patch.message, "", patch.authored, ported.edits)
    text, trailers = split_trailers(patch.message)
    paragraphs = (
        text or f"Apply {patch.commit[:12]}",
        provenance_of(ported),
        "\n".join([*trailers, *cve_trailer(ported)]),
    )
    message = "\n\n".join(filter(None, paragraphs)) + "\n"
    return NewCommit(message, _CONTROL.sub("", " ".join(patch.author.split())), patch.authored, ported.edits)


def split_trailers(message: str) -> tuple[str, list[str]]:
    """A message's text, and its trailers. git finds those only in the last paragraph, so nothing may follow them."""
    message = _CONTROL.sub("", message).strip()
    text, _, last = message.rpartition("\n\n")
    others = "\n".join(filter(None, _TRAILER.sub("", last).split("\n")))
    if not text or (others and not _ADDED_BY_GIT.search(last)):
        return message, []
    return "\n\n".join(filter(None, [text.rstrip(), others])), _TRAILER.findall(last)


def provenance_of(ported: PortedPatch) -> str:
    notes = (f"[upfix: {' '.join(note.split())}]" for note in _notes(ported))
    how = "the release is" if ported.rung is Rung.UPGRADE else "cherry picked from"
    return _CONTROL.sub("", "\n".join([f"({how} commit {ported.patch.commit})", *notes]))


def cve_trailer(ported: PortedPatch) -> list[str]:
    cves = [name for name in ported.ids if re.fullmatch(r"CVE-\d+-\d+", name)]
    return [f"CVE: {' '.join(cves)}"] if cves and not ported.prerequisite_of else []


def _notes(ported: PortedPatch) -> list[str]:
    by_model = ["adapted by a language model"] if ported.rung is Rung.MODEL else []
    inferred = [_INFERRED] if ported.patch.certainty == "inferred" else []
    return [*inferred, *by_model, *ported.notes]
