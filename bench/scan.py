"""Times `upfix scan` on trees of your own, beside packing each with tar and gzip.

    UPFIX_HOME=STORE python bench/scan.py TREE...

Collect into the store first. The first scan indexes what it must. The second has an empty cache, as for a new tree.
"""

import os
import sys
from pathlib import Path

from timing import UPFIX, timed

for tree in map(Path, sys.argv[1:]):
    megabytes = sum(path.stat().st_size for path in tree.rglob("*") if path.is_file()) / 1e6
    peer = timed("sh", "-c", 'tar -c -C "$0" . | gzip -1', tree)
    print(f"{tree.name}: {megabytes:.0f} MB\n  {'tar | gzip -1':16}{peer}")
    for name in ("the first scan", "as a new tree", "the same again"):
        if name != "the same again":
            Path(os.environ["UPFIX_HOME"], "cache.sqlite").unlink(missing_ok=True)
        scan = timed(*UPFIX, "scan", tree)
        print(f"  {name:16}{scan} {scan.cpu_seconds / peer.cpu_seconds:6.2f} times its CPU", flush=True)
