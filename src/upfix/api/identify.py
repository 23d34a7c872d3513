"""Whose code does a tree hold?"""

from collections.abc import Sequence
from pathlib import Path

from upfix.errors import InputError
from upfix.identify.catalogue import Catalogue
from upfix.identify.inventory import Inventory, take_inventory


def identify(tree: Path | str, *, catalogues: Sequence[Path | str] = ()) -> Inventory:
    """List the copies of other projects in the folder `tree`. This uses no store and no network.

    `catalogues` are TOML files of further projects to know.
    """
    tree = Path(tree)
    if not tree.is_dir():
        raise InputError(f"{tree} is not a folder")
    return take_inventory(tree, Catalogue(map(Path, catalogues)))
