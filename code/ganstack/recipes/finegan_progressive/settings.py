"""The settings of progressive FineGAN. A list has one entry for each depth, from 0."""

from typing import Self

from ganstack.recipes.finegan import settings as finegan
from ganstack.toolkit import GanstackError
from ganstack.toolkit.settings import key

_DEEPEST = 5


class Settings(finegan.Settings):
    own_keys = """
        TRAIN.*_PER_DEPTH TRAIN.PAD TRAIN.START_DEPTH TRAIN.END_DEPTH TRAIN.SAVEMODEL_INTERVAL
        TRAIN.BG_LOSS_WT_GLB TRAIN.BG_LOSS_WT_LCL TRAIN.BG_CLASSI_WT TRAIN.DATASET_SIZE
        GAN.FIRST_SIZE
    """
    ignored = """
        TRAIN.MAX_EPOCH TRAIN.BG_LOSS_WT TREE.BASE_SIZE TRAIN.HARDNEG_MAX_ITER
        TRAIN.SNAPSHOT_INTERVAL_HARDNEG
    """
    dropped = "GAN.PATCH_SCALES TRAIN.COEFF.RECONSTRUCTION TRAIN.RECONSTRUCTED_SHARE"

    class TRAIN(finegan.Settings.TRAIN):
        BATCHSIZE_PER_DEPTH: tuple[int, ...] = key(
            (64, 32, 16, 4), "The batch of each device.", 2, 65536
        )
        BLEND_EPOCHS_PER_DEPTH: tuple[int, ...] = key(
            (0, 60, 80, 100), "Epochs in which a depth fades in.", 0
        )
        STABLE_EPOCHS_PER_DEPTH: tuple[int, ...] = key(
            (2, 80, 100, 120), "Epochs that follow those.", 0
        )
        PAD: tuple[int, ...] = key(
            (30, 26, 21, 10), "The margin around a box, in the photo's pixels.", 0
        )
        START_DEPTH = key(0, "The first depth. Each doubles the size.", 0, _DEEPEST)
        END_DEPTH = key(3, "The last. A run can go on as far as its lists went.", 0, _DEEPEST)
        SAVEMODEL_INTERVAL = key(8000, "Steps between snapshots, as SNAPSHOT_INTERVAL is.", 1)
        BG_LOSS_WT_GLB = key(1.0, "Weight of the global background discriminator.", 0)
        BG_LOSS_WT_LCL = key(9.0, "Weight of the local one's real or fake head.", 0)
        BG_CLASSI_WT = key(1.0, "Weight of its background or subject head.", 0)
        DATASET_SIZE = key(-1, "Train on a fixed random choice of so many; -1 for all.", -1)
        BATCH_SIZE = key(0, "A cap on the batch of every depth; 0 for none.", 0, 65536)
        NET_G = key("", "A generator, model or run to start from or to evaluate.", form="path")
        NET_D = key("", "Discriminator i starts from `<NET_D><i>_depth<k>.pth`.", form="path")

    class GAN(finegan.Settings.GAN):
        FIRST_SIZE = key(32, "Size of the pictures at depth 0.", choices=(16, 32))

    @property
    def depths(self) -> int:
        """How many the networks have layers for: one for each batch size."""
        return len(self.TRAIN.BATCHSIZE_PER_DEPTH)

    def size_at(self, depth: int) -> int:
        return self.GAN.FIRST_SIZE << depth

    def checked(self) -> Self:
        super().checked()
        train = self.TRAIN
        if train.START_DEPTH > train.END_DEPTH:
            raise GanstackError(
                f"TRAIN.START_DEPTH is {train.START_DEPTH}, which lies beyond TRAIN.END_DEPTH "
                f"{train.END_DEPTH}. Change one of the two."
            )
        for name in (name for name, value in self.items() if isinstance(value, tuple)):
            if not train.END_DEPTH < (count := len(self[name])) <= _DEEPEST + 1:
                raise GanstackError(
                    f"{name} has {count} entries, but needs one for each depth from 0 to "
                    f"TRAIN.END_DEPTH, which is {train.END_DEPTH}, and takes up to {_DEEPEST + 1}. "
                    "A run that has begun has layers only for the depths that it listed."
                )
        if (least := 2 << self.depths) > self.GAN.GF_DIM:
            raise GanstackError(
                f"GAN.GF_DIM is {self.GAN.GF_DIM}, but each depth halves it, so the {self.depths} "
                f"of TRAIN.BATCHSIZE_PER_DEPTH need at least {least}. Change one of the two."
            )
        for depth in range(train.START_DEPTH, train.END_DEPTH + 1):
            if not (train.STABLE_EPOCHS_PER_DEPTH[depth] or train.BLEND_EPOCHS_PER_DEPTH[depth]):
                raise GanstackError(
                    f"Depth {depth} has no epochs. Give it some in TRAIN.STABLE_EPOCHS_PER_DEPTH."
                )
        if train.DATASET_SIZE in (0, 1):
            raise GanstackError("TRAIN.DATASET_SIZE takes 2 or more, or -1 for all the pictures.")
        cap = train.BATCH_SIZE or max(train.BATCHSIZE_PER_DEPTH)
        return self.replace({"TRAIN.BATCH_SIZE": cap})
