"""Ports in files where several functions have one name."""

import pytest
from library import BUGGY, Upstream, edit

from upfix.code.hunks import diff_units
from upfix.code.languages import C
from upfix.code.unit import unit_of

OWN = "int pton(const char *text)\n{\n    int size = measure(text);\n    return parse(text, size);\n}\n"
RELAY = "int pton(const char *text)\n{\n    return system_pton(text);\n}\n"


@pytest.mark.parametrize("arms", [(OWN, RELAY), (RELAY, OWN)])
def test_of_two_arms_functions_the_one_goes_that_upstream_removed(tmp_path, arms):
    before, after = BUGGY + "#ifndef HAVE_PTON\n{}#else\n{}#endif\n".format(*arms), BUGGY + OWN
    before, after = (edit(text, "% 65521", f"% {modulus}") for text, modulus in ((before, 65521), (after, 65519)))

    def forked(text):
        return edit(text, '#include "frame.h"\n', '#include "frame.h"\n\nstatic int frames;\n')

    assert Upstream(tmp_path, before, after).ported(forked(before)).split() == forked(after).split()


@pytest.mark.parametrize("gone", range(3))
def test_of_several_overloads_the_one_goes_that_upstream_removed(tmp_path, gone):
    def reader(overloads, limit):
        rest = f"    int limit() {{\n        return Math.max(room, {limit});\n    }}\n"
        return "class Reader {\n" + "\n".join([*overloads, rest]) + "}\n"

    overloads = [
        f"    void read({kind} from) {{\n        open{kind}(from);\n        close{kind}(from, true);\n    }}\n"
        for kind in ("File", "URL", "Path")
    ]
    kept = overloads[:gone] + overloads[gone + 1 :]
    upstream = Upstream(tmp_path, reader(overloads, 1), reader(kept, 1), path="Reader.java")
    assert upstream.ported(reader(overloads, 2)).split() == reader(kept, 2).split()


def test_a_function_that_would_clash_with_the_trees_own_is_refused(tmp_path):
    before, after = f"{BUGGY}#ifndef HAVE_PTON\n{OWN}#endif\n", BUGGY + OWN + "int pton_limit = 4;\n"
    port = Upstream(tmp_path, before, after).port(f"#ifdef HAVE_PTON\n{RELAY}#endif\n{before}")
    assert not port.edits
    assert "would define pton twice" in port.refusals[0].reason


@pytest.mark.parametrize("arms", [(OWN, RELAY), (RELAY, OWN)])
def test_the_row_that_goes_is_that_of_the_function_that_goes(arms):
    before = "#ifndef HAVE_PTON\n{}#else\n{}#endif\n".format(*arms)
    top, gone = diff_units(unit_of(before.encode(), C), unit_of(OWN.encode(), C))
    assert gone.before.text == RELAY.strip().encode()
    assert [row.old for row in top.diff.rows if row.any.is_nested_function and not row.new] == [gone.before.statement]
