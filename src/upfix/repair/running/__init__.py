"""Building and running variants: with the user's own commands, and in faster ways that agree with them."""
