"""Losses that follow the keys of a run and keep state in it."""
