"""Variables, fields and types that a fix needs from an earlier commit."""

import pytest
from library import BUGGY, FIXED, HEADER, Upstream, edit

pytestmark = pytest.mark.usefixtures("no_prerequisites")

FIELDS = "struct frame {\n    char *payload;\n    size_t length;\n    unsigned sequence_number;\n};\n"
CODES = "enum {\n    FRAME_OK,\n    FRAME_BAD_ARGUMENT,\n    FRAME_TOO_LONG,\n};\n"
OLD = {"lib/frame.c": BUGGY, "lib/frame.h": CODES + FIELDS + HEADER.split("\n", 2)[2]}
RESET = "    frame->length = 0;\n"


def port_of(tmp_path, old, newer, fixed):
    """What the port makes of `old`; where it is refused, the reason must name the commit that made `newer`."""
    upstream = Upstream(tmp_path, old, newer, fixed)
    port = upstream.port(old)
    assert all(upstream.commits[1][:12] in refusal.reason for refusal in port.refusals), port.refusals[0].reason
    return old | {change.path: change.after.decode() for change in port.edits}


@pytest.mark.parametrize(
    ("upkeep", "comes"),
    [
        ("    frame->spare = 2;\n", True),
        ("    frame->spare += 2;\n", False),
        ("    frame->spare = frame->length;\n", False),
        ("    if (frame->length) {\n        frame->spare = 2;\n    }\n", False),
        ("    read_spare(&frame->spare);\n", False),
    ],
)
def test_a_field_comes_with_its_fixed_value_or_not_at_all(tmp_path, upkeep, comes):
    header = edit(OLD["lib/frame.h"], "    unsigned seq", "    size_t spare;\n    unsigned seq")
    newer = {"lib/frame.h": header, "lib/frame.c": edit(BUGGY, RESET, upkeep + RESET)}
    fixed = newer | {"lib/frame.c": edit(edit(FIXED, RESET, upkeep + RESET), " >= room", " + frame->spare >= room")}
    assert port_of(tmp_path, OLD, newer, fixed) == (fixed if comes else OLD)


@pytest.mark.parametrize(
    ("definition", "use"),
    [
        ("typedef unsigned long frame_size;\n", "(frame_size)length"),
        ("typedef struct {\n    char tag[4];\n} frame_head;\n", "length + sizeof(frame_head)"),
        ("struct frame_head {\n    char tag[4];\n};\n", "length + sizeof(struct frame_head)"),
    ],
)
def test_a_c_type_is_brought_in(tmp_path, definition, use):
    newer = OLD | {"lib/frame.h": edit(OLD["lib/frame.h"], FIELDS, definition + FIELDS)}
    fixed = newer | {"lib/frame.c": edit(FIXED, "length >= room", f"{use} >= room")}
    assert port_of(tmp_path, OLD, newer, fixed) == fixed


@pytest.mark.parametrize(("value", "comes"), [(" = 9", True), ("", False)])
def test_an_enum_value_comes_only_with_a_number_of_its_own(tmp_path, value, comes):
    newer = OLD | {"lib/frame.h": edit(OLD["lib/frame.h"], "_LONG,\n", f"_LONG,\n    FRAME_NO_ROOM{value},\n")}
    fixed = newer | {"lib/frame.c": edit(FIXED, "FRAME_TOO_LONG", "FRAME_NO_ROOM")}
    assert port_of(tmp_path, OLD, newer, fixed) == (fixed if comes else OLD)


@pytest.mark.parametrize(("head", "end"), [("enum {", "};"), ("typedef enum {", "} frame_status;")])
def test_a_value_of_an_enum_that_the_tree_lacks_comes_in_that_enum(tmp_path, head, end):
    """The value before it looks like the tree's variable, which must not draw it out of the enum."""
    variable = "static int frame_options = 0;\n"
    enum = f"{head}\n    FRAME_FINE = 0,\n    FRAME_NO_ROOM = 9,\n{end}\n"
    old = OLD | {"lib/frame.h": edit(OLD["lib/frame.h"], FIELDS, variable + FIELDS)}
    newer = OLD | {"lib/frame.h": edit(OLD["lib/frame.h"], FIELDS, enum + FIELDS)}
    fixed = newer | {"lib/frame.c": edit(FIXED, "FRAME_TOO_LONG", "FRAME_NO_ROOM")}
    ported = port_of(tmp_path, old, newer, fixed)
    assert ported["lib/frame.c"] == fixed["lib/frame.c"]
    assert edit(ported["lib/frame.h"], enum, "") == old["lib/frame.h"]


SERVE = """\
import re

ROOT = "/srv"


def forget(name):
    drop_cached(name)


def serve(root, name):
    log_request(root, name)
    path = join(root, name)
    return render(read_file(path), name)
"""


@pytest.mark.parametrize(
    ("definition", "earlier_use", "guard", "comes"),
    [
        ('_dots = re.compile("[.][.]")', "_dots.match(name)", "if _dots.search(name): abort()", True),
        ("class BadName(ValueError):\n    status = 400", "pass", "if '..' in name: raise BadName(name)", True),
        ("_banned = set()", "_banned.add(name)", "if name in _banned: abort()", False),
    ],
)
def test_python_values_and_classes_come_but_state_does_not(tmp_path, definition, earlier_use, guard, comes):
    def defined(text):
        return edit(text, '"/srv"\n', f'"/srv"\n{definition}\n')

    def guarded(text):
        return edit(text, "    path =", f"    {guard}\n    path =")

    newer = edit(defined(SERVE), "    drop_", f"    {earlier_use}\n    drop_")
    ported = port_of(tmp_path, {"s.py": SERVE}, {"s.py": newer}, {"s.py": guarded(newer)})
    assert ported == {"s.py": guarded(defined(SERVE)) if comes else SERVE}
