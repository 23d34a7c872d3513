"""The upstream commits that a refused patch builds on."""
