"""Common kinds of security fix, in forks where their very text would not do the job."""

import pytest
import upstreams
from forks import sides, source, upstream_of
from library import BUGGY, Upstream, edit
from support import write_files

from upfix.api.fix import fix

NULL_TEST = "struct pkt *up = find(pkt);\npkt_note(pkt);\n[+if (!up) return -1;\n+]room = up->room;"
LOCKED = "[+lock(&pkt->m);\n+]pkt->data[len] = 0;\npkt->size++;\n[+unlock(&pkt->m);\n+]pkt_note(pkt);"
RESET = "free(pkt->data);\n[+pkt->data = NULL;\n+]pkt_note(pkt);"
JUMP = "int rc = -1;\npkt_note(pkt);\n[+if (len > room) goto out;\n+]copy(out, len);\nout:\nflush(out);\nreturn rc;"
BOUND = "char name[64];\npkt_note(pkt);\n[+if (len > 64) return -1;\n+]memcpy(name, out, len);"
SIZED = 'char name[64];\npkt_note(pkt);\n[-sprintf(name, -][+snprintf(name, sizeof(name), +]"%s", out);'
FREED = "char *name = malloc(len);\nshow(name);\n[+free(name);\n+]pkt_note(pkt);"
UNSIGNED = "[-int-][+unsigned int+] count = pkt_count(pkt);\npkt_note(pkt);\ncopy(out, count);"
ESCAPED = "const text = [+escape(+]out[+)+];\npkt.write(text);"
PREFIX = "[+if not out.startswith(room):\n    raise BadPath(out)\n+]pkt.copy(out)"
KEY = "[+if (out === '__proto__' || out === 'constructor') return;\n+]pkt[out] = room;"
TWO_FLAGS = "pkt.get(verify=[-False-][+True+])\npkt.note(size)\npkt.flush(room)\nyaml.[-load-][+safe_load+](out)"


def fork(suffix, change, old, new):
    assert old in change
    return [source(suffix, side) for side in sides(change.replace(old, new))]


@pytest.mark.parametrize(
    ("change", "old", "new", "reason"),
    [
        (NULL_TEST, "find(pkt);", "find(pkt);\nup->reads++;", "does not cover `up->reads++;`"),
        (LOCKED, "pkt->size++;", "if (!len) return 0;\npkt->size++;", "skips `unlock"),
        (JUMP, "rc = -1", "rc = 0", "with no error set"),
        (JUMP, "out:\n", "lock(&m);\nout:\nunlock(&m);\n", "before that is taken"),
        (BOUND, "name[64]", "name[32]", "its 64 is too large"),
        (SIZED, "name[64]", "*name = pkt->name", "does not fit"),
        (FREED, "malloc", "alloca", "does not fit"),
        (UNSIGNED, "pkt_note(pkt);", "if (count < 0) return -1;\npkt_note(pkt);", "needs a signed variable"),
    ],
)
def test_is_refused(tmp_path, change, old, new, reason):
    port = upstream_of(tmp_path, "c", change).port(fork("c", change, old, new)[0])
    assert not port.edits
    assert reason in port.refusals[0].reason


@pytest.mark.parametrize(
    ("suffix", "change", "old", "new"),
    [
        ("c", LOCKED, "pkt->size++;", "pkt_count(pkt);\npkt->size++;"),
        ("c", JUMP, "rc = -1", "rc = -22"),
        ("c", BOUND, "name[64]", "name[128]"),
        ("c", SIZED, "name[64]", "name[32]"),
        ("js", ESCAPED, "pkt.write(text)", "pkt.write(text, room)"),
    ],
)
def test_is_ported(tmp_path, suffix, change, old, new):
    before, after = fork(suffix, change, old, new)
    assert upstream_of(tmp_path, suffix, change).ported(before) == after


@pytest.mark.parametrize(
    ("suffix", "change", "old", "new", "note"),
    [
        ("c", RESET, "= NULL", "== NULL", "with `pkt -> data == NULL`"),
        ("c", RESET, "[+", "if (len) return 0;\n[+", "skips `pkt->data = NULL"),
        ("c", LOCKED, "pkt->size++;\n[+unlock(&pkt->m);\n+]", "unlock(&pkt->m);\npkt->size++;\n", "is outside"),
        ("c", LOCKED, "[+lock", "[+trylock", "with `trylock`"),
        ("c", "out = malloc([+(size_t)+]len * room);", "len * room", "(len * room)", "with `(size_t) ( len * room )`"),
        ("js", ESCAPED, "[+escape", "room ? out : [+escape", "with `room ? out : escape"),
        ("js", ESCAPED, "write(text)", "write(out)", "nothing uses the result"),
        ("js", "[+pkt.harden();\n+]pkt.parse(out);", "+]", "+]pkt = new Parser();\n", "then changes what it set"),
        ("js", KEY, "'constructor'", "'prototype'", 'with `"prototype"`'),
        ("py", PREFIX, "startswith", "endswith", "with `out . endswith`"),
        ("py", TWO_FLAGS, "True", "None", "like neither side"),
    ],
)
def test_is_unknown(tmp_path, suffix, change, old, new, note):
    (finding,) = upstream_of(tmp_path, suffix, change).scan(fork(suffix, change, old, new)[1]).findings
    assert finding.status == "unknown"
    assert any(note in evidence.note for evidence in finding.evidence)


def decoder(*constructors):
    return "class Decoder {\n    int room;\n\n" + "\n".join(constructors) + "}\n"


def test_a_new_overload_comes_beside_its_namesakes(tmp_path):
    plain = "    Decoder() {\n        this(0);\n    }\n"
    sized = "    Decoder(int size) {\n        room = size * 2;\n        System.out.println(room);\n    }\n"
    delegating = "    Decoder(int size) {\n        this(size, 128);\n    }\n"
    limited = edit(edit(sized, "(int size)", "(int size, int most)"), "size * 2;", "Math.min(size * 2, most);")
    upstream = Upstream(tmp_path, decoder(plain, sized), decoder(plain, delegating, limited), path="Decoder.java")

    def own(text):
        return edit(text, "out.println", "err.println")

    assert upstream.ported(own(decoder(plain, sized))) == own(decoder(plain, delegating, limited))


def test_a_patch_may_rename_a_function_and_change_the_top_level(tmp_path):
    def fixed(text):
        text = edit(text, "int frame_peek(", "int frame_look(")
        text = edit(text, '"frame.h"\n', '"frame.h"\n#define FRAME_MOST 4096\n')
        return edit(text, "< room ? frame->length : room;", "< FRAME_MOST ? frame->length : FRAME_MOST;")

    own = edit(BUGGY, "<string.h>\n", "<string.h>\n#include <stdint.h>\n")
    own = edit(own, "room)\n{\n    size_t length = frame->length <", "room) {\n    size_t length = frame->length <")
    assert Upstream(tmp_path, BUGGY, fixed(BUGGY)).ported(own).split() == fixed(own).split()


def test_a_macro_may_stand_for_several_arguments(tmp_path):
    calls = '    frame_log(frame, "copy", 4);\n    if (frame_log(frame, SIZED("copy")))\n        return FRAME_OK;\n'
    head = "#define SIZED(text) text, sizeof(text)\nint frame_log(const void *, const char *, int);\n"
    old = edit(edit(BUGGY, '    frame_trace(frame, "copy");\n', calls), '"frame.h"\n', '"frame.h"\n' + head)
    new = edit(old, "if (frame_log(", "if (length >= room || frame_log(")

    def own(text):
        return edit(text, "% 65521", "% 251")

    assert Upstream(tmp_path, old, new).ported(own(old)) == own(new)


def test_a_fix_reaches_code_that_upstream_later_cut_out_into_functions(tmp_path):
    token = "    const char *token = [+conn->redirected ? NULL : +]conn->options.text[OPTION_TOKEN];\n"
    start = (
        "int start(struct conn *conn)\n{\n%s    int mech = 0;\n    connect_peer(conn, 443);\n%s    return mech;\n}\n"
    )
    helper = "int choose_%s(struct conn *conn, struct choice *c)\n{\n%s    c->secret = token;\n    return %s;\n}\n"
    helpers = helper % ("bearer", token, "c->allowed & BEARER") + helper % ("oauth", token, "offers(c, OAUTH)")
    theirs = BUGGY + helpers + start % ("", "    mech = choose_bearer(conn, &c) || choose_oauth(conn, &c);\n")
    before, after = sides(BUGGY + start % (token, "    if (conn->mechs & 1)\n        mech = send_text(conn, token);\n"))
    assert Upstream(tmp_path, *sides(theirs)).ported(before) == after


def test_a_later_patch_of_the_fix_may_move_what_an_earlier_one_added(tmp_path):
    check = "    {\n        if (!cfg->views->name)\n            fail(cfg->views, 1);\n%s    }\n" % (
        "        step(cfg, 3);\n" * 8
    )
    first = "top: view rest ;\n"
    view = "view: VIEW\n    {\n        s->next = cfg->views;\n        cfg->views = s;\n    }\n    ;\n"
    rest = "rest: item rest\n    |\n%s    ;\nitem: name | zone | data ;\n"
    moved = first + "whole: view rest\n" + check + "    ;\n" + view + rest % ""
    upstream = upstreams.Upstream(tmp_path / "upstream")
    commits = [
        upstream.commit("Edit", {"conf.y": text})
        for text in (first + view + rest % "", first + view + rest % check, moved)
    ]
    upstream.collect(*commits[1:], listed_only=True)
    write_files(tmp_path / "tree", {"conf.y": "/* ours */\nown: port ;\n" + first + view + rest % ""})
    (change,) = fix(tmp_path / "tree").port.edits
    assert change.after.decode() == "/* ours */\nown: port ;\n" + moved


@pytest.mark.parametrize("own_end", ["", "\n\n# Ours.\nLIMIT = 4096\n"])
def test_a_new_class_keeps_the_docstring_that_is_its_body(tmp_path, own_end):
    start = source("py", "pkt.copy(out, size)") + '\n\nclass Short(Error):\n    """Too short."""\n'
    theirs, new = '\n\nclass Odd(Error):\n    """Odd."""\n', '\n\nclass TooLong(TypeError):\n    """Too long."""\n'

    def raising(text):
        return edit(text, "    pkt.copy(", "    if size > room:\n        raise TooLong(size)\n    pkt.copy(")

    upstream = Upstream(tmp_path, start + theirs, raising(start) + theirs + new, path="load.py")
    assert upstream.ported(start + own_end) == raising(start) + new + own_end
