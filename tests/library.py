"""A small library with a bug and its fix, for the tests of scanning and porting."""

from support import Repo, write_files

from upfix.api.fix import fix
from upfix.api.scan import scan

BUGGY = """\
#include <string.h>
#include "frame.h"

int frame_checksum(const struct frame *frame)
{
    int total = 0;
    for (size_t i = 0; i < frame->length; i++)
        total = (total * 31 + frame->payload[i]) % 65521;
    return total;
}

/* Copies the payload out. */
int frame_copy(const struct frame *frame, char *out, size_t room)
{
    size_t length = frame->length;
    if (out == NULL)
        return FRAME_BAD_ARGUMENT;
    frame_trace(frame, "copy");
    memcpy(out, frame->payload, length);
    out[length] = 0;
    return FRAME_OK;
}

int frame_peek(const struct frame *frame, char *out, size_t room)
{
    size_t length = frame->length < room ? frame->length : room;
    if (out == NULL)
        return FRAME_BAD_ARGUMENT;
    memcpy(out, frame->payload, length);
    return FRAME_OK;
}

void frame_reset(struct frame *frame)
{
    frame_release(frame->payload);
    frame->length = 0;
    frame->sequence_number += 1;
}
"""
GUARD = "    if (length >= room)\n        return FRAME_TOO_LONG;\n"
TRACE = '    frame_trace(frame, "copy");\n'
COPY = "    memcpy(out, frame->payload, length);\n    out[length] = 0;\n"
HEADER = """\
enum { FRAME_OK, FRAME_BAD_ARGUMENT, FRAME_TOO_LONG };
struct frame { char *payload; size_t length; unsigned sequence_number; };
void frame_trace(const struct frame *frame, const char *what);
void frame_release(char *payload);
"""


def edit(text, old, new):
    assert text.count(old) == 1, old
    return text.replace(old, new)


FIXED = edit(BUGGY, COPY, GUARD + COPY)


class Upstream(Repo):
    """Each of `versions` is a commit: the text of `path`, or files by path."""

    def __init__(self, folder, *versions, path="lib/frame.c"):
        super().__init__(folder / "upstream")
        self.tree, self.file = folder / "tree", path
        self.commits = [self.commit(f"Change {number}", self.files(version)) for number, version in enumerate(versions)]

    def files(self, version):
        if isinstance(version, dict):
            return version
        return {self.file: version} | ({"lib/frame.h": HEADER} if self.file.endswith(".c") else {})

    def scan(self, version, commit=-1):
        write_files(self.tree, self.files(version))
        return scan(self.tree, [self.commits[commit]], upstreams=[str(self.path)]).scan

    def status(self, version, commit=-1):
        (finding,) = self.scan(version, commit).findings
        return finding.status

    def port(self, version, commit=-1, **options):
        """With no compiler, which would hide a gap in the porter's own checks."""
        write_files(self.tree, self.files(version))
        options.setdefault("compilers", False)
        return fix(self.tree, [self.commits[commit]], upstreams=[str(self.path)], **options).port

    def ported(self, version, commit=-1):
        port = self.port(version, commit)
        assert not port.refusals, port.refusals[0].reason
        return {change.path: change.after for change in port.edits}[self.file].decode()
