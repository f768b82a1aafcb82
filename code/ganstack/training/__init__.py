"""The loop, and the contract that it has with a recipe."""
