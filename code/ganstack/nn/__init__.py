"""Layers and networks that recipes share."""
