"""action.yml and the manual's workflow: linted by actionlint, and the action's shell steps run as a runner does."""

import json
import os
import re
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from manual import TOP, fenced
from support import Repo, needs, upfix, write_files

from upfix.api.demo import URL, build_example

ACTION = yaml.safe_load((TOP / "action.yml").read_text())
INSTALL, *LATER_STEPS = (step for step in ACTION["runs"]["steps"] if "run" in step)


def lint(folder, workflow):
    Repo(folder)
    shutil.copy(TOP / "action.yml", folder)
    write_files(folder, {".github/workflows/upfix.yml": workflow})
    done = subprocess.run(["actionlint"], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@needs("actionlint")
def test_the_manuals_workflow_passes_actionlint(tmp_path):
    (workflow,) = fenced("maintainers.md", "yaml")
    lint(tmp_path, workflow.replace("OWNER/upfix@COMMIT", "./"))
    job = yaml.safe_load(workflow)["jobs"]["upfix"]
    assert job["permissions"] == {"contents": "read", "actions": "read", "security-events": "write"}
    assert job["steps"][0]["with"]["submodules"] == "recursive"


@needs("actionlint")
@needs("shellcheck")
def test_the_actions_steps_pass_actionlint(tmp_path):
    """actionlint reads only an action's inputs and outputs, so its steps are linted as a workflow's."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: output["value"] for name, output in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    lint(tmp_path, yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"upfix": job}}))


def run_step(step, values, cwd, env):
    assert "${{" not in step["run"]
    own = {name: values[text.strip("${ }")] for name, text in step["env"].items()}
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    return subprocess.run(command, cwd=cwd, env=os.environ | env | own, capture_output=True, text=True)


def write_stand_in(folder):
    """A project that pip installs with no network. Its `upfix` command is the real one, with this test's packages."""
    with zipfile.ZipFile(folder / "link-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("link.pth", "\n".join([str(TOP / "src"), *site.getsitepackages()]))
        wheel.writestr("link-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: link\nVersion: 1\n")
        wheel.writestr("link-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("link-1.dist-info/entry_points.txt", "[console_scripts]\nupfix = upfix.cli.app:main\n")
        wheel.writestr("link-1.dist-info/RECORD", "")
    backend = "import shutil\ndef build_wheel(to, *_):\n    shutil.copy(NAME, to)\n    return NAME\n"
    settings = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    write_files(folder, {"backend.py": f"{backend}NAME = {Path(wheel.filename).name!r}\n", "pyproject.toml": settings})
    shutil.copy(TOP / "constraints.txt", folder)


@pytest.fixture(scope="module")
def runner_temp(tmp_path_factory):
    """A runner's temporary folder, after the step that installs."""
    temp, action, checkout = map(tmp_path_factory.mktemp, ("temp", "action", "checkout"))
    write_stand_in(action)
    write_files(checkout, dict.fromkeys(("venv.py", "pip.py"), "raise SystemExit('the checkout ran')"))
    env = {"RUNNER_TEMP": str(temp), "GITHUB_ACTION_PATH": str(action), "PIP_NO_INDEX": "1"}
    done = run_step(INSTALL, {"steps.python.outputs.python-path": sys.executable}, checkout, env)
    assert done.returncode == 0, done.stderr
    return temp


@pytest.fixture
def run_action(runner_temp, tmp_path):
    """Runs the later steps in the demo's example, until one fails."""
    build_example(tmp_path)
    shutil.rmtree(runner_temp / "upfix-store", ignore_errors=True)

    def run(**inputs):
        given = {name: spec["default"] for name, spec in ACTION["inputs"].items()} | inputs
        values = {f"inputs.{name.replace('_', '-')}": value for name, value in given.items()}
        output = write_files(tmp_path, {"output": ""}) / "output"
        env = {"RUNNER_TEMP": str(runner_temp), "GITHUB_OUTPUT": str(output)}
        log, failed = "", None
        for step in LATER_STEPS:
            done = run_step(step, values, tmp_path, env)
            log += done.stdout
            values |= {f"steps.scan.outputs.{k}": v for k, v in re.findall(r"(.*?)=(.*)", output.read_text())}
            if done.returncode:
                failed = step["name"]
                break
        report = values.get("steps.scan.outputs.sarif-file")
        results = report and json.loads(Path(report).read_text())["runs"][0]["results"]
        return SimpleNamespace(failed=failed, results=results, log=log)

    return run


def test_findings_are_reported_before_they_fail_the_job(run_action, runner_temp, tmp_path):
    store = {"UPFIX_HOME": str(runner_temp / "upfix-store")}  # as the cache restores it
    upfix("collect", "advisories", "--upstream", f"{URL}=tinytlv", cwd=tmp_path, env=store, status=0)
    lacking = run_action(path="app")
    assert (lacking.failed, len(lacking.results)) == (LATER_STEPS[-1]["name"], 2)
    tolerated = run_action(path="app", min_cvss="10")
    assert (tolerated.failed, tolerated.results) == (None, lacking.results)


def test_inputs_stay_text_and_named_upstreams_stay_out_of_the_cache(run_action, runner_temp, tmp_path):
    odd = "-a b $(touch ran) `touch ran` \"' *"
    upstream = Repo(tmp_path / f"{odd} upstream")
    before = upstream.commit("Start", {"a.c": "int get(int n)\n{\n    log_access(n);\n    return table[n];\n}\n"})
    guarded = "int get(int n)\n{\n    log_access(n);\n    if (n < 0)\n        return -1;\n    return table[n];\n}\n"
    upstream.commit("Fix CVE-2030-1001", {"a.c": guarded})
    upstream.export(before, tmp_path / odd)
    done = run_action(path=odd, upstreams=f"\n  {URL}={odd} upstream \n\n")
    assert done.failed == LATER_STEPS[-1]["name"], done.log
    assert [result["ruleId"] for result in done.results] == ["CVE-2030-1001"]
    assert not (tmp_path / "ran").exists()
    assert not (runner_temp / "upfix-store").exists()


def test_a_scan_that_fails_uploads_nothing_and_its_words_are_no_commands(run_action):
    done = run_action(path="::error::gone")
    assert (done.failed, done.results) == ("Scan", None)
    assert re.fullmatch(r"::stop-commands::(\w{32})\n.*no such tree: ::error::gone\n::\1::\n", done.log)
