"""Everything about training and sampling that is the same for every recipe."""
