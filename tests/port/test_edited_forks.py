"""One function of a fork, edited just where upstream fixes it."""

import pytest
from forks import sides, source, upstream_of
from library import Upstream

COPY = "memcpy(out, pkt->data, len);"
GUARD = "if (len > room) return -1;"
PREPARE = "pkt_prepare(pkt, out);"
FOR = "for (int i = 0; i < room; i++) {"
PART = "len = pkt_part(pkt, i);"


@pytest.mark.parametrize(
    ("suffix", "theirs", "own"),
    [
        (
            "c",
            f"if (pkt->flags & 4[+ && len < room+]) {COPY}",
            f"if ([+(+]pkt->raw ? 1 : pkt->flags & 4[+) && len < room+]) {COPY}",
        ),
        (
            "py",
            "ok = pkt.is_file(out)[+ and size < room+]",
            "ok = [+(+]True if room else pkt.is_file(out)[+) and size < room+]",
        ),
        (
            "rb",
            "pkt.copy(out) if pkt.file?(out)[+ && size < room+]",
            "pkt.copy(out) if [+(+]pkt.raw? || pkt.file?(out)[+) && size < room+]",
        ),
        ("c", "if (len[+ + 1+] > room) return -1;", "if (!out || len[+ + 1+] > room) return -1;"),
        ("c", "if (len [->-][+>=+] room) return -1;", "if (out && len [->-][+>=+] room) return -1;"),
        ("c", f"{PREPARE}\n[+free(out);\n+]pkt_note(pkt);", f"{PREPARE}\nshow(out);\n[+free(out);\n+]pkt_note(pkt);"),
        (
            "c",
            "strncpy(out, pkt->name, [-len-][+room+]);",
            "#ifdef _WIN32\nstrncpy(out, pkt->name, [-len-][+room+]);\n"
            "#else\nstrncpy(out, pkt->name, [-len-][+room+]);\n#endif",
        ),
        (
            "php",
            "if ($size) {\n[+    check($out);\n+]    $pkt->remove($out);\n}",
            "if ($size):\n[+    check($out);\n+]    $pkt->remove($out);\nendif;",
        ),
        (
            "php",
            "if ($size) {\n    $pkt->touch();\n} else {\n[+    check($out);\n+]    $pkt->remove($out);\n}",
            "if ($size):\n    $pkt->touch();\nelse:\n[+    check($out);\n+]    $pkt->remove($out);\nendif;",
        ),
        (
            "c",
            f"{FOR}\n    {PART}\n[+    if (len > room) continue;\n+]    {COPY}\n}}",
            f"lock(&m);\n{FOR}\n    {PART}\n[+    if (len > room) continue;\n+]    {COPY}\n}}\nunlock(&m);",
        ),
    ],
)
def test_is_ported(tmp_path, suffix, theirs, own):
    before, after = (source(suffix, side) for side in sides(own))
    assert upstream_of(tmp_path, suffix, theirs).ported(before) == after


GUARDED = f"{PREPARE}\n[+{GUARD}\n+]{COPY}"
IN_LOOP = f"{FOR}\n{PART}\n[+if (len > room) %s;\n+]{COPY}\n}}"


@pytest.mark.parametrize(
    ("suffix", "theirs", "own", "reason"),
    [
        (
            "c",
            f"if (pkt->data == NULL[+ || len > room+]) return -1;\n{COPY}",
            f"if (pkt->data != NULL) {COPY}",
            "the other way round",
        ),
        ("rb", "pkt.copy(out) if pkt.ok(out)[+ && safe+]", "pkt.copy(out) unless pkt.bad(out)", "the other way round"),
        ("php", "echo [+escape(+]$pkt->title . $out[+)+];", "echo $pkt->title . $out . $size;", "only a part"),
        ("c", GUARDED, f"if (shared) lock(&m);\n{PREPARE}\n{COPY}\nif (shared) unlock(&m);", "skips `unlock(&m);`"),
        ("c", GUARDED, f"if (!(tmp = malloc(9))) return 2;\n{PREPARE}\n{COPY}\nfree(tmp);", "skips `free(tmp);`"),
        ("c", GUARDED, f"log = fopen(name);\n{PREPARE}\n{COPY}\nrc = fclose(log);", "skips `rc = fclose(log);`"),
        ("c", IN_LOOP % "continue", f"{FOR}\nlock(&m);\n{PART}\n{COPY}\nunlock(&m);\n}}", "skips `unlock(&m);`"),
        (
            "c",
            f"{PREPARE}\n[+if (len > room) goto done;\n+]{COPY}\ndone:",
            f"lock(&m);\n{PREPARE}\n{COPY}\nunlock(&m);\ndone:",
            "skips `unlock(&m);`",
        ),
        ("c", IN_LOOP % "continue", f"int i = 0;\nwhile (i < room) {{\n{PART}\n{COPY}\ni++;\n}}", "skips `i++;`"),
        ("c", IN_LOOP % "break", f"{FOR}\nswitch (kind) {{\ncase 1:\n{PART}\n{COPY}\n}}\n}}", "leave another block"),
        (
            "cc",
            GUARDED,
            f"pool.run([&]() {{\n{PREPARE}\n{COPY}\n}});",
            "can be reached without it",
        ),
        (
            "c",
            f"{PREPARE}\n[+free(out);\n+]pkt_note(pkt);",
            f"{PREPARE}\npkt_note(pkt);\nlast = out[0];",
            "comes before `last = out[0];`",
        ),
        (
            "c",
            f"switch (room) {{\ncase 1:\n{PREPARE}\nbreak;\n[+case 2:\nreturn -1;\n+]default:\n{COPY}\n}}",
            f"switch (room) {{\ncase 2:\nswap(3, 4);\nbreak;\ncase 1:\n{PREPARE}\nbreak;\ndefault:\n{COPY}\n}}",
            "has there already",
        ),
        (
            "py",
            "pkt.parse(source=out, limit=room[+, resolve=False+])",
            "pkt.parse(resolve=True, source=out, limit=room)",
            "has there already",
        ),
        (
            "js",
            "let text = pkt.render(size);\n[+text = escape(text);\n+]out.write(text);",
            "const text = pkt.render(size);\nout.write(text);",
            "is a constant",
        ),
        (
            "rs",
            "let mut n = pkt.count(len);\n[+n = n.min(room);\n+]pkt.copy(n);",
            "let n = pkt.count(len);\npkt.copy(n);",
            "is a constant",
        ),
        (
            "js",
            "run(async () => {\npkt.prepare(out);\n[+await verify(out);\n+]out.write(size);\n});",
            "run(() => {\npkt.prepare(out);\nout.write(size);\n});",
            "needs an async function",
        ),
        ("c", "[-int-][+size_t+] n = pkt_count(pkt);", "int n = pkt_count(pkt), rc = -1;", "also change the type"),
    ],
)
def test_is_refused(tmp_path, suffix, theirs, own, reason):
    port = upstream_of(tmp_path, suffix, theirs).port(source(suffix, own))
    assert not port.edits
    assert reason in port.refusals[0].reason


CHECKED = "[+if size > room:\n    raise TooLong(size)\n+]pkt.copy(out, size)"
BOUNDED = f"if (out && pkt->ready[+ && len < room+]) {COPY}"


@pytest.mark.parametrize(
    ("suffix", "theirs", "own", "status", "note"),
    [
        ("c", f"{PREPARE}\n[+free(out);\n+]", f"{PREPARE}\nshow(out);\n", "missing", "as it was before"),
        ("c", f"{PREPARE}\n[+free(out);\n+]", f"{PREPARE}\nxmlFree(out);\n", "fixed", "is here"),
        ("c", f"[+if (!is_safe(pkt)) return -1;\n+]{COPY}", f"if (!was_met(pkt)) return -1;\n{COPY}", "missing", ""),
        ("c", BOUNDED, f"if (raw || out && pkt->ready && len < room) {COPY}", "unknown", "with `raw || out &&"),
        ("c", BOUNDED, f"if ((raw || out) && pkt->ready && len < room) {COPY}", "fixed", "is here"),
        (
            "c",
            BOUNDED,
            f"#if A\nif (out && pkt->open)\n#else\nif (out && pkt->ready && len < room)\n#endif\n{COPY}",
            "unknown",
            "`if (out && pkt->open)` is still as before",
        ),
        ("c", GUARDED, f"{COPY}\n{PREPARE}\n{GUARD}\n{COPY}", "unknown", "does not cover"),
        ("c", GUARDED, f"{PREPARE}\nif (raw) swap();\nelse {GUARD}\n{COPY}", "unknown", "reached without it"),
        (
            "c",
            f"switch (kind) {{\ncase 1:\n{PREPARE}\nbreak;\ncase 2:\n[+{GUARD}\n+]{COPY}\n}}",
            f"switch (kind) {{\ncase 1:\n{PREPARE}\n{GUARD}\nbreak;\ncase 2:\n{COPY}\n}}",
            "missing",
            "as it was before the fix",
        ),
        (
            "c",
            f"[+if (len > room) {{\nwarn(pkt, len);\nreturn -1;\n}}\n+]{COPY}",
            f"if (len > room) {{\nwarn(pkt, len);\nif (strict) return -1;\n}}\n{COPY}",
            "unknown",
            "does not stop",
        ),
        ("c", f"{PREPARE}\n[+pkt->data = 0;\n+]", f"{PREPARE}\nreturn 0;\npkt->data = 0;", "unknown", "never reached"),
        (
            "c",
            f"[+if (len > room) len = room;\n+]{COPY}",
            f"if (len > room) len = room;\nlen = pkt->size + 2;\n{COPY}",
            "unknown",
            "then changes what it set",
        ),
        (
            "py",
            CHECKED,
            "try:\n    if size > room:\n        raise TooLong(size)\nexcept TooLong:\n    pass\npkt.copy(out, size)",
            "unknown",
            "reached without it",
        ),
        (
            "rb",
            "[+out = clean(out)\n+]pkt.copy(out)",
            "out = clean(out) if raw\npkt.copy(out)",
            "unknown",
            "with `clean ( out ) if raw`",
        ),
        (
            "c",
            f"{PREPARE}\nstrncpy(out, name, [-len-][+room+]);",
            f"if (raw) strncpy(out, name, len);\n{PREPARE}\nstrncpy(out, name, room);",
            "unknown",
            "is still as before",
        ),
    ],
)
def test_is_judged(tmp_path, suffix, theirs, own, status, note):
    (finding,) = upstream_of(tmp_path, suffix, theirs).scan(source(suffix, own)).findings
    assert finding.status == status
    assert note in finding.evidence[0].note


@pytest.mark.parametrize("their_docstring", ["", '    """Loads one."""\n'])
def test_the_trees_docstring_stays_first(tmp_path, their_docstring):
    def function(start):
        return source("py", "pkt.copy(out, size)").replace("room):\n", "room):\n" + start)

    check, own = "    check(pkt, room)\n", '    """Loads our packet."""\n'
    upstream = Upstream(tmp_path, function(their_docstring), function(their_docstring + check), path="load.py")
    assert upstream.ported(function(own)) == function(own + check)


def test_a_rust_attribute_stays_with_its_function(tmp_path):
    first, last = source("rs", "pkt.copy(len);"), "\nfn ready(pkt: &Pkt) -> bool {\n    pkt.open && pkt.idle()\n}\n"
    new, own = "\n#[cfg(test)]\nfn queue(pkt: &Pkt) {\n    pkt.queue();\n}\n", "\n#[cfg(unix)]"
    upstream = Upstream(tmp_path, first + last, first + new + last, path="load.rs")
    assert upstream.ported(first + own + last) == first + new + own + last


def test_a_rust_block_after_a_where_clause_is_no_list(tmp_path):
    def block(*functions):
        return "impl<T> Conn<T>\nwhere\n    T: Read,\n{\n" + "\n".join(functions) + "}\n"

    load, ready = source("rs", "pkt.copy(len);"), "fn ready(&self) -> bool {\n    self.open && self.idle()\n}\n"
    new, own = "fn queue(&self) {\n    self.io.queue();\n}\n", "pub " + ready
    upstream = Upstream(tmp_path, block(load, ready), block(load, new, ready), path="load.rs")
    assert upstream.ported(block(load, own)) == block(load, new, own)


def test_a_new_functions_own_variables_keep_their_names(tmp_path):
    old, own = source("c", COPY), source("c", COPY).replace("len", "size")
    new = "\nint half(struct pkt *pkt)\n{\n    int len = pkt_size(pkt);\n    return len / 2;\n}\n"
    assert Upstream(tmp_path, old, old + new, path="load.c").ported(own) == own + new
