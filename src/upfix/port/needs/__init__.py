"""What ported code uses and the tree lacks: imports and declarations."""
