"""Running other people's code: in a scratch copy of a tree, under limits, and confined."""

from upfix.sandbox.confinement import Confinement, choose_confinement, require_confinement
from upfix.sandbox.runner import DEFAULT_LIMITS, Limits, Run, Sandbox

__all__ = ["DEFAULT_LIMITS", "Confinement", "Limits", "Run", "Sandbox", "choose_confinement", "require_confinement"]
