"""Which edits are made, and which are not, without running any."""

import pytest

from upfix.code.edits import Edit, apply_edits
from upfix.repair import locate
from upfix.repair.edits.catalogue import EDIT_RULES
from upfix.repair.project import Project
from upfix.repair.symptoms import Fault, Symptoms

HEADER = b"""
typedef struct node { struct node *next; char *name; size_t length, offset; double (*apply)(double); } node;
#define AT_END(n) ((n)->offset >= (n)->length)
"""


def made(path, source, symptoms=Symptoms()):  # noqa: B008
    """The programs after each edit, the likeliest first."""
    files = {path: source.encode()}
    places = locate.places(Project({**files, "node.h": HEADER}), locate.everywhere(files), files, symptoms)
    mutations = sorted(m for place in places for edits in EDIT_RULES for m in edits(place))
    return [apply_edits(files[path], mutation.edits).decode() for mutation in mutations]


def test_addresses_get_no_order_and_no_arithmetic_guard():
    source = """static double twice(double x) { return 2 * x; }
int count(node *n, char *key) {
    if (key == NULL || n->apply == twice || n->next != n)
        return 0;
    return *(n->name + 1);
}
"""
    programs = made("a.c", source, Symptoms(Fault.OVERFLOW))
    assert source.replace("apply ==", "apply !=") in programs
    for wrong in ("key < NULL", "apply <= twice", "next > n", "name > INT_MAX", "(long long)n->name"):
        assert not any(wrong in program for program in programs), wrong


def test_a_guard_goes_after_the_test_that_it_relies_on():
    source = """API(node *) find(node *n, const char *key) {
    while (n != NULL && strcmp(key, n->name) != 0)
        n = n->next;
    return n;
}
"""
    programs = made("a.c", source, Symptoms(Fault.NULL))
    assert source.replace("strcmp", "n->name != NULL && strcmp") in programs[:20]
    assert not any("(n->name != NULL && n" in program or "if (n->name == NULL)" in program for program in programs)


def test_a_check_is_borrowed_from_a_sibling_with_this_function_s_names_and_exit():
    sibling = """int first(node *n) {
    if (AT_END(n))
        return -1;
    return n->name[n->offset];
}
"""
    own = """char *rest(node *input, int skip) {
    if (skip < 0)
        goto fail;
    return input->name + input->offset;
fail:
    return NULL;
}
"""
    checked = own.replace("    return input", "    if (AT_END(input))\n        goto fail;\n    return input")
    assert sibling + checked in made("a.c", sibling + own)


def test_an_exit_gets_the_release_that_the_other_exits_have():
    source = """int add(node *n) {
    char *key = read_key(n);
    if (n->length == 0) {
        return -1;
    }
    if (n->next) {
        pool_free(key);
        return -2;
    }
    n->name = key;
    return 0;
}
"""
    mended = source.replace("        return -1", "        pool_free(key);\n        return -1")
    assert mended in made("a.c", source, Symptoms(Fault.LEAK))[:3]


def test_only_a_function_of_the_same_type_is_called_instead():
    source = "int term(node *n) { return 1; }\nint sum(node *n) { return 2; }\nvoid skip(node *n) {}\n"
    source += "int list(node *n) {\n    return term(n);\n}\n"
    programs = made("a.c", source)
    assert source.replace("return term", "return sum") in programs
    assert source.replace("return term", "return skip") not in programs


@pytest.mark.parametrize(
    ("before", "after", "symptoms"),
    [
        ("yield rest", "if rest:\n        yield rest", {}),
        ("return limit or 10", "return limit if limit is not None else 10", {}),
        ("return rest == 'AS'", "return rest.upper() == 'AS'", {}),
        ("return isinstance(rest, list)", "return isinstance(rest, (list, tuple))", {}),
        ("return list(rest * limit)", "return list(rest) * limit", {}),
        ("return f(rest)", "return f(rest, limit=limit)", {}),
        ("return re.match(r'[0-9]+', rest)", "return re.match(r'[0-9]+$', rest)", {}),
        (
            "return rest[limit]",
            'if limit is not None and limit < 0:\n        raise ValueError("invalid limit")\n    return rest[limit]',
            {"not_raised": b"ValueError"},
        ),
        (
            "try:\n        go()\n    except TypeError:\n        pass",
            "try:\n        go()\n    except (TypeError, KeyError):\n        pass",
            {"raised": b"KeyError"},
        ),
    ],
)
def test_a_usual_mistake_in_python_has_its_edit(before, after, symptoms):
    head = "def f(rest, limit=None):\n    "
    assert f"{head}{after}\n" in made("a.py", f"{head}{before}\n", Symptoms(**symptoms))


def test_what_the_project_usually_writes_is_less_surprising_and_a_bug_does_not_vouch_for_itself():
    usual = b"".join(b"int f%d(node *n) { if (n == NULL) return -1; return n->length; }\n" % n for n in range(200))
    source = usual + b"int g(node *n) { if (n != NULL) return -1; return n->length; }\n"
    model, at = Project({"a.c": source}).token_model, source.index(b"!=")
    gain = {new: model.gain("a.c", source, [Edit(at, at + 2, new)]) for new in (b"==", b"<")}
    assert model.knows("a.c") and not Project({"a.c": usual[:500]}).token_model.knows("a.c")
    assert gain[b"=="] > 1 and gain[b"<"] == pytest.approx(0)
