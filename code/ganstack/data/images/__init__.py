"""From encoded pictures to cached pixels."""
