"""Trained models, and what can be done with them."""
