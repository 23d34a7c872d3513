"""A ported patch as a commit: upstream's author and message, and where it came from."""

import re

from upfix.git.checkout import NewCommit
from upfix.results import PortedPatch, Rung

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_INFERRED = "inferred to be the fix; no source ties this commit to the advisory"


def as_commit(ported: PortedPatch) -> NewCommit:
    patch = ported.patch
    if not patch.commit:
        return NewCommit(patch.message, "", patch.authored, ported.edits)
    lines = [patch.message.strip() or f"Apply {patch.commit[:12]}", ""]
    how = "the release is" if ported.rung is Rung.UPGRADE else "cherry picked from"
    lines.append(f"({how} commit {patch.commit})")
    lines += [f"[upfix: {' '.join(note.split())}]" for note in _notes(ported)]
    cves = [name for name in ported.ids if re.fullmatch(r"CVE-\d+-\d+", name)]
    if cves and not ported.prerequisite_of:
        lines += ["", f"CVE: {' '.join(cves)}"]
    message = _CONTROL.sub("", "\n".join(lines)) + "\n"
    return NewCommit(message, _CONTROL.sub("", " ".join(patch.author.split())), patch.authored, ported.edits)


def _notes(ported: PortedPatch) -> list[str]:
    by_model = ["adapted by a language model"] if ported.rung is Rung.MODEL else []
    inferred = [_INFERRED] if ported.patch.certainty == "inferred" else []
    return [*inferred, *by_model, *ported.notes]
