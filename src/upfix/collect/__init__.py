"""From advisories and upstream history to patches."""
