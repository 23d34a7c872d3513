"""Every git call."""
