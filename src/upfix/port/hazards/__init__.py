"""Ways in which a port that merges can still be wrong. `port.verify` lists them."""
