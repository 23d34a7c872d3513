"""Ported patches as a quilt series. Each file is a mail for `git am`, with the headers of DEP-3 and of Yocto."""

import re
from collections.abc import Sequence
from datetime import datetime
from email.utils import format_datetime
from pathlib import Path

from upfix.advisories.links import commit_page
from upfix.code.diff import unified_diff
from upfix.errors import InputError
from upfix.port.output.commits import as_commit, cve_trailer, provenance_of, split_trailers
from upfix.port.output.unapplied import require_fit
from upfix.results import FileEdit, PortedPatch, Rung
from upfix.worktree.files import read

# What git am, patch or a reader of headers would obey. patch also looks behind indentation, "X" and "- ".
_OBEYED = re.compile(
    r"[\sX]*(- )*(---|\+\+\+|\*\*\*|@@|diff -|\[PATCH|>?From |(Index|Prereq|From|Subject|Date|Author"
    r"|Description|Origin|Forwarded|Applied-Upstream|CVE|Upstream-Status):)",
    re.IGNORECASE,
)

_LONGEST_ID, _LONGEST_ROOT = 30, 60
"""Characters of each in a patch's file name, which file systems limit."""


def series_edits(folder: Path, patches: Sequence[PortedPatch]) -> list[FileEdit]:
    """The files to add to `folder`, and its `series` with them at the end. Patches that it already lists stay."""
    old_series = read(folder, "series")
    lines = (old_series or b"").decode(errors="replace").splitlines()
    listed = [line.split()[0] for line in lines if line.strip() and not line.lstrip().startswith("#")]
    numbers = [int(match[1]) for file in folder.iterdir() if (match := re.match(r"(\d{4})-", file.name))]
    number = max([len(listed), *numbers])
    added = []
    for ported in patches:
        stem, content = _stem(ported), _mail(ported)
        if earlier := next((name for name in listed if name.partition("-")[2] == stem), None):
            if read(folder, earlier) != content:
                raise InputError(f"{folder / earlier} is another port of the same commit: apply or remove it first")
        else:
            number += 1
            added.append(FileEdit(f"{number:04}-{stem}", None, content))
    if not added:
        return []
    edits = [edit for ported in patches for edit in ported.edits]
    require_fit((folder / name for name in listed), (file.after or b"" for file in added), edits)
    head = old_series or b""
    if head and not head.endswith(b"\n"):
        head += b"\n"
    names = "".join(f"{edit.path}\n" for edit in added).encode()
    return [*added, FileEdit("series", old_series, head + names)]


def _stem(ported: PortedPatch) -> str:
    commit = ported.patch.commit
    what = f"{ported.root[-_LONGEST_ROOT:]} {commit[:10]}" if commit else f"upfix-{ported.rung}"
    words = re.findall(r"\w+", f"{''.join(ported.ids[:1])[:_LONGEST_ID]} {what}", re.ASCII)
    return "-".join(words) + ".patch"


def _mail(ported: PortedPatch) -> bytes:
    commit, patch = as_commit(ported), ported.patch
    message, fields = _message(ported) if patch.commit else (commit.message.rstrip("\n"), [])
    subject, *body = message.split("\n")
    lines = [
        f"From {patch.commit or '0' * 40} Mon Sep 17 00:00:00 2001",
        f"From: {commit.author or 'upfix <upfix@invalid>'}",
        *([f"Date: {format_datetime(datetime.fromisoformat(commit.authored))}"] if commit.authored else []),
        f"Subject: [PATCH] {subject}",
        "Content-Type: text/plain; charset=UTF-8",
        "",
        "\n".join(body).lstrip("\n"),
        "",  # DEP-3 reads further fields only from a paragraph of their own
        *filter(None, [*fields, *_provenance(ported)]),
        "---",
        "",
    ]
    return "\n".join(lines).encode() + unified_diff(ported.edits)


def _message(ported: PortedPatch) -> tuple[str, list[str]]:
    """The text, and the trailers that can stand among the patch's own fields."""
    text, trailers = split_trailers(ported.patch.message)
    obeyed = [found for found in trailers if "CVE: " in found or any(map(_OBEYED.match, found.split("\n")))]
    subject, *body = "\n\n".join([text or f"Apply {ported.patch.commit[:12]}", *obeyed]).split("\n")
    lines = [subject, *(f"| {line}" if _OBEYED.match(_untagged(line)) else line for line in body)]
    message = _untagged("\n".join([*lines, "", provenance_of(ported)]))
    return message, [*(found for found in trailers if found not in obeyed), *cve_trailer(ported)]


def _untagged(text: str) -> str:
    """Yocto counts a CVE as patched wherever in the file it finds this tag, even in the middle of a line."""
    return text.replace("CVE: CVE-", "CVE - CVE-")


def _provenance(ported: PortedPatch) -> list[str]:
    if not ported.patch.commit:
        return ["Origin: vendor", "Forwarded: no", "Upstream-Status: Pending [upfix's own repair]"]
    patch = ported.patch
    source = commit_page(patch.upstream, patch.commit) or f"commit:{patch.commit}"
    as_upstream = ported.rung in (Rung.MIRROR, Rung.LINES) and not ported.notes
    release = "".join(filter(str.isprintable, patch.release))
    return [
        f"Origin: {'upstream' if as_upstream else 'backport'}, {source}",
        f"Applied-Upstream: {release}, {source}" * bool(release),
        f"Upstream-Status: Backport [{source}]",
    ]
