"""Search for an edit that passes the user's tests."""
