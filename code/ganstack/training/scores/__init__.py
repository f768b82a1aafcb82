"""Scoring snapshots, and choosing the best."""
