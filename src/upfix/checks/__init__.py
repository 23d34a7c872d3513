"""What compilers and checkers say of a tree before and after some edits. None of the tree's code is run."""
