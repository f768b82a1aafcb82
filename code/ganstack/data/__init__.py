"""One small source per layout, one record type, one loader."""
