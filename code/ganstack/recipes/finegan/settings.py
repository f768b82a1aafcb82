"""The settings of FineGAN."""

from typing import Any, Self

from ganstack.toolkit import GanstackError
from ganstack.toolkit.settings import Reconstruction, key


class Settings(Reconstruction):
    own_keys = """
        SUPER_CATEGORIES FINE_GRAINED_CATEGORIES TIED_CODES SAVE_DIR TEST_CHILD_CLASS
        TEST_PARENT_CLASS TEST_BACKGROUND_CLASS TRAIN.BG_LOSS_WT TRAIN.MASK_LOSS_WT
        TRAIN.CHILD_NOISE GAN.MASK_CONTRAST TRAIN.INFO_LOSS_WT TRAIN.HARDNEG_MAX_ITER
        TRAIN.SNAPSHOT_INTERVAL_HARDNEG GAN.PATCH_SCALES
    """

    SUPER_CATEGORIES = key(20, "Parent codes. Each stands for a shape.", 1, 10_000)
    FINE_GRAINED_CATEGORIES = key(200, "Child codes, and background codes.", 2, 10_000)
    TIED_CODES = key(True, "The parent and background codes follow from the child code.")
    SAVE_DIR = key("", "Evaluation writes into `<SAVE_DIR>/images`.", form="path")
    TEST_CHILD_CLASS = key(0, "The child code that evaluation draws.", 0)
    TEST_PARENT_CLASS = key(0, "Its parent code, unless the codes are tied.", 0)
    TEST_BACKGROUND_CLASS = key(0, "Its background code, unless the codes are tied.", 0)

    class TRAIN(Reconstruction.TRAIN):
        BG_LOSS_WT = key(10.0, "Weight of the background's real or fake terms.", 0)
        MASK_LOSS_WT = key(0.0, "Weight of a term that keeps the masks tight. Learns sooner.", 0)
        CHILD_NOISE = key(0.0, "Noise through which D2 must read the child code.", 0)
        INFO_LOSS_WT = key(1.0, "Weight of the two information losses.", 0)
        HARDNEG_MAX_ITER = key(1500, "Steps of the hard-negative phase; 0 leaves it out.", 0)
        SNAPSHOT_INTERVAL_HARDNEG = key(500, "Steps between that phase's snapshots.", 1)
        NET_G = key("", "A generator to go on from, or to evaluate.", form="path")
        NET_D = key("", "Discriminator i is `<NET_D>_<i>.pth` or `<NET_D><i>.pth`.", form="path")
        VIS_COUNT = key(64, "Most pictures in a snapshot's grid.", 1)

    class GAN:
        MASK_CONTRAST = key(0.0, "Makes the masks steeper, and shut at first.", 0, 20)
        PATCH_SCALES = key(1, "Sizes of patch by which backgrounds are judged.", choices=(1, 2))
        GF_DIM = key(64, "The generator's width.", 4, 1024)
        DF_DIM = key(64, "The discriminators' width.", 1, 1024)
        Z_DIM = key(100, "Size of the noise.", 1, 4096)
        R_NUM = key(2, "Residual blocks in the parent and child stages.", 0, 64)
        NETWORK_TYPE = key("default", "Has no effect, as in the original.")

    class TREE:
        BASE_SIZE = key(64, "Half the size of the picture.", choices=(16, 32, 64, 128))
        BRANCH_NUM = key(3, "Has no effect: there are always three stages.")

    @property
    def picture_size(self) -> int:
        return 2 * self.TREE.BASE_SIZE

    @property
    def scene_size(self) -> int:
        """The side of a background as it is judged: unpadded cells tile 126 px, or 250."""
        return self.picture_size - (2 if self.GAN.PATCH_SCALES == 1 else 6)

    @property
    def code_counts(self) -> dict[str, int]:
        children = self.FINE_GRAINED_CATEGORIES
        return {"background": children, "parent": self.SUPER_CATEGORIES, "child": children}

    @property
    def generator_shape(self) -> dict[str, Any]:
        return {
            "width": self.GAN.GF_DIM,
            "z_dim": self.GAN.Z_DIM,
            "parents": self.SUPER_CATEGORIES,
            "children": self.FINE_GRAINED_CATEGORIES,
            "residuals": self.GAN.R_NUM,
            "mask_contrast": self.GAN.MASK_CONTRAST,
        }

    def checked(self) -> Self:
        if self.SUPER_CATEGORIES > self.FINE_GRAINED_CATEGORIES:
            raise GanstackError(
                f"SUPER_CATEGORIES is {self.SUPER_CATEGORIES}, but each parent needs a child and "
                f"FINE_GRAINED_CATEGORIES is {self.FINE_GRAINED_CATEGORIES}. Change one of the two."
            )
        scales, size = self.get("GAN.PATCH_SCALES", 0), self.TREE.BASE_SIZE
        if (scales, size) in ((1, 128), (2, 16)):
            raise GanstackError(
                f"TREE.BASE_SIZE is {size}, but one patch scale takes 16, 32 or 64, and two take "
                f"32, 64 or 128. Change it, or pass --set GAN.PATCH_SCALES={3 - scales}."
            )
        if self.get("TRAIN.COEFF.RECONSTRUCTION") and self.TIED_CODES:
            raise GanstackError(
                "TRAIN.COEFF.RECONSTRUCTION gives each real picture three separate codes, so the "
                "child cannot decide the others. Set it to 0, or pass --set TIED_CODES=false."
            )
        return super().checked()
