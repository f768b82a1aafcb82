"""How work runs on a device: precision, memory, compilation and graphs."""
