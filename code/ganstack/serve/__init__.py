"""The playground page and its HTTP routes. docs/playground.md describes both."""
