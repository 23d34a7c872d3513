"""Decorators, quotes, signatures and a file's name: what changes a verdict, and what must not."""

import pytest
from forks import sides
from library import Upstream, edit

VIEW = """import json


def list_items(request):
    return json.dumps([item.name for item in request.store.all_items()])


%sdef delete_item(request, name):
    item = request.store.find(name)
%s    request.store.remove(item)
    return json.dumps({"deleted": name})
"""
GUARD = "    if name == '..':\n        raise ValueError(name)\n"
PAGE = """%s
# Helpers for the user's pages
function page_load($name, $root) {
    $name = trim($name);
    log_request($name);
[+    if (strpos($name, '..') !== false) {
        throw new BadName($name);
    }
+]    $path = $root . '/' . $name;
    return file_get_contents($path);
}
"""


@pytest.mark.parametrize(
    ("change", "own", "status"),
    [
        ("@route\n[+@login_required\n+]", "@route\n@logged\n@login_required\n", "fixed"),
        ("@route\n[+@login_required\n+]", "@login_required\n@route\n", "unknown"),
        ("[+@require_POST\n+]", "@require_GET\n", "unknown"),
        ("[+@require_POST\n+]", "@http.require_POST\n", "fixed"),
        ("@cached\n[-@csrf_exempt\n-]", "@csrf_exempt\n@cached\n", "missing"),
    ],
)
def test_a_decorator_counts_by_its_name_and_its_order(tmp_path, change, own, status):
    upstream = Upstream(tmp_path, *sides(VIEW % (change, "")), path="views.py")
    assert upstream.status(VIEW % (own, "")) == status


def test_the_kind_of_quotes_changes_no_verdict_and_the_trees_own_stay(tmp_path):
    upstream = Upstream(tmp_path, VIEW % ("", ""), VIEW % ("", GUARD), path="views.py")
    assert upstream.status(VIEW % ("", GUARD.replace("'", '"'))) == "fixed"
    single = VIEW.replace('"', "'")
    assert upstream.ported(single % ("", "")) == single % ("", GUARD)


def test_a_new_exit_is_ported_into_a_function_with_no_annotations(tmp_path):
    plain = "def delete_item(request, name):"
    annotated = "def delete_item(request: t.Union[Request, Fake], name: t.Optional[t.AnyStr] = None) -> t.Text:"
    old, new = "    item = request.store.find(name)\n", "    item = lookup(request.store, name, strict=True)\n"
    theirs = edit(edit(VIEW, plain, annotated), old, new).replace("remove(item)", "remove(item, force=True)")
    theirs = edit(theirs, 'json.dumps({"deleted": name})', "reply(deleted=name, status=200)")
    upstream = Upstream(tmp_path, theirs % ("", ""), theirs % ("", GUARD), path="views.py")
    assert upstream.status(VIEW % ("", GUARD)) == "fixed"


@pytest.mark.parametrize(
    ("path", "start"),
    [("a.inc", "<!-- admin -->\n<?php"), ("a.inc", "<?"), ("a.module", "<?php"), ("page", "#!/usr/bin/php\n<?php")],
)
def test_php_is_known_by_its_start(tmp_path, path, start):
    before, after = sides(PAGE % start)
    upstream = Upstream(tmp_path, before, after, path=path)
    commented = edit(after, "    if (strpos", "    # if (strpos").replace("{\n        throw", "{ throw")
    assert upstream.status(edit(commented, ";\n    }", "; }")) == "missing"
    assert upstream.status(edit(after, "    $path =", "    $name = urldecode($name);\n    $path =")) == "unknown"


def test_a_script_is_in_the_language_of_its_interpreter(tmp_path):
    before, after = ("#!/usr/bin/env python3\n" + VIEW % ("", guard) for guard in ("", GUARD))
    upstream = Upstream(tmp_path, before, after, path="bin/items")
    decoded = edit(after, "    request.store.rem", "    name = unquote(name)\n    request.store.rem")
    assert upstream.status(decoded) == "unknown"


def test_a_fix_that_a_later_commit_moved_is_still_there_in_a_tree_that_took_that_commit(tmp_path):
    def version(guard, age=1, moved=""):
        others = "".join(f"\n\ndef count_{n}(store):\n    return store.total({n}, age={age})\n" for n in range(6))
        return VIEW % ("", guard) + moved + others

    moved = "\n\ndef on_request(request):\n    reject_dotted_segments(request.path)\n    audit_request(request.path)\n"
    versions = version(""), version(GUARD), version(GUARD, 2), version(GUARD, 3), version("", 3, moved)
    upstream = Upstream(tmp_path, *versions, path="a.py")
    assert upstream.status(version("", 2, moved), 1) == "fixed"
    assert upstream.status(version("", 2), 1) == "missing"
