"""Minified scripts and bundles are judged by their words and structure, and dated by them."""

import json
import random

import pytest
from library import Upstream, edit
from packing import zipped
from support import write_files

from upfix.api.collect import collect
from upfix.api.fix import fix
from upfix.api.scan import scan
from upfix.forms.minified import is_minified
from upfix.forms.scripts import Script

URL = "https://github.com/example/stencil"
SOURCE = """\
export function render(template, context) {
  const pieces = template.source.split(context.delimiter);
  const output = pieces.map(function (piece) {
    return piece.startsWith('raw') ? piece.slice(3) : context.values[piece.trim()];
  });
  context.listeners.forEach(function (listener) {
    listener.notify('rendered', template.title);
  });
  if (output.length > context.limit) {
    throw new RangeError('too long');
  }
  return output.join(context.separator);
}
"""
MINIFIED = (
    "function n(t,e){const r=t.source.split(e.delimiter).map(function(t){return t.startsWith(`raw`)?t.slice(3):"
    'e.values[t.trim()]});if(e.listeners.forEach(function(e){e.notify("rendered",t.title)}),r.length>e.limit)'
    'throw new RangeError("too long");return r.join(e.separator)}'
)
OTHER = "function o(t,e){return t.values.map(function(t){return t.trim().split(e.source)}).join(e.title)}" * 4
# Each as an edit of the source, and of the minified script.
GUARD = (
    ("    return piece.starts", "    if (piece === '__proto__') return '';\n    return piece.starts"),
    ("return t.starts", 'return"__proto__"===t?"":t.starts'),
)
BOUND = ("length > context", "length >= context"), ("length>e", "length>=e")
CALL = (
    ("context.values[piece.trim()]", "escape(context.values[piece.trim()])"),
    ("e.values[t.trim()]", "i(e.values[t.trim()])"),
)
SWAP = ("(template, context)", "(context, template)"), ("n(t,e)", "n(e,t)")
PADDED = "text.padEnd(80, '-').trimStart().normalize('NFC').split('|').at(-2)"
FEATURE = (
    ("export", f"function pad(box) {{\n  return box.{PADDED};\n}}\nexport"),
    ("function n(", f"function p(t){{return t.{PADDED}}}function n("),
)


def source(*edits):
    return edit(source(*edits[:-1]), *edits[-1][0]) if edits else SOURCE


def minified(*edits):
    return edit(minified(*edits[:-1]), *edits[-1][1]) if edits else MINIFIED


def statuses(found):
    return {finding.root: finding.status for finding in found.findings}


def released(tmp_path, *releases, fixed):
    """An upstream with the releases v1.0.0, v1.1.0 and so on, and an advisory in the store."""
    upstream = Upstream(tmp_path, path="lib/render.js")
    for number, files in enumerate(releases):
        upstream.commits.append(upstream.commit(f"Change {number}", upstream.files(files)))
        upstream.git("tag", f"v1.{number}.0")
    versions = {"type": "SEMVER", "events": [{"introduced": "0"}, {"fixed": f"1.{fixed}.0"}]}
    record = {
        "id": "CVE-2099-1000",
        "modified": "2026-01-01T00:00:00Z",
        "references": [{"type": "FIX", "url": f"{URL}/commit/{upstream.commits[fixed]}"}],
        "affected": [{"package": {"ecosystem": "npm", "name": "stencil"}, "ranges": [versions]}],
    }
    records = write_files(tmp_path / "records", {"a.json": json.dumps(record)})
    collect([str(records)], upstreams=[f"{URL}={upstream.path}"], listed_only=True)
    return upstream


@pytest.mark.parametrize(("change", "rule"), [(GUARD, "by_words"), (BOUND, "by_structure"), (CALL, "by_structure")])
def test_a_fix_shows_in_words_or_in_structure(tmp_path, change, rule):
    upstream = Upstream(tmp_path, source(), source(change), path="render.js")
    found = upstream.scan({"old.js": OTHER + minified(), "new.js": minified(change) + OTHER, "other.js": OTHER})
    assert (statuses(found), found.unread) == ({"old.js": "missing", "new.js": "fixed"}, ())
    assert {(finding.form, finding.evidence[0].rule) for finding in found.findings} == {("minified", rule)}


def test_a_fix_that_minifying_hides_is_unknown(tmp_path):
    upstream = Upstream(tmp_path, source(), source(SWAP), path="render.js")
    found = upstream.scan({"old.js": minified(), "new.js": minified(SWAP)})
    assert statuses(found) == {"old.js": "unknown", "new.js": "unknown"}


def test_a_script_with_two_versions_is_not_cleared(tmp_path):
    found = Upstream(tmp_path, source(), source(GUARD), path="render.js").scan({"a.js": minified(GUARD) + minified()})
    assert statuses(found) == {"a.js": "unknown"}


def test_it_is_found_in_a_page_an_archive_and_an_eval_but_not_in_a_source_map(tmp_path):
    files = {
        "index.html": f"<html>\n<script>{MINIFIED}</script>\n",
        "app.war": zipped({"a.min.js": MINIFIED}),
        "dev.js": f"(function (module, __webpack_require__) {{\neval({json.dumps(SOURCE)});\n}})\n",
        "app.js.map": json.dumps({"version": 3, "sourcesContent": [SOURCE]}),
    }
    found = Upstream(tmp_path, source(), source(GUARD), path="render.js").scan(files)
    assert statuses(found) == dict.fromkeys(("index.html", "app.war/a.min.js", "dev.js"), "missing")


def test_a_script_too_small_to_know_by_its_words_is_known_by_the_projects_name(tmp_path):
    tiny = "export default function (table, field) {\n  return table && table[field];\n}\n"
    upstream = Upstream(tmp_path, tiny, edit(tiny, "table &&", "owns(table, field) &&"), path="lookup.js")
    found = upstream.scan({"a.js": f"/*! Upstream v1.0 */\n{OTHER}", "b.js": f"/*! Other v1.0 */\n{OTHER}"})
    assert statuses(found) == {"a.js": "unknown"}


def test_the_release_decides_for_a_fix_that_does_not_show(tmp_path):
    upstream = released(tmp_path, source(), source(GUARD), source(GUARD, SWAP), source(GUARD, SWAP, FEATURE), fixed=2)
    files = {
        "a.js": "/*! stencil v1.0.0 */" + minified(),
        "b.js": minified(GUARD),
        "d.js": minified(GUARD, SWAP, FEATURE),
    }
    files["c.js"] = "/*! stencil v1.2.0 */" + minified(GUARD, SWAP)
    found = scan(write_files(upstream.tree, files)).scan
    assert statuses(found) == {"a.js": "missing", "b.js": "unknown", "c.js": "fixed", "d.js": "fixed"}
    assert [copy.release for copy in found.copies] == ["v1.0.0", "v1.0.0 to v1.2.0", "v1.2.0", "v1.3.0"]


@pytest.mark.parametrize("change", [GUARD, BOUND])
def test_an_edit_where_the_fix_is_outweighs_the_stated_release(tmp_path, change):
    upstream = released(tmp_path, source(), source(FEATURE), source(FEATURE, change), fixed=2)
    files = {"backport.js": f"/*! v1.0.0 */{minified(change)}", "undone.js": f"/*! v1.2.0 */{minified(FEATURE)}"}
    assert statuses(scan(write_files(upstream.tree, files))) == {"backport.js": "fixed", "undone.js": "missing"}


def test_a_script_that_lacks_its_releases_later_form_of_the_fix_is_not_cleared(tmp_path):
    later = edit(source(GUARD), "return '';", "return context.fallback;").replace("startsWith", "includes")
    upstream = released(tmp_path, source(), source(GUARD), later, fixed=1)
    undone = "/*! v1.2.0 */" + minified().replace("startsWith", "includes")
    assert statuses(scan(write_files(upstream.tree, {"a.js": undone}))) == {"a.js": "unknown"}


def test_fix_never_writes_a_minified_file_although_it_keeps_its_names(tmp_path):
    upstream = Upstream(tmp_path, source(), source(GUARD), path="render.js")
    one_line = " ".join(SOURCE.split())
    tree = write_files(upstream.tree, {"render.js": SOURCE, "static/render.js": one_line})
    (refusal,) = fix(tree, upstream.commits[1:], upstreams=[str(upstream.path)], write=True).port.refusals
    assert refusal.reason.startswith("the code is minified or generated: replace the script")
    assert [(tree / path).read_text() for path in ("render.js", "static/render.js")] == [source(GUARD), one_line]


def test_a_bundle_is_not_cleared_of_a_fix_to_the_grammar_that_it_was_generated_from(tmp_path):
    versions = [{"lib/render.js": SOURCE, "src/tags.l": "[^{]*?  return 'TEXT';\n"}]
    versions.append({"lib/render.js": source(FEATURE)})
    versions.append({"src/tags.l": "[^{]+?  return 'TEXT';\n"})
    versions.append({"lib/render.js": source(FEATURE, GUARD)})
    upstream = released(tmp_path, *versions, fixed=2)
    collect([upstream.commits[3]], upstreams=[f"{URL}={upstream.path}"], listed_only=True)
    others = "".join(f"function other{n}(value) {{\n  return value * {n};\n}}\n" for n in range(30))
    files = {
        "a/app.js": others + source(),
        "b/app.js": others + source(FEATURE),
        "c/app.js": "/*! v1.3.0 */" + others + source(FEATURE, GUARD),
    }
    findings = scan(write_files(upstream.tree, files)).findings
    assert {f.root: f.status for f in findings if f.id == "CVE-2099-1000"} == {
        "a": "missing",
        "b": "unknown",
        "c": "fixed",
    }
    assert {f.root: f.form for f in findings if f.id != "CVE-2099-1000"} == dict.fromkeys("abc", "source")


def test_a_source_file_with_a_long_line_of_data_is_not_minified():
    table = f"const table = [{'{a: f(1)}, ' * 200}];\n"
    assert [is_minified("a.js", text.encode()) for text in (table + SOURCE, MINIFIED)] == [False, True]


@pytest.mark.parametrize(
    ("written", "built"),
    [
        ("x = 'it\\'s ' + \"a\\x41\" // .no", 'x="it\'s aA"'),
        ("x = { 'size': 1000, mask: 0xff }; y['name']", "x={size:1e3,mask:255},y.name"),
        ("x = /a/ig", "x=/a/gi"),
        ("x = `a ${y.b} c`", 'x="a ".concat(y.b," c")'),
        ("return /['\"]/.test(long) ? yes : no.b", "return/['\"]/.test(t)?e:n.b"),
        ("function named(first) { return first / 2 / x.y }", "function n(t){return t/2/e.y}"),
        ("class A { run(first) { if (first) { go(...rest) } } }", "class n{run(t){t&&e(...r)}}"),
    ],
)
def test_words_are_the_same_however_they_are_spelled(written, built):
    assert Script(written.encode()).words == Script(built.encode()).words != []


def test_a_damaged_script_keeps_the_words_before_the_damage():
    seeded, whole = random.Random(1), Script(MINIFIED.encode())
    for _ in range(100):
        noise = "".join(seeded.choices("\"'`/\\[]{}().$\n0xu=", k=20))
        script = Script((MINIFIED + noise).encode() + seeded.randbytes(9))
        assert script.words[: len(whole.words)] == whole.words
        assert all(0 <= offset < len(script.code) for offset in script.shapes.values())


def test_a_generated_file_among_a_copys_sources_is_no_copy_of_its_own(tmp_path):
    upstream = Upstream(tmp_path, source(), source(GUARD), path="lib/render.js")
    tables = f"var table = cells({list(range(100))});\n" + MINIFIED.replace(";", ";\n").replace("{", "{\n")
    found = upstream.scan({"lib/render.js": source(), "lib/parser.js": tables, "lib/render.min.js": minified()})
    assert statuses(found) == {".": "missing", "lib/render.min.js": "missing"}
