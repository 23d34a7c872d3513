"""What keeps a ported tree ready to build and ship."""
