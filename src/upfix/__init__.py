"""Find the upstream security fixes that a source tree lacks, and port them."""
