"""`upfix identify`."""

from upfix.cli.options import Catalogues, TextOrJson, Tree


def identify(
    tree: Tree,
    catalogue: Catalogues = None,
    output_format: TextOrJson = "text",
) -> None:
    """List the copies of other projects in a tree.

    It needs no store and uses no network.
    """
    from upfix.api import identify as api
    from upfix.report.console import print_json
    from upfix.report.inventory import inventory_json, print_inventory, print_inventory_summary

    inventory = api.identify(tree, catalogues=catalogue or ())
    if output_format == "json":
        print_json(inventory_json(inventory))
    else:
        print_inventory(inventory)
    print_inventory_summary(inventory)


COMMANDS = {"identify": identify}
