"""Which fixes a tree lacks, judged by its code."""
