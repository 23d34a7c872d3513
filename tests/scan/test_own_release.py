"""What a copy lacks, or only seems to, by the way in which upstream made its release."""

import json

import pytest
from forge import script
from support import Repo, write_files
from upstreams import CHECK, COPY, CVE, PARSE, URL

from upfix.api.collect import collect
from upfix.api.fix import fix
from upfix.api.scan import scan

FIXED = PARSE.replace(COPY, CHECK + COPY)
GRAMMAR = '%lex\n%%\n"{{{{"[^\\0]*?   { return RAW_BLOCK; }\n"}}"   { return CLOSE; }\n'
BETTER_GRAMMAR = GRAMMAR.replace("*?", "+?")
PARSER = "/* Jison generated parser */\nvar rules = [/^raw/, /^close/];\n"


class Project(Repo):
    def release(self, version, files):
        commit = self.commit("Work", files | {"lib/version.js": script(f"v{version.replace('.', '')}")})
        self.git("tag", f"v{version}")
        return commit

    def advise(self, commit, fixed=""):
        ranges = [{"type": "SEMVER", "events": [{"introduced": "0"}, {"fixed": fixed}]}]
        affected = [{"package": {"ecosystem": "npm", "name": URL.rpartition("/")[2]}, "ranges": ranges}]
        links = [{"type": "FIX", "url": f"{URL}/commit/{commit}"}]
        record = {"id": CVE, "references": links, "affected": affected if fixed else []}
        folder = write_files(self.path.parent / "records", {"a.json": json.dumps(record)})
        assert not collect([folder], upstreams=[f"{URL}={self.path}"], listed_only=True, jobs=1).problems

    def copy(self, version, name, files=None):
        return write_files(self.export(f"v{version}", self.path.parent / name), files or {})


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "upstream")


def verdict(tree):
    (finding,) = scan(tree, [CVE]).findings
    return f"{finding.status} by {finding.basis}"


@pytest.mark.parametrize(
    ("source", "before", "after", "output"),
    [
        ("src/grammar.l", GRAMMAR, BETTER_GRAMMAR, {"lib/parser.js": PARSER}),
        ("src/merge.ts", script("merge"), script("merge", fixed=True), {"lib/merge.js": "exports.a = b(c);\n"}),
        ("src/parse.c", PARSE, FIXED, {"lib/addon.node": b"\x7fELF\0"}),
    ],
    ids=["grammar", "transpiled", "native"],
)
def test_a_missing_source_does_not_clear_what_was_built_from_it(project, source, before, after, output):
    project.release("1.0.0", {source: before, "lib/index.js": script("index")})
    patch = project.commit("Mend it", {source: after})
    project.release("1.1.0", {})
    project.advise(patch, fixed="1.1.0")
    assert verdict(project.copy("1.0.0", "built", {source: None, **output})) == "missing by release"
    assert verdict(project.copy("1.0.0", "left-out", {source: None})) == "absent by code"
    assert scan(project.copy("1.1.0", "later", {source: None, **output}), [CVE]).clean


def test_a_port_of_the_rest_does_not_mend_generated_code(project):
    project.release("1.0.0", {"src/grammar.l": GRAMMAR, "lib/index.js": script("index")})
    patch = project.commit("Mend it", {"src/grammar.l": BETTER_GRAMMAR, "lib/index.js": script("index", fixed=True)})
    project.release("1.1.0", {})
    project.advise(patch, fixed="1.1.0")
    files = {"src/grammar.l": None, "lib/parser.js": PARSER}
    ported = project.copy("1.0.0", "ported", files | {"lib/index.js": script("index", fixed=True)})
    assert not scan(ported).clean
    assert scan(project.copy("1.1.0", "later", files)).clean


@pytest.fixture
def side_line(project):
    """1.0.1 has a patch of two files. 2.0.0 comes later, and has only one half of it."""
    project.release("1.0.0", {"lib/a.js": script("a"), "lib/b.js": script("b")})
    project.git("checkout", "-qb", "1.0.x")
    patch = project.commit("Mend it", {"lib/a.js": script("a", fixed=True), "lib/b.js": script("b", fixed=True)})
    project.release("1.0.1", {})
    project.git("checkout", "-q", "main")
    project.release("2.0.0", {"lib/a.js": script("a", fixed=True) + script("more")})
    return patch


def test_a_patch_for_an_older_line_is_not_ported_to_a_later_release(project, side_line):
    project.advise(side_line)
    tree = project.copy("2.0.0", "later")
    assert verdict(tree) == "unknown by history"
    fix(tree, write=True)
    assert (tree / "lib/b.js").read_text() == script("b")
    assert verdict(project.copy("1.0.0", "earlier")) == "missing by code"


def test_an_edit_that_undoes_nothing_does_not_outweigh_the_release(project, side_line):
    project.advise(side_line, fixed="1.0.1")
    edited = script("a", fixed=True).replace("  return target;", "  audit(key);\n  return target;", 1) + script("more")
    assert verdict(project.copy("2.0.0", "edited", {"lib/a.js": edited})) == "fixed by release"
    beside = script("b").replace("  return target;", "  audit(key);\n  return target;", 1)
    assert verdict(project.copy("2.0.0", "beside", {"lib/b.js": beside})) == "fixed by release"
    assert verdict(project.copy("2.0.0", "undone", {"lib/a.js": script("a") + script("more")})) == "missing by code"


def test_a_file_that_the_copy_leaves_out_is_no_edit_of_the_fix(project):
    """Upstream's next release has other means, and so neither side of the fix says anything."""
    server = "int serve(struct packet *packet) {\n    return answer(packet, %d);\n}\n"
    project.release("1.0.0", {"lib/parse.c": PARSE, "server/serve.c": server % 1})
    project.git("checkout", "-qb", "stable")
    patch = project.release("1.0.1", {"lib/parse.c": FIXED, "server/serve.c": server % 2})
    project.git("checkout", "-q", "main")
    project.release("1.1.0", {})
    project.advise(patch, "1.0.1")
    assert verdict(project.copy("1.1.0", "part", {"server/serve.c": None})) == "fixed by release"
