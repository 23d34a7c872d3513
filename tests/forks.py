"""One function in several languages, and changes to it that are marked in its text."""

from library import Upstream

FUNCTIONS = {
    "c": "int load(struct pkt *pkt, char *out, int room)\n{\n    int len = pkt_size(pkt);\n    pkt_trace(pkt, out);\n"
    "%s    pkt->reads += 1;\n    return pkt_finish(pkt, room);\n}\n",
    "py": "def load(pkt, out, room):\n    size = pkt.size()\n    pkt.trace(out)\n"
    "%s    pkt.reads += 1\n    return pkt.finish(room)\n",
    "js": "function load(pkt, out, room) {\n    let size = pkt.size();\n    pkt.trace(out);\n"
    "%s    pkt.reads += 1;\n    return pkt.finish(room);\n}\n",
    "rb": "def load(pkt, out, room)\n    size = pkt.size\n    pkt.trace(out)\n"
    "%s    pkt.reads += 1\n    pkt.finish(room)\nend\n",
    "php": "<?php\nfunction load($pkt, $out) {\n    $size = $pkt->size();\n    $pkt->trace($out);\n"
    "%s    $pkt->reads += 1;\n    return $pkt->finish($size);\n}\n",
    "rs": "fn load(pkt: &mut Pkt, room: u8) -> u8 {\n    let len = pkt.size();\n    pkt.trace(len);\n"
    "%s    pkt.reads += 1;\n    pkt.finish(room)\n}\n",
}
FUNCTIONS["cc"] = FUNCTIONS["c"]


def source(suffix, lines):
    return FUNCTIONS[suffix] % "".join(f"    {line}\n" for line in lines.split("\n"))


def upstream_of(folder, suffix, change):
    """`change` has what the fix removes as `[-...-]`, and what it adds as `[+...+]`."""
    return Upstream(folder, *(source(suffix, side) for side in sides(change)), path=f"load.{suffix}")


def sides(change):
    for dropped, kept in ("+-", "-+"):
        head, *rest = change.split(f"[{dropped}")
        text = head + "".join(piece.partition(f"{dropped}]")[2] for piece in rest)
        yield text.replace(f"[{kept}", "").replace(f"{kept}]", "")
