"""The copies in a tree, for the terminal and as JSON."""

import shlex
import sys
from pathlib import Path

from upfix.git.urls import is_public_name, refusal
from upfix.identify.inventory import IdentifiedCopy, Inventory
from upfix.publishing import public_tree
from upfix.report.plain import count, one_line, printable

_MOST_CLUES = 3
"""For one copy on a terminal. The JSON has all."""


def inventory_json(inventory: Inventory) -> dict[str, object]:
    return {"tree": str(public_tree(inventory.tree)), "copies": inventory.copies, "notices": inventory.notices}


def print_inventory(inventory: Inventory) -> None:
    for copy in inventory.copies:
        place = "The tree itself" if copy.root == "." else copy.root
        title = " ".join(filter(None, (copy.name, copy.release)))
        print(one_line(f"{place}: {title}{', ' if title else ''}{copy.upstream or 'upstream unknown'}"))
        for clue in copy.evidence[:_MOST_CLUES]:
            print("  " + one_line(f"{clue.path} {clue.note}"))
        if more := copy.evidence[_MOST_CLUES:]:
            print(f"  and {len(more):,} more")
        if copy.upstream:
            print("  " + printable(_next_step(inventory.tree, copy.upstream)))
        print()


def print_inventory_summary(inventory: Inventory) -> None:
    sys.stdout.flush()
    for notice in inventory.notices:
        print(one_line(notice), file=sys.stderr)
    print(_totals(inventory.copies), file=sys.stderr)


def _next_step(tree: Path, upstream: str) -> str:
    """`--upstream` trusts its address, and this one may be the tree's word."""
    if refusal(upstream) or not is_public_name(upstream.split("/")[2]):
        return "Not a public https address: give it to --upstream only if you trust it."
    folder = f"./{tree}" if str(tree).startswith("-") else str(tree)
    return "Check: " + shlex.join(["upfix", "scan", folder, "--upstream", upstream])


def _totals(copies: tuple[IdentifiedCopy, ...]) -> str:
    if not copies:
        return "No copy was recognised."
    unknown = sum(copy.upstream is None for copy in copies)
    return f"{count(len(copies) - unknown, 'copy', 'copies')} named, {unknown} with no known upstream."
