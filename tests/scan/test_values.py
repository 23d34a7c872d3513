"""A fix's terms must be in the tree as they are upstream, and its value must be the one that is used."""

import pytest
from forks import sides, source, upstream_of

BOUND = "[+if (len > MOST) return TOO_LONG;\n+]memcpy(out, pkt->data, len);"
LOOP = "for (int i = 0; i [-<=-][+<+] len; i++) out[i] = 0;"
NULL_TEST = "struct pkt *up = find(pkt);\n[+if (up == NULL) return -1;\n+]room = up->room;"
SIZED = '[-sprintf(out, -][+snprintf(out, sizeof(out), +]"%s", pkt->name);'
WRAPPED = "[+if (pkt->data != NULL) +]release(pkt->data);"
ESCAPED = "text = [+escape(+]out[+)+]\npkt.write(text)"
PATH = "[+if not out.startswith(room):\n    raise BadPath(out)\n+]data = open(out).read()"
FLAG = '[+pkt.set("entities", false);\n+]pkt.parse(out);'
MASK = "[+room |= NO_ENTITIES;\n+]parse(out, room);"


def finding_for(folder, suffix, change, old, new):
    assert old in change
    _, own = sides(change.replace(old, new))
    (finding,) = upstream_of(folder, suffix, change).scan(source(suffix, own)).findings
    return finding


@pytest.mark.parametrize(
    ("suffix", "change", "old", "new", "reason"),
    [
        ("c", BOUND, "(len >", "((int)len >", "with `(int) len` where upstream has `len`"),
        ("c", BOUND, "(len >", "(abs(len) >", "with `abs ( len )` where upstream has `len`"),
        ("c", BOUND, "MOST)", "MOST * 2)", "with `MOST * 2` where upstream has `MOST`"),
        ("c", BOUND, "TOO_LONG", "0", "with `0` where upstream has `TOO_LONG`"),
        ("c", BOUND, "data, len)", "data, len += 2)", "then changes what it tested"),
        ("c", BOUND, "[+if", "if (room) memcpy(pkt->spare, out, len);\n[+if", "does not cover `memcpy(pkt->spare"),
        ("c", BOUND.replace("+]", "+]again:\n"), "[+if", "if (room) goto again;\n[+if", "can be reached without it"),
        ("c", LOOP, "len;", "len + 1;", "with `len + 1` where upstream has `len`"),
        ("c", SIZED, "sizeof(out)", "sizeof(pkt)", "with `pkt` where upstream has `out`"),
        ("c", WRAPPED, "!= NULL", "!= NULL || room", "with `pkt -> data != NULL || room`"),
        ("c", MASK, "+]", "+]room &= ~NO_ENTITIES;\n", "then changes what it set"),
        ("py", ESCAPED, "[+escape", "room or [+escape", "with `room or escape ( out )`"),
        ("py", PATH, "[+if", "if size:\n    return gzip.open(out)\n[+if", "does not cover `return gzip.open(out)`"),
        ("js", FLAG, "+]", '+]pkt.set("entities", true);\n', "then changes what it set"),
    ],
)
def test_a_flawed_backport_is_unknown(tmp_path, suffix, change, old, new, reason):
    finding = finding_for(tmp_path, suffix, change, old, new)
    assert finding.status == "unknown"
    assert reason in finding.reason


@pytest.mark.parametrize(
    ("suffix", "change", "old", "new"),
    [
        ("c", BOUND, "len > MOST", "(MOST) < len"),
        ("c", BOUND, "len > MOST", "len < 0 || len > MOST"),
        ("c", BOUND, "[+if", "log_size(len);\n[+if"),
        ("c", NULL_TEST, "== NULL", "== (struct pkt *) NULL"),
        ("c", NULL_TEST, "up == NULL", "!up"),
        ("c", WRAPPED, "!= NULL", "!= NULL && room"),
        ("c", LOOP, "i = 0", "i = room"),
        ("js", FLAG, "+]", '+]pkt.set("comments", true);\n'),
    ],
)
def test_a_sound_backport_is_fixed(tmp_path, suffix, change, old, new):
    assert finding_for(tmp_path, suffix, change, old, new).status == "fixed"
