"""Faster forms of plain layers, with the same parameters and function."""
