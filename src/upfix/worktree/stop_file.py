"""The file at a tree's top that says that a port is under way. It comes and goes in the same write as the port's edits.

It only names the port's state, which is in the store's folder. So one that came with a download runs no command.
"""

import os
from pathlib import Path

NAME = ".upfix-port"


def is_under_way(tree: Path) -> bool:
    return os.path.lexists(tree / NAME)
