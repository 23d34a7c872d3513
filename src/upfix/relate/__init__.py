"""How a fix's patches relate, and which ones its advisory left out."""
