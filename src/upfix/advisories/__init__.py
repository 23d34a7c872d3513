"""Advisory formats and feeds."""
