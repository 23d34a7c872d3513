"""A small C library with a history that a test extends, and its fix as upfix collects it."""

import json

from support import Repo

from upfix.api.collect import collect
from upfix.api.show import show

CVE = "CVE-2099-10001"
URL = "https://example.org/acme/packet"

PARSE = """\
#include <string.h>

int read_name(struct packet *packet, char *name, size_t size) {
    size_t length = packet->data[packet->offset];
    packet->offset += 1;
    memcpy(name, packet->data + packet->offset, length);
    packet->offset += length;
    return 0;
}

int read_flags(struct packet *packet) {
    int flags = packet->data[1] & FLAG_MASK;
    packet->flags = flags;
    log_flags(packet, flags);
    return flags;
}

int read_body(struct packet *packet, char *body) {
    size_t total = packet->end - packet->start;
    copy_out(body, packet->start, total);
    return total;
}
"""
COPY = "    memcpy(name,"
CHECK = "    if (length > size)\n        return fail(packet, NAME_TOO_LONG);\n"


class Upstream(Repo):
    def __init__(self, path):
        super().__init__(path / "upstream")
        self.commit("Start", {"parse.c": PARSE, "send.c": "void send_all(char *text) {\n    system(text);\n}\n"})
        self.git("tag", "v1.0.0")
        self.git("branch", "1.x")

    def edit(self, message, old, new, path="parse.c"):
        text = (self.path / path).read_text()
        assert old in text
        return self.commit(message, {path: text.replace(old, new, 1)})

    def fix(self, message="Check the length of a name"):
        return self.edit(message, COPY, CHECK + COPY)

    def mend(self, message):
        return self.edit(message, "length > size", "length >= size")

    def tidy(self, message):
        return self.edit(message, "length > size", "length > (size_t)size")

    def fix_elsewhere(self, message="Stop running text as a command"):
        return self.edit(message, "system(text)", "write_out(text, strlen(text))", "send.c")

    def do(self, *args):
        """Run git, and give the commit that is then checked out."""
        self.git(*args)
        return self.git("rev-parse", "HEAD")

    def switch(self, branch):
        self.git("checkout", "-q", *([] if self.git("branch", "--list", branch) else ["-b"]), branch)

    def merge(self, branch, message):
        self.switch("main")
        return self.do("merge", "--no-ff", "-m", message, branch)

    def abandon(self, branch, number):
        """Leave a branch's commits under a pull ref alone, as a forge does."""
        self.switch("main")
        self.git("update-ref", f"refs/pull/{number}/head", branch)
        self.git("branch", "-D", branch)

    def collect(self, *commits, listed_only=False, **fields):
        self.switch("main")
        references = [{"type": "FIX", "url": f"{URL}/commit/{commit}"} for commit in commits]
        record = {"id": CVE, "modified": "2026-01-01T00:00:00Z", "details": "A long name overflows a buffer."}
        file = self.path.parent / "advisory.json"
        file.write_text(json.dumps(record | {"references": references} | fields))
        assert not collect([file], upstreams=[f"{URL}={self.path}"], listed_only=listed_only, jobs=1).problems
        return show(fields.get("id", CVE)).fix


def roles(fix):
    return {patch.commit: patch.role for patch in fix.patches}


def relations(fix):
    return {(relation.type, relation.subject, *relation.objects) for relation in fix.relations}


def plan(fix):
    """Each step's patch and then its mirrors."""
    return [[p.commit for p in (step.patch, *step.mirrors)] for name in fix.upstreams for step in fix.steps(name)]
