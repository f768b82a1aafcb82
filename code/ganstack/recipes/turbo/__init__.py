"""A light generator against small heads on a frozen, pretrained network."""
