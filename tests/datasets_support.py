"""Small stores of fixes, collected by the real library from real repositories."""

import io
import json
import random
from pathlib import Path

from support import Repo

from upfix.api.collect import collect
from upfix.api.export import export

URL = "https://github.com/example/reader"
DESCRIPTION = "A long record overflows the buffer."
READER = """\
#include "reader.h"

/* Reads one record.
 * The caller owns the buffer.
 */
static int
read_record(struct reader *r, char *out, int length)
{
    int size = next_byte(r);
    strcpy(out, r->data + r->offset);
    r->offset += size;
    return size;
}

void close_reader(struct reader *r)
{
    release(r->data);
    r->data = 0;
}
"""
MENDED = READER.replace(
    "    strcpy(out, r->data + r->offset);",
    "    if (size > length)\n        return -1;\n    memcpy(out, r->data + r->offset, size);",
)


class Project:
    """An upstream and its advisories."""

    def __init__(self, folder, url=URL):
        self.url, self.folder = url, Path(folder)
        self.repo = Repo(self.folder / "repo")
        (self.folder / "advisories").mkdir()

    def advise(self, name, *commits, score=7.5, cwe="CWE-787", published="2021-03-04", description=DESCRIPTION):
        record = {
            "id": name,
            "published": published,
            "lastModified": published,
            "descriptions": [{"lang": "en", "value": description}],
            "metrics": {"cvssMetricV31": [{"cvssData": {"vectorString": "", "baseScore": score}}]} if score else {},
            "weaknesses": [{"description": [{"lang": "en", "value": cwe}]}] if cwe else [],
            "references": [{"url": f"{self.url}/commit/{commit}"} for commit in commits],
        }
        (self.folder / "advisories" / f"{name}.json").write_text(json.dumps(record))

    def fix(self, name, before, after, message="Check the size of a record before copying it", **advisory):
        self.repo.commit("Add the code", before)
        commit = self.repo.commit(message, after)
        self.advise(name, commit, **advisory)
        return commit

    def collect(self, home=None):
        sources, upstreams = [str(self.folder / "advisories")], [f"{self.url}={self.repo.path}"]
        assert not collect(sources, upstreams=upstreams, listed_only=True, jobs=1, home=home).problems
        return self


def reader_project(folder):
    project = Project(folder)
    project.commit = project.fix("CVE-2099-0001", {"lib/reader.c": READER}, {"lib/reader.c": MENDED})
    return project.collect()


def unlike_any_other(seed):
    """A C function, and the same with a check."""
    dice = random.Random(seed)
    body = "".join(f"    v{dice.randrange(999)} {dice.choice('+-*|&')}= w{dice.randrange(999)};\n" for _ in range(12))
    function = f"int step_{seed}(int n)\n{{\n{body}    return n;\n}}\n"
    return function, function.replace("    return n;", f"    if (n > {seed})\n        abort();\n    return n;")


def rows(*ids, **options):
    stream = io.BytesIO()
    export(stream, ids, **options)
    return [json.loads(line) for line in stream.getvalue().decode().splitlines()]
