"""The manual's links and names hold, and its reference is whole."""

import importlib
import re
import shlex

import pytest
import typer
from manual import PAGES, commands, fenced, indented
from support import upfix_json

from upfix.api.collect import collect
from upfix.api.demo import OVERFLOW, URL, build_example
from upfix.cli.app import build
from upfix.config import Config, Excuse, Ignore, read_config
from upfix.scan.rules import RULES

REFERENCE = PAGES["reference.md"].read_text()


def options_by_command(command=None, name=""):
    command = command or typer.main.get_command(build())
    if not hasattr(command, "commands"):
        return {name.strip(): [option.opts for option in command.params if option.opts[0].startswith("-")]}
    found = (options_by_command(child, f"{name} {word}") for word, child in command.commands.items())
    return {name: options for some in found for name, options in some.items()}


OPTIONS = options_by_command()


@pytest.mark.parametrize("page", PAGES)
def test_examples_use_commands_and_options_that_exist(page):
    for _, line in commands("\n".join(indented(page) + fenced(page, "sh"))):
        (command,) = (name for name in OPTIONS if f"{line} ".startswith(f"{name} "))
        used = {word.partition("=")[0] for word in shlex.split(line) if word.startswith("-")}
        assert used <= {name for names in OPTIONS[command] for name in names}, line


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (name or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], name


def test_the_readme_lists_every_page():
    assert {*re.findall(r"\| \[.*\]\(docs/(.*?)\)", PAGES["README.md"].read_text()), "README.md"} == set(PAGES)


def test_the_reference_lists_every_command_with_its_options():
    rows = re.findall(r"^\| `([a-z ]*[a-z])[^`]*` \| (`--.*`) \|", REFERENCE, re.MULTILINE)
    listed = {command: set(re.findall(r"--[\w-]+", options)) for command, options in rows}
    assert listed == {command: {names[0] for names in options} for command, options in OPTIONS.items()}


def test_the_reference_names_real_functions():
    names = re.findall(r"`(upfix\.(?:api|web)\.\w+)\.(\w+)`", REFERENCE)
    assert len(names) >= len(OPTIONS)
    assert all(callable(getattr(importlib.import_module(module), name)) for module, name in names)


def test_the_reference_lists_the_settings_that_the_other_pages_name():
    rows = (re.findall(r"^\| `((?:UPFIX|NVD)_\w+)", page.read_text(), re.MULTILINE) for page in PAGES.values())
    assert {name for names in rows for name in names if f"`{name}" not in REFERENCE} == set()


def test_the_method_lists_the_rules_in_their_order():
    table = PAGES["method.md"].read_text().partition("| Rule |")[2].partition("\n\n")[0]
    assert re.findall(r"^\| `(\w+)`", table, re.MULTILINE) == [rule.__name__ for rule in RULES]


def test_the_reference_gives_the_keys_of_the_json(tmp_path):
    build_example(tmp_path)
    collect([str(tmp_path / "advisories")], upstreams=[f"{URL}={tmp_path / 'tinytlv'}"])
    fixed, shown = upfix_json("fix", tmp_path / "app"), upfix_json("show", OVERFLOW)
    finding, reviewed = fixed["findings"][0], upfix_json("review")["explanations"][0]
    keys = {*fixed, *finding, *finding["evidence"][0], *fixed["patches"][0], *shown, *reviewed, *upfix_json("stats")}
    section = REFERENCE.partition("\n## JSON")[2].partition("\n## ")[0]
    assert keys - set(re.findall(r"(\w+)`", section)) == set()


def test_the_example_of_upfix_toml_is_valid_and_has_every_key(tmp_path):
    (text,) = fenced("maintainers.md", "toml")
    (tmp_path / "upfix.toml").write_text(text)
    assert read_config(tmp_path).ignore[0].reason in text
    keys = {key for table in (Config, Ignore, Excuse) for key in table.__struct_fields__}
    assert keys == set(re.findall(r"^\[*(\w+)", text, re.MULTILINE))
