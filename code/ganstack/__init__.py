"""Train and prompt stacked text-to-image GANs."""

__version__ = "0.1.0"
