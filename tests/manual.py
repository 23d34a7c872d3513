"""The manual's pages, and the examples on them."""

import re
import textwrap
from pathlib import Path

TOP = Path(__file__).parent.parent
PAGES = {page.name: page for page in (TOP / "README.md", *sorted(TOP.glob("docs/*.md")))}


def fenced(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(), re.DOTALL)


def indented(page):
    text = re.sub(r"```.*?```", "", PAGES[page].read_text(), flags=re.DOTALL)
    return [textwrap.dedent(block) for block in re.findall(r"(?<=\n\n)(?:    .*\n\n?)+", text)]


def commands(text):
    """Each call of upfix as its settings and its arguments, less a comment, a redirection or an optional part."""
    text = text.replace("\\\n", " ").replace(" && upfix ", "\nupfix ")
    found = re.findall(r"^(?:\$ )?((?:[A-Z_]+=\S+ )*)upfix (.*)", text, re.MULTILINE)
    return [(settings, re.split(r" +[#>|\[]", line)[0]) for settings, line in found]
