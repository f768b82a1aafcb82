"""The frozen networks through which scores see pictures."""
