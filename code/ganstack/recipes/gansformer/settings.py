"""StyleGAN2's settings, and those of the attention."""

from typing import Self

from ganstack.recipes.stylegan2 import settings as stylegan2
from ganstack.toolkit import GanstackError
from ganstack.toolkit.settings import key


class Settings(stylegan2.Settings):
    dropped = "REFINE.LATENTS REFINE.RANDOM_NOISE"

    class GAN(stylegan2.Settings.GAN):
        W_DIM = key(32, "Size of each component's style.", 1, 4096)

    class ATTENTION:
        KIND = key(
            "duplex",
            "In `duplex`, the components first gather their keys from the pixels.",
            choices=("simplex", "duplex"),
        )
        COMPONENTS = key(16, "The parts into which the noise is split.", 2, 64)
        SHIFT = key(False, "Let the components shift the features, as well as scale them.")
        MAX_SIZE = key(256, "Larger feature maps get one style for all their pixels.", 4, 1024)

    def checked(self) -> Self:
        size, count = self.GAN.Z_DIM, self.ATTENTION.COMPONENTS
        if size % count or size == count:
            raise GanstackError(
                f"GAN.Z_DIM is {size}, but each of the {count} ATTENTION.COMPONENTS needs an equal "
                f"share of two values or more. Set GAN.Z_DIM={count * max(2, size // count)}."
            )
        return super().checked()
