"""Whether upfix may use the network."""

import os


def is_offline(asked: bool = False) -> bool:
    """Did the caller, or `UPFIX_OFFLINE`, rule the network out?"""
    return asked or os.environ.get("UPFIX_OFFLINE", "").strip().lower() not in ("", "0", "false", "no")
