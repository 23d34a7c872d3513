"""The syntax of JavaScript, PHP and Ruby, by their interpreters. Each stops at a file's first error."""

import re

from upfix.checks.declared import declared_level, is_transpiled, package_json
from upfix.checks.interface import Diagnosis, Diagnostic, Job, require_explained

_MODULE_SYNTAX = re.compile(rb"(?m)^(import\s+[\w{*'\"]|export\s)")
# `ruby -c` would load the libraries that the file's own first line asks for.
_COMPILE_RUBY = 'RubyVM::InstructionSequence.compile(File.read(ARGV[0], encoding: "UTF-8"), ARGV[0])'


def diagnose_javascript(job: Job) -> Diagnosis:
    (path,) = job.paths
    original = job.change.before.read(path) or job.tree.read(path)
    is_module = package_json(job.tree, path).get("type") == "module" or _MODULE_SYNTAX.search(original)
    name = "file.mjs" if path.endswith(".mjs") or (is_module and not path.endswith(".cjs")) else "file.cjs"
    doubt = "the package is built with a transpiler" if is_transpiled(job.tree, path) else ""
    return _diagnose(
        job, ["--check"], name, r"(?s)file\.[cm]js:(?P<line>\d+)\n.*?\nSyntaxError: (?P<text>[^\n]*)", doubt
    )


def diagnose_php(job: Job) -> Diagnosis:
    return _diagnose(
        job, ["-n", "-l"], "file.php", r"(?:Parse|Fatal) error: +(?P<text>.*) in \S+ on line (?P<line>\d+)"
    )


def diagnose_ruby(job: Job) -> Diagnosis:
    error = r"file\.rb:(?P<line>\d+): (?!warning)(?P<text>.*?)(?: \(SyntaxError\))?\n"
    return _diagnose(job, ["--disable-gems", "-e", _COMPILE_RUBY], "file.rb", error)


def _diagnose(job: Job, options: list[str], name: str, pattern: str, doubt: str = "") -> Diagnosis:
    (path,) = job.paths
    succeeded, output = job.run([*options, name], {name: job.tree.read(path)})
    found = []
    if not succeeded and (error := re.search(pattern, output)):
        doubt = doubt or job.doubt_if_older(declared_level(job.tree, path)[0], "--version")
        found.append(Diagnostic(path, int(error["line"]), error["text"], doubt=doubt))
    require_explained(succeeded, output, found)
    return Diagnosis(found)
