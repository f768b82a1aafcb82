"""Layers and losses that recipes share."""
