"""The settings that recipes share. A recipe's own class derives from those that it uses."""

import re
from typing import ClassVar, Self

from ganstack.config.sections import Declared, key
from ganstack.errors import GanstackError

MAX_SAMPLES = 200_000
INCEPTION, SMALL = "inception_v3", "small"
FRAMING_KEYS = ("DATA.PAD", "DATA.STRETCH", "DATA.NEAREST", "DATA.BACKGROUND")
"""With a `View`, they decide what a model sees of a picture."""
_LOSSES = ("non-saturating", "minimax", "hinge", "relativistic", "wasserstein")


class Config(Declared):
    """What every recipe has, and the engine reads."""

    needs_data: ClassVar[bool] = True

    RECIPE = key("", "A recipe's name, or its `.py` file. Without it, the other keys decide.")
    DATASET_NAME = key("birds", "Names the run folder; picks an LSUN category or ImageNet subset.")
    CONFIG_NAME = key("", "Names the run folder.")
    DATA_DIR = key(
        "", "The data, in any known layout, or `builtin:birds` or `:squares`.", form="path"
    )
    CUDA = key(True, "Use a GPU if there is one.")
    GPU_ID = key(
        "",
        "The GPUs to train on, such as `0,1`; `mps` for Apple's; -1 for the CPU.",
        form="devices",
    )
    WORKERS = key(6, "Threads that read batches ahead. Results do not depend on it.", 0, 256)
    SEED = key(-1, "Decides every random draw. -1 picks one and records it.", -1, 2**63 - 1)
    VISDOM = key(False, "Show live windows on a visdom server.")
    VISDOM_HOST = key(
        "", "Its host, by default this machine. Setting it turns visdom on.", form="host"
    )
    VISDOM_PORT = key(0, "Its port; 0 means 8097. Setting it turns visdom on.", 0, 65535)

    class DATA:
        SKIP_BAD = key(False, "Leave out pictures that the recipe cannot use, and unread files.")
        CACHE = key(True, "Decode and shrink each picture once, into a cache on disk.")
        FLIP = key(True, "Mirror half of the training pictures.")
        FLIP_VERTICAL = key(False, "Turn half of them upside down, as suits maps or microscopy.")
        PAD = key(False, "Pad whole pictures to the model's shape, in place of cropping them.")
        STRETCH = key(False, "Stretch whole pictures to that shape, in place of cropping them.")
        NEAREST = key(False, "Resize by nearest neighbour, which keeps pixel art crisp.")
        BACKGROUND = key("white", "The colour behind transparency and padding.")

    class TRAIN:
        FLAG = key(True, "Train; false evaluates.")
        BATCH_SIZE = key(64, "Pictures in a batch, on each device.", 1, 65536)
        MAX_EPOCH = key(600, "Stop after this many epochs.", 1)
        MAX_STEPS = key(0, "Stop at this step; 0 for no limit.", 0)
        MAX_MINUTES = key(0.0, "Stop after this much time in steps, over all resumes.", 0)
        SNAPSHOT_INTERVAL = key(2000, "Steps between snapshots.", 1)
        LOG_INTERVAL = key(100, "Steps between logged losses.", 1)
        LOG_GRADIENTS = key(False, "Log the norm of each update's gradient with the losses.")
        LOG_WEIGHTS = key(False, "Give TensorBoard histograms of the weights at each snapshot.")
        GRAD_CLIP = key(0.0, "Bound on the norm of each update's gradient; 0 for none.", 0)
        KEEP_CHECKPOINTS = key(2, "How many of the newest checkpoints stay; 0 keeps all.", 0)
        MAX_SKIPPED = key(20, "Stop once a loss is not finite this many times in a row.", 1)
        PRECISION = key(
            "auto",
            "`auto` is the fastest on a GPU, and float32 on the CPU but for turbo.",
            choices=("auto", "float32", "tf32", "bfloat16", "float16"),
        )
        COMPILE: bool | str = key(
            "auto",
            "Compile the networks, in place of CUDA graphs. `auto`: long GPU runs without graphs.",
            switch=True,
        )
        CUDA_GRAPHS = key(True, "Replay steps as CUDA graphs, on one GPU with one batch a step.")
        DETERMINISTIC = key(False, "Repeat bit for bit on a GPU too, at a cost in speed.")
        ACCUMULATE = key(1, "Batches whose gradients each device averages for a step.", 1, 1024)
        RECOMPUTE = key(False, "Save memory by running blocks again in the backward pass.")

    class SCORE:
        FEATURES = key(
            "auto",
            "The network that scores. `auto`: a pretrained one that takes no part in training.",
            form="name or path",
        )
        MATCHER = key(
            "",
            "The network that matches pictures with captions, for R-precision.",
            form="name or path",
        )
        METRICS = key("", "Metrics to log, such as `fid, is`. By default, all that apply.")
        SAMPLES = key(0, "Samples to score; 0 keeps the cost below training's.", 0, MAX_SAMPLES)
        INTERVAL = key(0, "Fewest steps between scored snapshots. The last is scored.", 0)

    def checked(self) -> Self:
        if self.DATA.PAD and self.DATA.STRETCH:
            raise GanstackError("DATA.PAD and DATA.STRETCH are both true. Choose one of them.")
        return super().checked()


class Adversarial(Config):
    """Two players, and an averaged generator."""

    class TRAIN(Config.TRAIN):
        GENERATOR_LR = key(2e-4, "The generator's learning rate.", 0, 1)
        DISCRIMINATOR_LR = key(2e-4, "The discriminators' learning rate.", 0, 1)
        G_ITER = key(1, "Updates of the generator for every D_ITER of the discriminators.", 1, 100)
        D_ITER = key(1, "Updates of the discriminators for every G_ITER of the generator.", 1, 100)

        class EMA:
            DECAY = key(0.999, "Decay of the averaged generator; 0 turns averaging off.", 0, 1)
            HALF_LIFE = key(0.0, "Its half-life in thousands of pictures, in place of DECAY.", 0)
            RAMP = key(0.0, "Cap its half-life at this share of the steps so far; 0: no cap.", 0)
            BATCHES = key(16, "Batches from which its batch-norm statistics are measured.", 1)


class Upgrades(Adversarial):
    """What `AdversarialLoss` follows."""

    class TRAIN(Adversarial.TRAIN):
        LOSS = key("non-saturating", "The adversarial loss.", choices=_LOSSES)
        PENALTY_INTERVAL = key(1, "Steps between penalties, which grow to make up for it.", 1)
        SPECTRAL_NORM = key(False, "Normalise the discriminators' weights spectrally.")

        class AUGMENT:
            POLICY = key("", "Transforms of what D sees, such as `ada` or `cutout`.")
            STRENGTH = key(-1.0, "The chance of each. -1: adaptive for ADA's, else 1.", -1, 1)
            TARGET = key(0.0, "ADA: hold the mean sign of real logits here, such as 0.6.", 0, 1)
            KIMG = key(500.0, "Thousands of pictures that ADA needs from 0 to 1.", 0.001)

        class COEFF:
            R1 = key(0.0, "Gamma of the gradient penalty on real pictures.", 0)
            R2 = key(0.0, "Gamma of the gradient penalty on generated pictures.", 0)
            GP = key(0.0, "Weight of WGAN-GP's penalty on mixes of the two.", 0)
            MATCHING = key(0.0, "Weight of DF-GAN's matching-aware penalty.", 0)
            DIVERSITY = key(0.0, "Weight of making the samples of one caption differ.", 0)


class Reconstruction(Upgrades):
    """What `ReconstructionLoss` follows."""

    class TRAIN(Upgrades.TRAIN):
        RECONSTRUCTED_SHARE = key(0.5, "The share of each batch that redraws one.", 0.01, 1)

        class COEFF(Upgrades.TRAIN.COEFF):
            RECONSTRUCTION = key(0.0, "Weight of redrawing real pictures. Learns sooner.", 0)


class Tuning(Config):
    """How a run goes on from the model TRAIN.NET_G. Parts have names such as `G.mapping`."""

    class TUNE:
        SINGULAR = key("", "Parts whose singular values are all that their network learns.")
        FREEZE = key("", "Parts that stay as they are.")
        KEEP_D = key(True, "Carry the discriminator over, from a run or NVIDIA's snapshot.")
        PARTIAL = key(False, "Keep this config's sizes, and take only the tensors that fit them.")
        MAX_COPIES = key(1.0, "Stop once more than this share of samples copy a picture.", 0, 1)


class Attributes(Config):
    """The data's records get their attributes."""


class Framing(Config):
    class DATA(Config.DATA):
        ZOOM = key(1.0, "Enlarge pictures this much before their random crop.", 1, 2)


class Shapes(Framing):
    """What `follow_data` resolves, and a `Canvas` is made of."""

    IMSIZE = key(64, "The longer side of the pictures.", 1)

    class DATA(Framing.DATA):
        CHANNELS = key("auto", "`auto` follows the data.", choices=("auto", "grey", "rgb", "rgba"))
        SHAPE = key("auto", "`square`, or a width and height such as `48x32`; `auto` as the data.")

    @property
    def proportions(self) -> tuple[int, int] | None:
        """The width and height of DATA.SHAPE, unless that is `auto`."""
        text = self.DATA.SHAPE.strip().lower().replace("square", "1x1")
        if sides := re.fullmatch(r"([1-9][0-9]{0,4}) *[x\u00d7*:,] *([1-9][0-9]{0,4})", text):
            return int(sides[1]), int(sides[2])
        return None

    def checked(self) -> Self:
        if not self.proportions and self.DATA.SHAPE.strip().lower() != "auto":
            raise GanstackError(
                f"DATA.SHAPE is {self.DATA.SHAPE!r:.40}. Give auto, square, or a width and a "
                "height such as 48x32."
            )
        return super().checked()


class Embeddings(Config):
    """Where `Sentences` come from."""

    EMBEDDING_TYPE = key(
        "cnn-rnn",
        "Which pickle of precomputed embeddings `auto` looks for.",
        choices=("cnn-rnn", "cnn-gru", "skip-thought", "speech"),
    )

    class TEXT:
        ENCODER = key("auto", "`auto`, `words`, or a Hugging Face name or folder.")
        DIMENSION = key(1024, "Size of a sentence embedding. It follows the encoder.", 1, 65536)


class Vision(Config):
    """The network that reads pictures."""

    class IMAGE:
        ENCODER = key(INCEPTION, "`inception_v3`, a timm name, or `small` (no download).")
        WEIGHTS = key("", "A file of that backbone, in place of its download.", form="path")
        PRETRAINED = key(True, "False leaves that backbone random, to try a setup offline.")

    def checked(self) -> Self:
        image = self.IMAGE
        if image.WEIGHTS and (image.ENCODER.lower() == SMALL or not image.PRETRAINED):
            raise GanstackError(
                "IMAGE.WEIGHTS names a file, but IMAGE.ENCODER `small` and IMAGE.PRETRAINED false "
                "start from random weights. Drop one or the other."
            )
        return super().checked()
