"""Everything that needs a GPU, for a machine that is offline and lent for minutes at a time.

`bundle` runs at home. The other modules run there, on the standard library alone: ganstack is
not installed, and some of the packages that it needs come in the bundle.
"""
