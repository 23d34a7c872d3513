"""Online sources of advisories: one interface, and a file for each service."""
