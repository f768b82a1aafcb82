"""Sinks of the one event stream that a run emits."""
