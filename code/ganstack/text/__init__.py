"""The tokeniser and the text encoders."""
