"""The keys that the engine reads. Recipes add their own, and may redeclare one of these."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from ganstack.config import Key
from ganstack.losses.objectives import OBJECTIVES
from ganstack.metrics.catalogue import MAX_SAMPLES

COMPUTE = (
    Key(
        "TRAIN.PRECISION",
        "auto",
        "`auto` is the fastest on a GPU, and float32 on the CPU but for turbo.",
        choices=("auto", "float32", "tf32", "bfloat16", "float16"),
    ),
    Key(
        "TRAIN.COMPILE",
        "auto",
        "Compile the networks, in place of CUDA graphs. `auto`: long GPU runs without graphs.",
        switch=True,
    ),
    Key(
        "TRAIN.CUDA_GRAPHS", True, "Replay steps as CUDA graphs, on one GPU with one batch a step."
    ),
    Key("TRAIN.DETERMINISTIC", False, "Repeat bit for bit on a GPU too, at a cost in speed."),
    Key("TRAIN.ACCUMULATE", 1, "Batches whose gradients each device averages for a step.", 1, 1024),
    Key("TRAIN.RECOMPUTE", False, "Save memory by running blocks again in the backward pass."),
)

COMMON = (
    Key("RECIPE", "", "A recipe's name, or its `.py` file. Without it, the other keys decide."),
    Key(
        "DATASET_NAME", "birds", "Names the run folder; picks an LSUN category or ImageNet subset."
    ),
    Key("CONFIG_NAME", "", "Names the run folder."),
    Key("DATA_DIR", "", "The data, in any known layout, or `builtin:birds`.", form="path"),
    Key("CUDA", True, "Use a GPU if there is one."),
    Key(
        "GPU_ID",
        "",
        "The GPUs to train on, such as `0,1`; `mps` for Apple's; -1 for the CPU.",
        form="devices",
    ),
    Key("WORKERS", 6, "Threads that read batches ahead. Results do not depend on it.", 0, 256),
    Key("SEED", -1, "Decides every random draw. -1 picks one and records it.", -1, 2**63 - 1),
    Key("VISDOM", False, "Show live windows on a visdom server."),
    Key(
        "VISDOM_HOST",
        "",
        "Its host, by default this machine. Setting it turns visdom on.",
        form="host",
    ),
    Key("VISDOM_PORT", 0, "Its port; 0 means 8097. Setting it turns visdom on.", 0, 65535),
    Key("DATA.SKIP_BAD", False, "Leave out broken pictures, missing captions and unread files."),
    Key("DATA.CACHE", True, "Decode and shrink each picture once, into a cache on disk."),
    Key("DATA.FLIP", True, "Mirror half of the training pictures."),
    Key("DATA.PAD", False, "Pad pictures to a square in place of cropping them."),
    Key("DATA.BACKGROUND", "white", "The colour behind transparency and padding."),
    Key("TRAIN.FLAG", True, "Train; false evaluates."),
    Key("TRAIN.BATCH_SIZE", 64, "Pictures in a batch, on each device.", 1, 65536),
    Key("TRAIN.MAX_EPOCH", 600, "Stop after this many epochs.", 1),
    Key("TRAIN.MAX_STEPS", 0, "Stop at this step; 0 for no limit.", 0),
    Key("TRAIN.MAX_MINUTES", 0.0, "Stop after this much time in steps, over all resumes.", 0),
    Key("TRAIN.SNAPSHOT_INTERVAL", 2000, "Steps between snapshots.", 1),
    Key("TRAIN.LOG_INTERVAL", 100, "Steps between logged losses.", 1),
    Key("TRAIN.KEEP_CHECKPOINTS", 2, "How many of the newest checkpoints stay; 0 keeps all.", 0),
    Key("TRAIN.MAX_SKIPPED", 20, "Stop once a loss is not finite this many times in a row.", 1),
    *COMPUTE,
    Key(
        "SCORE.FEATURES",
        "auto",
        "The network that scores. `auto`: a pretrained one that takes no part in training.",
        form="name or path",
    ),
    Key(
        "SCORE.MATCHER",
        "",
        "The network that matches pictures with captions, for R-precision.",
        form="name or path",
    ),
    Key("SCORE.METRICS", "", "Metrics to log, such as `fid, is`. By default, all that apply."),
    Key("SCORE.SAMPLES", 0, "Samples to score; 0 keeps the cost below training's.", 0, MAX_SAMPLES),
    Key("SCORE.INTERVAL", 0, "Fewest steps between scored snapshots. The last is scored.", 0),
)

ADVERSARIAL = (
    Key("TRAIN.GENERATOR_LR", 2e-4, "The generator's learning rate.", 0, 1),
    Key("TRAIN.DISCRIMINATOR_LR", 2e-4, "The discriminators' learning rate.", 0, 1),
    Key("TRAIN.EMA.DECAY", 0.999, "Decay of the averaged generator; 0 turns averaging off.", 0, 1),
    Key(
        "TRAIN.EMA.HALF_LIFE", 0.0, "Its half-life in thousands of pictures, in place of DECAY.", 0
    ),
    Key(
        "TRAIN.EMA.RAMP", 0.0, "Cap its half-life at this share of the steps so far; 0: no cap.", 0
    ),
    Key("TRAIN.EMA.BATCHES", 16, "Batches from which its batch-norm statistics are measured.", 1),
)

UPGRADES = (
    Key("TRAIN.LOSS", "non-saturating", "The adversarial loss.", choices=tuple(OBJECTIVES)),
    Key("TRAIN.AUGMENT.POLICY", "", "Transforms of what D sees, such as `ada` or `cutout`."),
    Key(
        "TRAIN.AUGMENT.STRENGTH", -1.0, "The chance of each. -1: adaptive for ADA's, else 1.", -1, 1
    ),
    Key(
        "TRAIN.AUGMENT.TARGET",
        0.0,
        "ADA: hold the mean sign of real logits here, such as 0.6.",
        0,
        1,
    ),
    Key("TRAIN.AUGMENT.KIMG", 500.0, "Thousands of pictures that ADA needs from 0 to 1.", 0.001),
    Key("TRAIN.COEFF.R1", 0.0, "Gamma of the gradient penalty on real pictures.", 0),
    Key("TRAIN.COEFF.R2", 0.0, "Gamma of the gradient penalty on generated pictures.", 0),
    Key("TRAIN.COEFF.GP", 0.0, "Weight of WGAN-GP's penalty on mixes of the two.", 0),
    Key("TRAIN.COEFF.MATCHING", 0.0, "Weight of DF-GAN's matching-aware penalty.", 0),
    Key("TRAIN.PENALTY_INTERVAL", 1, "Steps between penalties, which grow to make up for it.", 1),
    Key("TRAIN.COEFF.DIVERSITY", 0.0, "Weight of making the samples of one caption differ.", 0),
    Key("TRAIN.SPECTRAL_NORM", False, "Normalise the discriminators' weights spectrally."),
)

RECONSTRUCTION = (
    Key("TRAIN.COEFF.RECONSTRUCTION", 0.0, "Weight of redrawing real pictures. Learns sooner.", 0),
    Key("TRAIN.RECONSTRUCTED_SHARE", 0.5, "The share of each batch that redraws one.", 0.01, 1),
)

FRAMING = (Key("DATA.ZOOM", 1.0, "Enlarge pictures this much before their random crop.", 1, 2),)

SENTENCES = (
    Key("TEXT.ENCODER", "auto", "`auto`, `words`, or a Hugging Face name or folder."),
    Key("TEXT.DIMENSION", 1024, "Size of a sentence embedding. It follows the encoder.", 1, 65536),
    Key(
        "EMBEDDING_TYPE",
        "cnn-rnn",
        "Which pickle of precomputed embeddings `auto` looks for.",
        choices=("cnn-rnn", "cnn-gru", "skip-thought", "speech"),
    ),
)


def with_defaults(keys: Iterable[Key], defaults: Mapping[str, Any]) -> list[Key]:
    return [replace(key, default=defaults.get(key.name, key.default)) for key in keys]


def ignoring(keys: Iterable[Key], *names: str) -> list[Key]:
    """For a variant, whose configs may still carry keys of its parent that it has no use for."""
    return [replace(key, help="Has no effect.") if key.name in names else key for key in keys]


def without(keys: Iterable[Key], *names: str) -> list[Key]:
    return [key for key in keys if key.name not in names]
