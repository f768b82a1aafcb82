"""The settings of StackGAN++."""

from typing import Self

from ganstack.toolkit import GanstackError
from ganstack.toolkit.settings import Embeddings, Reconstruction, key


class Settings(Reconstruction, Embeddings):
    own_keys = """
        GAN.B_CONDITION GAN.EMBEDDING_DIM TEST.B_EXAMPLE TEST.SAMPLE_NUM TRAIN.COEFF.UNCOND_LOSS
        TRAIN.COEFF.COLOR_LOSS
    """

    class TREE:
        BRANCH_NUM = key(3, "Stages. Each doubles the size.", 1, 5)
        BASE_SIZE = key(64, "Size of the first stage's picture.", choices=(16, 32, 64))

    class GAN:
        B_CONDITION: bool | str = key(
            False, "Draw from text; `auto` if the data has any.", choices=("auto",)
        )
        GF_DIM = key(64, "The generator's width.", 1, 1024)
        DF_DIM = key(64, "The discriminators' width.", 1, 1024)
        Z_DIM = key(100, "Size of the noise.", 1, 4096)
        EMBEDDING_DIM = key(128, "Size of the condition code.", 1, 4096)
        R_NUM = key(2, "Residual blocks in stages 2 and 3.", 0, 64)
        INIT = key(
            "orthogonal",
            "First weights. Narrow networks learn sooner from `normal`, with a deviation of 0.02.",
            choices=("orthogonal", "normal"),
        )
        NETWORK_TYPE = key("default", "Has no effect, as in the original.")

    class TRAIN(Reconstruction.TRAIN):
        NET_G = key("", "A generator, model or run to start from or to evaluate.", form="path")
        NET_D = key("", "Discriminator i starts from `<NET_D><i>.pth`.", form="path")
        VIS_COUNT = key(64, "Most pictures in a snapshot's grid.", 1)
        WRONG_PAIRS = key(
            "captions",
            "Mismatch pictures with other captions, or load other pictures as the original does.",
            choices=("captions", "pictures"),
        )
        DETACH_CONDITION = key(False, "Stop G from moving the code to suit D. Learns sooner.")

        class COEFF(Reconstruction.TRAIN.COEFF):
            KL = key(2.0, "Weight of the condition code's KL term.", 0)
            UNCOND_LOSS = key(0.0, "Weight of the unconditional heads.", 0)
            COLOR_LOSS = key(0.0, "Weight of colour consistency between stages.", 0)

    class TEST:
        B_EXAMPLE = key(True, "Evaluation writes grids; false writes single pictures.")
        SAMPLE_NUM = key(30000, "Pictures that unconditional evaluation writes.", 1)

    @property
    def stages(self) -> int:
        return self.TREE.BRANCH_NUM

    @property
    def sizes(self) -> list[int]:
        return [self.TREE.BASE_SIZE << stage for stage in range(self.stages)]

    def checked(self) -> Self:
        if (least := 1 << (self.stages - 1)) > self.GAN.GF_DIM:
            raise GanstackError(
                f"GAN.GF_DIM is {self.GAN.GF_DIM}, but each stage halves it, so TREE.BRANCH_NUM "
                f"{self.TREE.BRANCH_NUM} needs at least {least}. Change one of the two."
            )
        return super().checked()
