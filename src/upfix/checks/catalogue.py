"""Every checker, in the order in which they run."""

from upfix.checks.checkers import c, go, java, levels, links, python, rust, scripts, typescript
from upfix.checks.interface import Checker

CHECKERS = (
    Checker("gcc", ("C", "C++"), c.diagnose, ("gcc", "clang")),
    Checker("javac", ("Java",), java.diagnose, ("javac",), takes_many=True),
    Checker("go", ("Go",), go.diagnose, ("go",), takes_many=True),
    Checker("rustc", ("Rust",), rust.diagnose, ("rustc",)),
    Checker("tsc", ("TypeScript",), typescript.diagnose, ("tsc",), takes_many=True),
    Checker("node", ("JavaScript",), scripts.diagnose_javascript, ("node",), sees_users=False),
    Checker("php", ("PHP",), scripts.diagnose_php, ("php",), sees_users=False),
    Checker("ruby", ("Ruby",), scripts.diagnose_ruby, ("ruby",), sees_users=False),
    Checker("python", ("Python",), python.diagnose),
    Checker("relative imports", tuple(links.IMPORTS), links.diagnose),
    Checker("language level", tuple(levels.FEATURES), levels.diagnose, sees_users=False),
)
