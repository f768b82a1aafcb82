"""The files of the original programs."""
