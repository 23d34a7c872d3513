"""Marks for tests that need one kind of confinement."""

import pytest

from upfix.sandbox.confinement import Confinement, obstacle


def needs_confinement(kind):
    reason = obstacle(Confinement(kind))
    return pytest.mark.skipif(bool(reason), reason=f"{kind}: {reason}")


def each_confinement(*kinds):
    return [pytest.param(Confinement(kind), marks=needs_confinement(kind), id=kind) for kind in kinds]
