"""All that a recipe may import from ganstack, beside its parent. See docs/adding-a-recipe.md.

This module has the contract: `Recipe`, `Trainer`, `Context`, `Sampler` and the capabilities. The
parts to build with are in `settings`, `data`, `text`, `nn`, `losses`, `colour`, `files`, `hdf5`,
`sheets` and `evaluation`.
"""

from ganstack.config import Config
from ganstack.data.loader import Batch
from ganstack.errors import GanstackError
from ganstack.inference.capabilities import (
    Captioner,
    Classifier,
    Examples,
    Labeller,
    OwnData,
    PictureEncoder,
    Reading,
    SelfScoring,
    StyleSampler,
)
from ganstack.inference.colouriser import Colouriser
from ganstack.inference.sampler import (
    LatentSpace,
    Prompt,
    Rows,
    Sampler,
    Trained,
    embeddings_of,
    prompts_from,
    require_finite,
)
from ganstack.inference.translator import Translator
from ganstack.progress import counted
from ganstack.runtime.devices import seed_torch
from ganstack.runtime.numerics import frozen_type
from ganstack.training.average import Average
from ganstack.training.context import Context, Position
from ganstack.training.loop import shares_used
from ganstack.training.recipe import (
    Losses,
    Phase,
    Prerequisite,
    Recipe,
    Trainer,
    Writable,
    network_pass,
    total,
    under,
)
from ganstack.training.scores.samples import any_prompts, can_prompt
from ganstack.training.updates import Method, Rate, Update, adam

__all__ = [
    "Average",
    "Batch",
    "Captioner",
    "Classifier",
    "Colouriser",
    "Config",
    "Context",
    "Examples",
    "GanstackError",
    "Labeller",
    "LatentSpace",
    "Losses",
    "Method",
    "OwnData",
    "Phase",
    "PictureEncoder",
    "Position",
    "Prerequisite",
    "Prompt",
    "Rate",
    "Reading",
    "Recipe",
    "Rows",
    "Sampler",
    "SelfScoring",
    "StyleSampler",
    "Trained",
    "Trainer",
    "Translator",
    "Update",
    "Writable",
    "adam",
    "any_prompts",
    "can_prompt",
    "counted",
    "embeddings_of",
    "frozen_type",
    "network_pass",
    "prompts_from",
    "require_finite",
    "seed_torch",
    "shares_used",
    "total",
    "under",
]
