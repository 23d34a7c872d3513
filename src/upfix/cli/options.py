"""Options that several commands share."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import typer

from upfix.errors import UpfixError


def stored_ids() -> list[str]:
    """What a shell offers for an id. This makes no store, and a broken one offers nothing."""
    from upfix.store.database import default_home, open_store
    from upfix.store.fixes import ids_having

    with suppress(UpfixError, OSError):
        if any(default_home().iterdir()):
            with open_store() as store:
                # The shell evaluates what it is offered, and ids come from advisories.
                return [name for name in ids_having(store, "upstream") if re.fullmatch(r"[\w.:-]+", name)]
    return []


Tree = Annotated[Path, typer.Argument(metavar="TREE", help="Any folder, with or without git history.")]
MinCvss = Annotated[
    float, typer.Option(metavar="SCORE", help="Leave out fixes that score lower. One with no score always counts.")
]
NoConfig = Annotated[bool, typer.Option("--no-config", help="Do not read the tree's upfix.toml.")]
Ids = Annotated[
    list[str] | None,
    typer.Argument(metavar="[ID]...", help="Advisory ids or upstream commits.", autocompletion=stored_ids),
]
Upstreams = Annotated[
    list[str] | None,
    typer.Option("--upstream", metavar="URL|PATH|URL=PATH", help="An upstream repository. May be repeated."),
]
Mirror = Annotated[
    str | None,
    typer.Option(
        "--mirror",
        metavar="DIR|URL",
        help="Take upstreams from a folder of clones, or from a server that mirrors them (also UPFIX_MIRROR).",
    ),
]
Catalogues = Annotated[
    list[Path] | None,
    typer.Option("--catalogue", metavar="FILE", help="Further projects to know, in TOML. May be repeated."),
]
Offline = Annotated[bool, typer.Option("--offline", help="Use no network (also UPFIX_OFFLINE=1).")]
SandboxKind = Annotated[
    Literal["auto", "bubblewrap", "landlock", "none"] | None,
    typer.Option("--sandbox", help="What confines builds and tests; none runs them with your rights (UPFIX_SANDBOX)."),
]
TextOrJson = Annotated[Literal["text", "json"], typer.Option("--format", help="How to print the result.")]
