"""Looking at runs: reports, comparisons, and their display in a notebook."""
