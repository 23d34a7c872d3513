from unittest.mock import Mock

from hypothesis import given
from hypothesis import strategies as st
from trees import ported

from upfix.model import Advisory
from upfix.port.culprits import port_without_fault
from upfix.results import FileEdit, Finding, Port, Scan, Status


def findings_and_porter(number):
    """Each of `number` fixes adds a file that is named after it."""

    def port(some):
        return Port(Scan(()), tuple(ported(FileEdit(f.id, None, b""), name=f.id) for f in some), tuple(some))

    findings = [Finding(Advisory(str(n)), "up", ".", Status.MISSING, "") for n in range(number)]
    return findings, Mock(port=Mock(side_effect=port))


def refused_and_tries(number, is_broken):
    findings, porter = findings_and_porter(number)
    tries = set()

    def fault(edits):
        tries.add(present := frozenset(int(edit.path) for edit in edits))
        return "broken" * bool(is_broken(present))

    result = port_without_fault(porter, findings, fault, lambda edits: {})
    assert len(result.mended) + len(result.refusals) == number and not fault(result.edits)
    return {int(refusal.finding.id) for refusal in result.refusals}, len(tries)


@given(st.sets(st.integers(0, 31), max_size=4))
def test_just_the_fixes_that_break_are_refused_in_few_tries(bad):
    refused, tries = refused_and_tries(32, lambda present: present & bad)
    assert refused == bad and tries <= 1 + 7 * len(bad)


def test_of_two_that_clash_the_later_is_refused():
    assert refused_and_tries(6, lambda present: {1, 4} <= present)[0] == {4}


def test_a_fix_that_needs_a_later_one_is_kept():
    assert refused_and_tries(4, lambda present: 2 in present or (0 in present and 3 not in present))[0] == {2}


@given(st.sets(st.integers(0, 31), max_size=4))
def test_each_compiler_error_is_blamed_on_the_fix_that_brings_it(bad):
    findings, porter = findings_and_porter(32)

    def errors(edits):
        return {edit.path: f"{edit.path} is broken" for edit in edits if int(edit.path) in bad}

    result = port_without_fault(porter, findings, lambda edits: "".join(errors(edits)), errors)
    assert {r.finding: r.reason for r in result.refusals} == {findings[n]: f"{n} is broken" for n in bad}
    assert porter.port.call_count == 1 + bool(bad)
