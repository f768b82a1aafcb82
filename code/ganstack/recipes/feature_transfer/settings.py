"""The settings of feature transfer."""

from ganstack.toolkit.settings import Config, key


class Settings(Config):
    ignored = (
        "DATA.SKIP_BAD DATA.CACHE DATA.FLIP DATA.FLIP_VERTICAL DATA.PAD DATA.STRETCH DATA.NEAREST "
        "DATA.BACKGROUND TRAIN.RECOMPUTE SCORE.FEATURES SCORE.MATCHER SCORE.METRICS SCORE.SAMPLES"
    )

    DATA_DIR = key("", "The HDF5 file of features, or `builtin:relations`.", form="path")

    class GAN:
        GF_DIM = key(8192, "Width of the encoder and of the decoder.", 1, 65536)
        DF_DIM = key(256, "Width of the critic.", 1, 65536)
        Z_DIM = key(16, "Values that the encoder keeps of a.", 1, 65536)
        DROPOUT = key(0.5, "The share of the wide layers' units that training drops.", 0, 0.99)
        Z_DROPOUT = key(0.5, "The same for the encoder's values.", 0, 0.99)
        LINEAR_OUTPUT = key(False, "No leaky ReLU on y. It suits features that are often negative.")

    class TRAIN(Config.TRAIN):
        BATCH_SIZE = 128
        MAX_EPOCH = 300
        SNAPSHOT_INTERVAL = key(10, "Epochs between snapshots.", 1)
        NET_G = key("", "A run or a model to start from, or to evaluate.", form="path")
        LR = key(1e-4, "The first learning rate of every network.", 0, 1)
        LR_DECAY_EPOCH = key(20, "Epochs after which it halves, down to 1e-6.", 1)
        CRITIC_STEPS = key(5, "Updates of the critic on each batch.", 1, 100)

        class COEFF:
            L1 = key(100.0, "Weight of the distance from the real features.", 0)
            AC = key(0.1, "Weight of the predicate's cross-entropy.", 0)
            GP = key(10.0, "Weight of the critic's gradient penalty.", 0)

    class TEST:
        SETTING = key(
            "wholedata",
            "A new row for each item, or 15 for each of a predicate's first few.",
            choices=("wholedata", "lowshot"),
        )
        PAIRS = key("own", "Whose random pairs an item gets as a.", choices=("own", "any"))
