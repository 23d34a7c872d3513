"""A function for each kind of manifest, from its path and text to the `Claim`s that it makes."""
