"""Times `upfix scan` on trees of your own, beside packing each with tar and gzip.

    UPFIX_HOME=STORE python bench/scan.py TREE...

Collect into the store and scan any one tree first, so that upstream's history is indexed.
"""

import sys
from pathlib import Path

from timing import UPFIX, timed

for tree in map(Path, sys.argv[1:]):
    megabytes = sum(path.stat().st_size for path in tree.rglob("*") if path.is_file()) / 1e6
    scan, peer = timed(*UPFIX, "scan", tree), timed("sh", "-c", 'tar -c -C "$0" . | gzip -1', tree)
    print(
        f"{tree.name}: {megabytes:.0f} MB; scan {scan}; tar | gzip -1 {peer}; {scan.seconds / peer.seconds:.2f} times"
    )
