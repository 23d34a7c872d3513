"""Which licences a project's files at the top of its repository hold."""

import re
from functools import lru_cache

from upfix.errors import GitError
from upfix.git.repository import Repository

UNKNOWN = "NOASSERTION"
"""SPDX's word, here for a licence file whose text is none of those below."""

_FILE_NAME = re.compile(rb"(?i)((un)?licen[cs]e|copying|copyright)([-_.][\w.-]*)?|(mit|bsd)[-_]licen[cs]e(\.\w+)?")
_BSD = r"redistribution and use in source and binary forms with or without modification are permitted"
_NO_ENDORSEMENT = r".{0,1200}?to endorse or promote"
# Each is a phrase of the licence's own text that a mere mention of it lacks.
_PHRASES = {
    "AGPL-3.0": r"gnu affero general public license version 3 19 november 2007",
    "Apache-2.0": r"apache license version 2 0 january 2004|licensed under the apache license version 2 0",
    "BSD-2-Clause": rf"{_BSD}(?!{_NO_ENDORSEMENT}).{{0,200}}?must retain.{{0,300}}?must reproduce",
    "BSD-3-Clause": rf"{_BSD}(?!.{{0,900}}?all advertising materials){_NO_ENDORSEMENT}",
    "BSL-1.0": r"boost software license version 1 0",
    "CC0-1.0": r"cc0 1 0 universal",
    "EPL-1.0": r"eclipse public license v 1 0",
    "EPL-2.0": r"eclipse public license v 2 0",
    "GPL-2.0": r"gnu general public license version 2 june 1991",
    "GPL-3.0": r"gnu general public license version 3 29 june 2007",
    "ISC": r"distribute this software for any purpose with or without fee is hereby granted(?!.{0,900}?the name of a)",
    "LGPL-2.0": r"gnu library general public license version 2 june 1991",
    "LGPL-2.1": r"gnu lesser general public license version 2 1 february 1999",
    "LGPL-3.0": r"gnu lesser general public license version 3 29 june 2007",
    "MIT": r"permission is hereby granted free of charge to any person obtaining a copy of this software",
    "MPL-2.0": r"mozilla public license version 2 0",
    "Unlicense": r"this is free and unencumbered software released into the public domain",
    "Zlib": r"altered source versions must be plainly marked as such",
}


def licenses_at(repository: Repository, commit: str) -> list[str]:
    """Their SPDX ids. Empty where the commit has no such file, or the clone cannot give it."""
    try:
        entries = [entry for entry in repository.commit(commit).tree if entry.type_str == "blob"]
        blobs = [str(entry.id) for entry in entries if _FILE_NAME.fullmatch(entry.raw_name or b"")]
        texts = [repository.read_blob(blob, "a licence file") for blob in blobs]
    except GitError:
        return []
    return sorted({name for text in texts for name in licenses_in(text)}) or ([UNKNOWN] if texts else [])


@lru_cache(maxsize=64)
def licenses_in(text: bytes) -> tuple[str, ...]:
    words = " ".join(re.findall(r"[a-z0-9]+", text.decode(errors="replace").lower()))
    return tuple(name for name, phrase in _PHRASES.items() if re.search(phrase, words))
