"""The manual's examples, links and names hold."""

import importlib
import re
import shlex
from pathlib import Path

import pytest
import typer
from support import upfix

from upfix.api.collect import collect
from upfix.api.demo import build_example
from upfix.cli.app import build

TOP = Path(__file__).parent.parent
PAGES = {page.name: page for page in (TOP / "README.md", *sorted(TOP.glob("docs/*.md")))}
EXPAT = "https://github.com/libexpat/libexpat"


def commands(page):
    """The arguments of each example of the command, without a comment, a redirection or a remark beside it."""
    text = page.read_text().replace("\\\n", " ").replace(" && upfix ", "\n    upfix ")
    lines = re.findall(r"^(?:    |- run: )(?:\$ )?(?:[A-Z_]+=\S+ )*upfix (.*)", text, re.MULTILINE)
    return [shlex.split(re.split(r" {3,}(?![- ])| [>|]", line)[0], comments=True) for line in lines]


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_examples_use_commands_and_options_that_exist_and_links_lead_somewhere(page):
    top = typer.main.get_command(build())
    for words in commands(page):
        command = top
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
        assert {word.partition("=")[0] for word in words if word.startswith("--")} <= known, words
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_reference_names_real_functions():
    names = re.findall(r"`(upfix\.(?:api|web)\.\w+)\.(\w+)`", PAGES["reference.md"].read_text())
    assert len(names) > 10
    assert all(callable(getattr(importlib.import_module(module), name)) for module, name in names)


@pytest.fixture
def upstream(tmp_path):
    """The demo's library, which stands in for libexpat."""
    build_example(tmp_path)
    argument = f"https://git.example.org/tinytlv={tmp_path / 'tinytlv'}"
    collect([str(tmp_path / "advisories")], upstreams=[argument])
    return argument


def test_the_readmes_commands_mend_a_tree(tmp_path, upstream):
    stand_ins = {EXPAT: upstream, "CVE-2022-25313": "CVE-2099-0002"}
    runs = [upfix(*(stand_ins.get(w, w) for w in words), cwd=tmp_path) for words in commands(PAGES["README.md"])]
    assert [run.returncode for run in runs] == [1, 0, 1, 0]
    assert "+++ b/" in runs[2].stdout


def test_the_maintainers_python_example_mends_a_tree(tmp_path, upstream, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (code,) = re.findall(r"```python\n(.*?)```", PAGES["maintainers.md"].read_text(), re.DOTALL)
    exec(code.replace(EXPAT, upstream), {})
    assert re.search(r"missing.*True\n$", capsys.readouterr().out, re.DOTALL)
