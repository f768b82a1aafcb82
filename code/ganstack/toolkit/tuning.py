"""What follows the keys of `settings.Tuning`: taking a model over, and holding parts still."""

from ganstack.training.tuning import State, carry_discriminator, fits, restore, restrict

__all__ = ["State", "carry_discriminator", "fits", "restore", "restrict"]
