"""The public Python surface. `ganstack` itself exports it; docs/python.md lists it."""
