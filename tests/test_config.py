from datetime import date, timedelta

import pytest
from support import write_files

from upfix.api.scan import ScanReport
from upfix.config import read_config
from upfix.errors import InputError
from upfix.model import Advisory
from upfix.results import Finding, Scan, Status, Unread

RULE = '[[ignore]]\nid = "ghsa-xxxx"\nreason = "Not built."\n'
FINDING = Finding(Advisory("CVE-2099-0001", ("GHSA-xxxx",)), "up", "vendor/lib", Status.MISSING, "")


@pytest.mark.parametrize(
    ("text", "ignored"),
    [
        (RULE, True),
        ("\ufeff" + RULE.replace("\n", "\r\n"), True),
        (RULE + f"expires = {date.today() + timedelta(1)}", True),
        (RULE + 'expires = "2999-01-01"', True),
        (RULE.replace('"ghsa-xxxx"', '["CVE-2099-0002", "ghsa-xxxx"]'), True),
        (RULE.replace('"ghsa-xxxx"', '["CVE-2099-0002"]'), False),
        (RULE + "expires = 2001-01-01", False),
        (RULE + 'path = "./vendor/"', True),
        (RULE + 'path = "vendor/li"', False),
        (RULE.replace("ghsa-xxxx", "CVE-2099-000"), False),
    ],
)
def test_which_rules_set_a_finding_aside(tmp_path, text, ignored):
    report = ScanReport(tmp_path, Scan((FINDING,)), read_config(write_files(tmp_path, {"upfix.toml": text})))
    assert report.clean == ignored
    assert bool(report.notices) == ("2001" in text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('check = "make"', "unknown field `check`"),
        ('[[ignore]]\nid = "x"', "reason"),
        (RULE.replace("Not built.", " "), "needs a reason"),
        (RULE + 'expires = "soon"', "expires"),
        ('[[unread]]\npath = ""\nreason = "Why not."', "needs a path"),
        ("upstreams = [", "upfix.toml"),
        pytest.param("author = " + "9" * 5000, "digits", id="huge number"),
        (RULE.encode("utf-16"), "not UTF-8"),
        *(
            (f'upstreams = ["{name}"]', "https or git")
            for name in ("../lib", "ext::sh -c id", "file:///lib", "git@example.org:lib", "https://example.org/a=lib")
        ),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_config(write_files(tmp_path, {"upfix.toml": text}))


def test_a_link_out_of_the_tree_is_not_read(tmp_path):
    write_files(tmp_path, {"secret": "token = 1", "tree/a.c": ""})
    (tmp_path / "tree/upfix.toml").symlink_to(tmp_path / "secret")
    with pytest.raises(InputError, match="inside the tree"):
        read_config(tmp_path / "tree")


@pytest.mark.parametrize(("path", "excused"), [("win/a.cs", True), ("./win/", True), ("win/a", False), ("a.cs", False)])
def test_which_rules_excuse_an_unread_file(tmp_path, path, excused):
    config = read_config(write_files(tmp_path, {"upfix.toml": f'[[unread]]\npath = "{path}"\nreason = "Our own."'}))
    report = ScanReport(tmp_path, Scan((), unread=(Unread("win/a.cs", "is UTF-16"),)), config)
    assert (report.clean, "Our own." in str(report.notices)) == (excused, excused)
