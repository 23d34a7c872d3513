"""The real `upfix serve`, and stores for it."""

import os
import re
import shlex
import signal
import subprocess
import sys
from contextlib import contextmanager
from html.parser import HTMLParser

import httpx2
import pygit2
from support import upfix

from upfix.model import FileChange, Patch

UPSTREAM = "https://github.com/example/tiny"


@contextmanager
def serving(home, *options, offline=True):
    """A client of a server on a free port, which must stop cleanly and print no traceback."""
    command = [sys.executable, "-m", "upfix", "serve", "--port", "0", *map(str, options)]
    environment = os.environ | {"UPFIX_HOME": str(home)} | ({"UPFIX_OFFLINE": "1"} if offline else {})
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            line = server.stderr.readline()
            address = re.search(r"http://\S+/", line)
            assert address, line
            with httpx2.Client(base_url=address[0], trust_env=False, timeout=60, follow_redirects=True) as client:
                yield client
        finally:
            server.send_signal(signal.SIGINT)
            errors = server.communicate(timeout=60)[1]
    assert "Traceback" not in errors, errors


def patch_of(commit, path, before, after, message="Guard it", upstream=UPSTREAM, **fields):
    """A patch of one file, and the contents to store with it."""
    contents = [(str(pygit2.hash(content)), content) for content in (before, after)]
    change = FileChange(path, path, contents[0][0], contents[1][0])
    author = "Test <test@example.org>"
    return Patch(commit * 40, upstream, (), author, "2030-01-01", 0, message, (change,), **fields), contents


def commands_in(html):
    return [Parsed(code).text for code in re.findall(r'<div class="command"><code>(.*?)</code>', html)]


def run_shown(command, **options):
    """Run a command as a page shows it."""
    name, *arguments = shlex.split(command)
    assert name == "upfix"
    return upfix(*arguments, **options)


class Parsed(HTMLParser):
    """A page's elements, as (tag, attributes), and its text."""

    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(str(html))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    @property
    def addresses(self):
        return [found[name] for _, found in self.elements for name in ("href", "src", "action") if name in found]
