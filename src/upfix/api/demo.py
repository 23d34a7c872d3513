"""The example that `upfix demo` works on. Its library, advisories and ids are invented."""

import json
import re
from importlib.resources import files
from pathlib import Path

import pygit2
from pygit2.enums import FileMode

from upfix.errors import InputError

URL = "https://git.example.org/tinytlv"
OVERREAD, OVERFLOW, NULL_WRITE = "CVE-2099-0001", "CVE-2099-0002", "CVE-2099-0003"

_ADVISORIES = {
    OVERREAD: ("A long length byte makes tlv_read point past its buffer.", "CWE-125", "AC:L/PR:N/UI:N/S:U/C:H/I:N/A:N"),
    OVERFLOW: ("tlv_text overflows its caller's buffer.", "CWE-787", "AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"),
    NULL_WRITE: ("tlv_copy crashes when memory runs out.", "CWE-476", "AC:H/PR:N/UI:N/S:U/C:N/I:N/A:H"),
}
_START = 1_700_000_000


def build_example(folder: Path) -> None:
    """Fill an empty or new folder with the upstream `tinytlv`, its `advisories`, and `app`, which vendors it."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder")
    release = files("upfix.example").joinpath("tlv.c").read_text("utf-8")
    listed = _build_upstream(folder / "tinytlv", release)
    contents = {f"advisories/{name}.json": _advisory(name, commit) for name, commit in listed.items()}
    contents["app/vendor/records.c"] = _drifted(release)
    contents["app/main.c"] = '#include "vendor/records.c"\n\nint main(void)\n{\n\treturn tlv_count(NULL, 0);\n}\n'
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, "utf-8")


def _build_upstream(path: Path, release: str) -> dict[str, str]:
    """Returns the one commit that each advisory lists."""
    repository = pygit2.init_repository(path, bare=True, initial_head="main")
    made: list[pygit2.Oid] = []

    def commit(branch: str, message: str, source: str) -> str:
        tree = repository.TreeBuilder()
        tree.insert("tlv.c", repository.create_blob(source.encode()), FileMode.BLOB)
        author = pygit2.Signature("Test", "test@example.org", _START + len(made) * 86_400, 0)
        parents = [repository.branches[branch].target] if made else []
        made.append(repository.create_commit(f"refs/heads/{branch}", author, author, message, tree.write(), parents))
        return str(made[-1])

    first = commit("main", "Release 1.0\n", release)
    for name in ("refs/tags/v1.0", "refs/heads/stable-1.0"):
        repository.references.create(name, first)
    source = re.sub(r"\bsize\b(?!, or)", "available", release)
    commit("main", "Name the size argument for what it holds\n", source)

    listed = {}
    message = "Check a record's length against the buffer\n"
    listed[OVERREAD] = commit("main", message, source := _with_length_check(source, "available"))
    message += f"\n(cherry picked from commit {listed[OVERREAD]})\n"
    commit("stable-1.0", message, _with_length_check(release, "size"))

    source = _before(source, "    memcpy(text,", "    if (record->length > room)\n        return -1;\n")
    listed[OVERFLOW] = commit("main", "Refuse text that does not fit\n", source)
    listed[NULL_WRITE] = commit("main", "Check malloc's result\n", source := _with_null_check(source))
    message = f'Leave room for the terminator\n\nFixes: {listed[OVERFLOW][:12]} ("Refuse text that does not fit")\n'
    repository.references.create("refs/tags/v1.1", commit("main", message, source.replace("> room", ">= room")))
    return listed


def _drifted(release: str) -> str:
    """Release 1.0 with one fix made by hand, a renamed argument, a second text type, and tabs."""
    source = _with_null_check(release).replace("room", "capacity")
    return source.replace("type != 't'", "type != 't' && record->type != 'n'").replace("    ", "\t")


def _with_length_check(source: str, size: str) -> str:
    return _before(source, "    out->value =", f"    if (out->length > {size} - 2)\n        return -1;\n")


def _with_null_check(source: str) -> str:
    return _before(source, "    memcpy(copy,", "    if (copy == NULL)\n        return NULL;\n")


def _before(source: str, anchor: str, lines: str) -> str:
    return source.replace(anchor, lines + anchor)


def _advisory(name: str, commit: str) -> str:
    details, cwe, vector = _ADVISORIES[name]
    fixed_range = {"type": "GIT", "repo": URL, "events": [{"introduced": "0"}, {"fixed": commit}]}
    record = {
        "id": name,
        "modified": "2024-01-01T00:00:00Z",
        "details": details,
        "severity": [{"type": "CVSS_V3", "score": f"CVSS:3.1/AV:N/{vector}"}],
        "affected": [{"ranges": [fixed_range]}],
        "references": [{"type": "FIX", "url": f"{URL}/commit/{commit}"}],
        "database_specific": {"cwe_ids": [cwe]},
    }
    return json.dumps(record, indent=2) + "\n"
