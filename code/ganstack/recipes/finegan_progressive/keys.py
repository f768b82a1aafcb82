"""The keys of progressive FineGAN. A list has one entry for each depth, from 0."""

from collections.abc import Mapping

from ganstack.recipes.finegan import keys as finegan
from ganstack.toolkit import Config, GanstackError
from ganstack.toolkit.keys import Entry, Key, ignoring, value_of

_DEEPEST = 5
_LISTS = (
    Key("TRAIN.BATCHSIZE_PER_DEPTH", (64, 32, 16, 4), "The batch of each device.", 2, 65536),
    Key("TRAIN.BLEND_EPOCHS_PER_DEPTH", (0, 60, 80, 100), "Epochs in which a depth fades in.", 0),
    Key("TRAIN.STABLE_EPOCHS_PER_DEPTH", (2, 80, 100, 120), "Epochs that follow those.", 0),
    Key("TRAIN.PAD", (30, 26, 21, 10), "The margin around a box, in the photo's pixels.", 0),
)
_OWN_KEYS = (
    *_LISTS,
    Key("TRAIN.START_DEPTH", 0, "The first depth. Each doubles the size.", 0, _DEEPEST),
    Key("TRAIN.END_DEPTH", 3, "The last. A run can go on as far as its lists went.", 0, _DEEPEST),
    Key("TRAIN.SAVEMODEL_INTERVAL", 8000, "Steps between snapshots, as SNAPSHOT_INTERVAL is.", 1),
    Key("TRAIN.BG_LOSS_WT_GLB", 1.0, "Weight of the global background discriminator.", 0),
    Key("TRAIN.BG_LOSS_WT_LCL", 9.0, "Weight of the local one's real or fake head.", 0),
    Key("TRAIN.BG_CLASSI_WT", 1.0, "Weight of its background or subject head.", 0),
    Key("TRAIN.DATASET_SIZE", -1, "Train on a fixed random choice of so many; -1 for all.", -1),
    Key("GAN.FIRST_SIZE", 32, "Size of the pictures at depth 0.", choices=(16, 32)),
)
_UNUSED = ("TRAIN.MAX_EPOCH", "TRAIN.BG_LOSS_WT", "TREE.BASE_SIZE")
_UNUSED_PHASE = ("TRAIN.HARDNEG_MAX_ITER", "TRAIN.SNAPSHOT_INTERVAL_HARDNEG")

KEYS = (
    *ignoring(finegan.KEYS, *_UNUSED, *_UNUSED_PHASE),
    *_OWN_KEYS,
    Key("TRAIN.BATCH_SIZE", 0, "A cap on the batch of every depth; 0 for none.", 0, 65536),
    Key("TRAIN.NET_G", "", "A generator, model or run to start from or to evaluate.", form="path"),
    Key("TRAIN.NET_D", "", "Discriminator i starts from `<NET_D><i>_depth<k>.pth`.", form="path"),
)


def claims(entries: Mapping[str, Entry]) -> bool:
    return any(key.name in entries for key in _OWN_KEYS)


def depths(cfg: Config) -> int:
    """How many the networks have layers for: one for each batch size."""
    return len(cfg.TRAIN.BATCHSIZE_PER_DEPTH)


def size_at(cfg: Config, depth: int) -> int:
    return cfg.GAN.FIRST_SIZE << depth


def check(cfg: Config) -> None:
    finegan.check(cfg)
    train = cfg.TRAIN
    if train.START_DEPTH > train.END_DEPTH:
        raise GanstackError(
            f"TRAIN.START_DEPTH is {train.START_DEPTH}, which lies beyond TRAIN.END_DEPTH "
            f"{train.END_DEPTH}. Change one of the two."
        )
    for key in _LISTS:
        if not train.END_DEPTH < (count := len(value_of(cfg, key.name))) <= _DEEPEST + 1:
            raise GanstackError(
                f"{key.name} has {count} entries, but needs one for each depth from 0 to "
                f"TRAIN.END_DEPTH, which is {train.END_DEPTH}, and takes up to {_DEEPEST + 1}. "
                "A run that has begun has layers only for the depths that it listed."
            )
    if (least := 2 << depths(cfg)) > cfg.GAN.GF_DIM:
        raise GanstackError(
            f"GAN.GF_DIM is {cfg.GAN.GF_DIM}, but each depth halves it, so the {depths(cfg)} of "
            f"TRAIN.BATCHSIZE_PER_DEPTH need at least {least}. Change one of the two."
        )
    for depth in range(train.START_DEPTH, train.END_DEPTH + 1):
        if not (train.STABLE_EPOCHS_PER_DEPTH[depth] or train.BLEND_EPOCHS_PER_DEPTH[depth]):
            raise GanstackError(
                f"Depth {depth} has no epochs. Give it some in TRAIN.STABLE_EPOCHS_PER_DEPTH."
            )
    if train.DATASET_SIZE in (0, 1):
        raise GanstackError("TRAIN.DATASET_SIZE takes 2 or more, or -1 for all the pictures.")
    train.BATCH_SIZE = train.BATCH_SIZE or max(train.BATCHSIZE_PER_DEPTH)
