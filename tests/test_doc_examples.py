"""The manual's examples run, with the demo's library and other small inputs in place of what they name."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from datasets_support import Project, unlike_any_other
from llm_mock import mock_llm
from manual import PAGES, commands, fenced, indented
from planted import planted_pairs, write_pairs
from support import needs, write_files
from typer.testing import CliRunner

from upfix.api.collect import collect
from upfix.api.demo import NULL_WRITE, OVERFLOW, OVERREAD, URL, build_example
from upfix.api.review import review
from upfix.api.show import show
from upfix.cli.app import build

EXPAT = "https://github.com/libexpat/libexpat"
PROGRAM = '#include <stdio.h>\nint main(void)\n{\n    int n;\n    scanf("%d", &n);\n    printf("%d\\n", n - 1);\n}\n'
CASES = {"1.in": "3", "1.out": "4\n", "2.in": "10", "2.out": "11\n"}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.fixture
def demo(tmp_path):
    """The demo's example, collected. Gives what stands for the names in the manual."""
    build_example(tmp_path)
    upstream = f"{URL}={tmp_path / 'tinytlv'}"
    collect(["advisories"], upstreams=[upstream])
    return {EXPAT: upstream, "CVE-2022-25313": OVERFLOW, "TREE": "app", "DIR": "folder"}


def replaced(text, stand_ins):
    for name, stand_in in stand_ins.items():
        text = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", stand_in, text)
    return text


def follow(text, stand_ins, *, but=()):
    """Run each call of upfix in `text`, but those that hold one of `but`. None may end in an error."""
    results = []
    for settings, line in commands(text):
        if not any(part in line for part in but):
            env = dict(setting.split("=") for setting in settings.split())
            result = CliRunner().invoke(build(), replaced(line, stand_ins), env=env, catch_exceptions=False)
            assert result.exit_code in (0, 1), line + result.output
            results.append(result)
    return results


def follow_page(page, stand_ins, **options):
    return follow("\n".join(indented(page)), stand_ins, **options)


def run_python(page, stand_ins):
    (code,) = fenced(page, "python")
    exec(replaced(code, stand_ins), {})


def block_with(words):
    (block,) = (block for block in indented("maintainers.md") if words in block)
    return block


def test_no_page_with_examples_is_forgotten_here():
    pages = {page for page in PAGES if commands("\n".join(indented(page))) or fenced(page, "python")}
    measured = {"results.md"}  # its commands need the real data that it names
    assert {page for page in pages if f'"{page}"' not in Path(__file__).read_text()} - measured == set()


def test_the_readmes_commands_mend_a_tree(demo):
    results = follow_page("README.md", demo)
    assert [result.exit_code for result in results] == [1, 0, 1, 0]
    assert "+++ b/" in results[2].stdout


def test_the_maintainers_first_commands_and_transcript(demo):
    transcript = block_with("$ upfix scan")
    (result,) = follow(transcript, demo)
    assert [word for word in transcript.partition("\n")[2].split() if word.rstrip("…") not in result.output] == []
    assert [result.exit_code for result in follow(indented("maintainers.md")[0], demo)] == [1, 1, 0]


def test_the_inventorys_documents_name_the_same_copy(demo):
    (script,) = fenced("inventory.md", "sh")
    subprocess.run(["bash", "-c", script.partition("trivy")[0]], check=False)
    bom, vex = (json.loads(Path(f"app.{kind}.json").read_text()) for kind in ("cdx", "vex"))
    parts = {part["@id"] for statement in vex["statements"] for part in statement["products"][0]["subcomponents"]}
    assert parts == {component["purl"] for component in bom["components"]} != set()


def test_the_maintainers_transcript_of_identify():
    zlib = {"deps/zlib/zlib.h": '#define ZLIB_VERSION "1.2.11"\n', "deps/zlib/inflate.c": ""}
    write_files("app", zlib | {"vendor/frames/frames.c": ""})
    command, _, printed = block_with("$ upfix identify").partition("\n")
    (result,) = follow(command, {})
    assert result.output.split() == printed.split()


@needs("make")
@needs("gcc")
def test_the_maintainers_check(demo):
    write_files("app", {"Makefile": "main: main.c\ntest: main\n\t./main\n"})
    (result,) = follow(block_with("--check"), demo)
    assert result.exit_code == 0 and "passes with them" in result.stderr


@needs("quilt")
def test_the_maintainers_series_goes_on_top_of_a_packages_own(demo):
    own = "--- a/NEWS\n+++ b/NEWS\n@@ -0,0 +1 @@\n+Packaged.\n"
    write_files("app/debian/patches", {"series": "own.patch\n", "own.patch": own})
    subprocess.run(["bash", "-c", block_with("--series")], cwd="app", check=True)
    assert Path("app/NEWS").exists() and follow("upfix scan app", demo)[0].exit_code == 0


def test_the_maintainers_ci_job_fails_until_a_fix_is_ported_and_another_is_accepted(demo, tmp_path):
    (job,) = fenced("maintainers.md", "sh")
    steps = ["bash", "-ec", job]
    env = os.environ | {"REPORTS": str(tmp_path)}
    write_files("app", {"upfix.toml": f'upstreams = ["{URL}"]\n'})
    assert subprocess.run(steps, cwd="app", env=env).returncode == 1
    assert len(json.loads(Path("upfix.sarif").read_text())["runs"][0]["results"]) == 2

    follow(f"upfix fix app {OVERFLOW} --write", demo)
    write_files("app", {"upfix.toml": f'upstreams = ["{URL}"]\n[[ignore]]\nid = "{OVERREAD}"\nreason = "Unused."\n'})
    assert subprocess.run(steps, cwd="app", env=env).returncode == 0
    statements = json.loads(Path("upfix.vex.json").read_text())["statements"]
    assert [statement["status"] for statement in statements] == ["affected", "fixed", "fixed"]


def test_the_librarys_examples(demo, capsys):
    run_python("reference.md", demo)
    assert "Leave room for the terminator" in capsys.readouterr().out
    run_python("datasets.md", demo)
    assert re.fullmatch(r".*'train'.*\n3\n", capsys.readouterr().out)
    run_python("maintainers.md", demo)
    assert re.search(r"missing.*True\n$", capsys.readouterr().out, re.DOTALL)


def test_datasets(demo, monkeypatch):
    pytest.importorskip("pyarrow")
    pytest.importorskip("openai")
    semgrep = re.search(r"'semgrep .*'", PAGES["datasets.md"].read_text())[0]
    with mock_llm({"explanation": "A check was lacking."}, monkeypatch=monkeypatch):
        follow_page("datasets.md", demo | {semgrep: shlex.quote("""echo '{"runs": []}'""")})
    assert all(map(os.path.getsize, ("reef.jsonl", "reef/train.parquet", "pairs/train.jsonl", "fixes.pack")))
    assert (show(OVERFLOW).explanation.text, show(OVERFLOW).explanation.state) == ("A check was lacking.", "accepted")


def test_collecting(demo):
    write_files(
        "advisories", {"gap.csv": f"id,link\nCVE-2099-0004,https://github.com/example/other/commit/{'a' * 40}\n"}
    )
    commit = show(OVERFLOW).plan[0].commit
    curl, tiff = "https://github.com/curl/curl", "https://gitlab.com/libtiff/libtiff"
    write_files("debian/patches", {"CVE-2099-0005.patch": f"Origin: upstream, {tiff}/-/commit/{commit}\n"})
    write_files("security-tracker/data/CVE", {"list": f"CVE-2099-0006 (A flaw)\n\tNOTE: {curl}/commit/{commit}\n"})
    upstreams = {f"{curl}=~/src/curl": demo[EXPAT], curl: f"{curl}=tinytlv", tiff: f"{tiff}=tinytlv"}
    stand_ins = demo | upstreams | {"CVE-2024-45490": OVERFLOW}
    results = follow_page("collecting.md", stand_ins, but=["collect osv"])  # a feed needs the network
    assert {result.exit_code for result in results} == {0}
    assert [show(name).plan[0].commit for name in ("CVE-2099-0005", "CVE-2099-0006")] == [commit, commit]


def test_relations(demo):
    (earlier, later), (other,) = ([patch.commit for patch in show(name).plan] for name in (OVERFLOW, NULL_WRITE))
    relation = {"type": "fixing_of_fixing", "subject": earlier, "objects": [later]}
    label = {"id": OVERFLOW, "repo": "example/tinytlv", "commits": [earlier, later], "relations": [relation]}
    write_files(".", {"labels.jsonl": json.dumps(label)})
    shutil.copytree("tinytlv", "folder/example+tinytlv")
    commits = {"optional COMMIT...": f"optional {later}", "COMMIT...": other, "EARLIER": earlier, "LATER": later}
    branch = {"2.4.x": "stable-1.0"}
    results = follow_page("relations.md", demo | commits | branch | {"ID": OVERFLOW})
    assert {result.exit_code for result in results} == {0}
    assert [patch.commit for patch in show(OVERFLOW).plan] == [earlier, later]


@needs("curl")
def test_the_site(demo):
    review([OVERREAD], "accepted")
    report, *_ = follow_page("site.md", demo, but=["serve"])
    assert OVERFLOW in report.stdout and Path("folder/index.html").exists()
    text = "\n".join(indented("site.md"))
    serve = max((line for _, line in commands(text) if line.startswith("serve")), key=len).replace("~/src/", "")
    with subprocess.Popen(["upfix", *serve.split(), "--port", "0"], stderr=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://127.0.0.1:\d+", server.stderr.readline())[0]
            request = re.search(r"^curl .*", text, re.MULTILINE)[0].replace("http://127.0.0.1:8000", address)
            subprocess.run(shlex.split(request), check=True, env=os.environ | {"no_proxy": "*"})
        finally:
            server.terminate()
    assert show(OVERFLOW).explanation.state == "accepted"


@needs("make")
@needs("gcc")
def test_repair():
    pytest.importorskip("gensim")
    build_and_test = {"Makefile": "prog: prog.c\n", "run-tests": '#!/bin/sh\ntest "$(echo 3 | ./prog)" = 4\n'}
    write_files("app", {"prog.c": PROGRAM, "test_it.py": "def test_it():\n    pass\n"} | build_and_test)
    Path("app/run-tests").chmod(0o755)
    write_files("tests", CASES)
    write_files("TASKS/one", {"task.json": '{"build": "gcc prog.c -o prog"}', "tree/prog.c": PROGRAM})
    write_files("TASKS/one/cases", CASES)
    for folder, seeds in (("CORPUS", range(6)), ("OTHER_CODE", range(6, 8))):
        write_files(folder, {f"{seed}.c": unlike_any_other(seed)[0] for seed in seeds})
    results = follow_page("repair.md", {"...": "--build make --test ./run-tests", "--out": "--epochs 1 --out"})
    assert sum("+++ b/prog.c" in result.stdout for result in results) == 3
    assert Path("similarity.svg").exists()


def test_models(capsys):
    pytest.importorskip("torch")
    project = Project("project")
    for number in range(10, 20):
        before, after = ({f"f{number}.c": text} for text in unlike_any_other(number))
        project.fix(f"CVE-2099-00{number}", before, after)
    for number in (2, 3):
        before, after = ({f"bug{number}.c": text} for text in unlike_any_other(number))
        project.repo.commit("Add a step", before)
        project.repo.commit("Fix a crash on large input", after)
    project.collect()
    write_files("TREE", {"src/parse.c": unlike_any_other(1)[0].replace("step_1", "read_header")})
    briefly = {"--out": "--epochs 1 --locator-epochs 1 --out", "URL": f"{project.url}={project.repo.path}"}
    for block in indented("models.md"):
        shutil.rmtree("model", ignore_errors=True)
        follow(block, briefly)
    assert Path("bugs.jsonl").exists()

    shutil.rmtree("model", ignore_errors=True)
    for name, count, seed in (("train.jsonl", 16, 1), ("test.jsonl", 2, 2)):
        write_pairs(Path(name), planted_pairs(count, seed, easy=True))
    run_python("models.md", {"seed=1": "seed=1, epochs=1, locator_epochs=1"})
    assert 0 <= float(capsys.readouterr().out) <= 100
