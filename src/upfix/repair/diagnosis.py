"""A tree as the search finds it: what may be edited, what fails, and where the fault may be."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from upfix.code.languages import language_of
from upfix.errors import InputError
from upfix.repair import locate, trial
from upfix.repair.editable import editable, is_test_or_build, read_sources
from upfix.repair.flaky import FlakyTests
from upfix.repair.overfitting import objection
from upfix.repair.place import Place
from upfix.repair.project import Project
from upfix.repair.running.methods import Method, c_methods, failing_program, python_methods
from upfix.repair.running.pool import Outcome
from upfix.repair.running.tracing import Trace, Tracer
from upfix.repair.running.workspace import Workspace
from upfix.repair.suite import TestCase, cases_in, expected_exception, failed_assertions, failing_cases
from upfix.repair.symptoms import Fault, Symptoms, crashed, own_frames, read_stacks, read_symptoms
from upfix.repair.variant import Mutation, Variant

_TRACED_CASES = 8
_TRACING_SLOWDOWN = 5
_MARK = b"upfix_was_compiled"


class Diagnosis:
    def __init__(self, workspace: Workspace, new_workspace: Callable[[], Workspace], at: Sequence[str]) -> None:
        """Builds and tests the tree in `workspace`."""
        self._workspace, self.new_workspace = workspace, new_workspace
        self.task = task = workspace.task
        sources = read_sources(workspace.box.root)
        self._locations = [locate.read_location(spec, sources) for spec in at]
        code = editable(sources, (task.build, "" if task.judged_by_output else task.command))
        for location in self._locations:
            if is_test_or_build(location.path):
                raise InputError(f"--at: {location.path} is a test or a build file, and those are never edited")
            code[location.path] = sources[location.path]
        if not code:
            raise InputError(f"{task.tree} holds no C, C++ or Python code outside its tests and build files")
        self._tests = {path: source for path, source in sources.items() if path not in code}
        self.baseline = trial.measure(workspace)
        self.root = Variant(code if task.build or not self.baseline.always_failing else self._used_by_test(code))
        self.flaky_tests = FlakyTests(list(self.baseline.failures), new_workspace)
        self.build_seconds = self.baseline.build_seconds
        self.symptoms = self._symptoms(self.baseline.outcome)
        self.project = Project(self.root.start)
        self.trace = Trace()
        self.test_cases = [] if task.judged_by_output else cases_in(self._tests)
        self._suspicion = locate.from_locations(self._locations)

    def localise(self) -> list[Method]:
        """Find the suspect lines. Gives the methods that may suit their language and the build."""
        cases, start = self.test_cases, time.monotonic()
        with closing(self.new_workspace()) as workspace:
            tracer = Tracer(workspace, self.root.start, cases)
            self.build_seconds += time.monotonic() - start
            if not (self.task.judged_by_output and self._locations):
                suspicion = self._traced(tracer, failing_cases(cases, self.symptoms, self._tests))
                self._suspicion = self._suspicion or suspicion
        # One method runs all variants, so they are all in the language of the likeliest line.
        python = language_of(self.suspects()[0][0]).indented
        self._suspicion = {path: t for path, t in self._suspicion.items() if language_of(path).indented == python}
        if python:
            return list(python_methods(self.task, self.trace.plan))
        program = failing_program(self.task, self.trace.programs, set().union(*self.baseline.failures))
        return list(c_methods(self.task, tracer.compiler_calls, program))

    def suspects(self) -> list[tuple[str, int]]:
        """Paths and lines, the likeliest first."""
        rows = sorted((cost, path, line) for path, table in self._suspicion.items() for line, cost in table.items())
        return [(path, line) for _, path, line in rows]

    def crash_sites(self) -> list[tuple[str, int]]:
        runs = self.baseline.outcome.runs.values()
        stacks = self.symptoms.stacks[:1] if self.symptoms.fault or any(map(crashed, runs)) else ()
        stacks = () if self.symptoms.fault in (Fault.LEAK, Fault.HANG) else stacks
        return [(f.path, f.line) for stack in stacks for f in own_frames(stack, self.root.start)]

    def places(self, variant: Variant, outcome: Outcome) -> list[Place]:
        """Where to mutate a variant, which had this outcome."""
        files = {path: variant.source(path) for path in self._suspicion}
        suspicion = {
            path: locate.carried(table, variant.start[path], files[path]) if path in variant.changed else table
            for path, table in self._suspicion.items()
        }
        # A variant's run under a test runner prints next to nothing.
        symptoms = self._symptoms(outcome) if variant.steps and not self.trace.plan else self.symptoms
        if variant.steps and symptoms.fault and self.symptoms.stacks and not (self._locations or self.trace.plan):
            # Variants run without a symbolizer, and this one may crash at a new place.
            self._workspace.put(variant.changed)
            self._workspace.build()
            symptoms = self._symptoms(trial.run_cases(self._workspace, outcome.failing[:1]))
            alike = {path: dict.fromkeys(table, 0.0) for path, table in suspicion.items()}
            suspicion = locate.with_symptoms(alike, symptoms, files)
        found = locate.places(self.project, suspicion, files, symptoms, confined=bool(self._locations))
        return [replace(place, try_out=partial(self._failure, variant)) for place in found]

    def _failure(self, parent: Variant, mutation: Mutation) -> str:
        variant, workspace = parent.mutated(mutation), self._workspace
        if reason := objection(variant, self.symptoms.inputs, self.crash_sites()):
            return reason
        workspace.put(variant.changed)
        if not (build := workspace.build()).ok:
            return f"it does not build: {trial.cause(build)}"
        for case in self.task.cases:
            if self.task.score(case, run := workspace.test(case)) < 1:
                given = f" on the input {case.stdin[:200]!r}" if self.task.judged_by_output else ""
                return f"a test {run.ending}{given}, and printed:\n{run.tail()}"
        return ""

    def _used_by_test(self, code: dict[str, bytes]) -> dict[str, bytes]:
        """With no build command, an edit of C or C++ counts only if the test command compiles."""
        workspace, scripts = self._workspace, {path: code[path] for path in code if language_of(path).indented}
        if len(scripts) == len(code):
            return code
        workspace.put(dict.fromkeys(code.keys() - scripts.keys(), b"#error %b\n" % _MARK))
        run = workspace.test(self.task.cases[0], workspace.compiler_flags(""))
        workspace.put({})
        if workspace.compiler_calls() or _MARK in run.stdout + run.stderr:
            return code
        if not scripts or any(location.path not in scripts for location in self._locations):
            raise InputError(
                f"`{self.task.command}` compiles nothing, so no edit can change its result: give --build CMD. "
                f"It {run.ending}: {trial.cause(run)}"
            )
        return scripts

    def _symptoms(self, outcome: Outcome) -> Symptoms:
        failing = [(self.task.cases[index], outcome.runs[index]) for index in outcome.failing]
        return read_symptoms((case.stdin, case.expected, run) for case, run in failing)

    def _traced(self, tracer: Tracer, failing: Sequence[TestCase]) -> locate.Suspicion:
        outcome, code, trace = self.baseline.outcome, self.root.start, Trace()
        ended = {index: run for index, run in outcome.runs.items() if not run.stopped}
        seconds = 1 + _TRACING_SLOWDOWN * max((run.cpu_seconds for run in ended.values()), default=0.2)
        if tracer.built and self.task.judged_by_output:
            failed = [index for index in outcome.failing if index in ended] or outcome.failing[:1]
            passed = [index for index in ended if index not in failed]
            for spectra, group in ((trace.failing, failed), (trace.passing, passed)):
                spectra += [tracer.whole(self.task.cases[index], seconds) for index in group[:_TRACED_CASES]]
        elif tracer.built:
            seconds = max(seconds, self.task.timeout) if self.task.runs_pytest else seconds
            trace = tracer.parts(self.task.cases[0], seconds, failing, crashes=crashed(outcome.runs[0]))
        if not any(own_frames(stack, code) for stack in self.symptoms.stacks):
            self.symptoms = replace(self.symptoms, stacks=(*read_stacks(trace.stack), *self.symptoms.stacks))
        assertions = failed_assertions(self.symptoms, self._tests)
        tests = assertions or b"\n".join(case.text for case in trace.cases)
        missed = self.symptoms.not_raised or expected_exception(assertions)
        # A project that counts its allocations itself prints no report.
        counts_leaks = any("leak" in case.name.lower() for case in trace.cases)
        fault = self.symptoms.fault or (Fault.LEAK if counts_leaks else None)
        self.trace, self.symptoms = trace, replace(self.symptoms, tests=tests, fault=fault, not_raised=missed)
        suspicion = locate.from_spectra(trace.failing, trace.passing, code, hangs=self.symptoms.fault is Fault.HANG)
        return locate.with_definitions(locate.with_symptoms(suspicion, self.symptoms, code), trace.imported, code)
