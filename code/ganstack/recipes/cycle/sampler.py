"""The four trained networks, and their files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from ganstack.recipes.cycle.networks import ImageEncoder, TextDecoder, TextEncoder
from ganstack.recipes.cycle.settings import Settings
from ganstack.recipes.stackgan1.networks import Sketcher
from ganstack.toolkit import Batch, Captioner, GanstackError, Prompt, require_finite
from ganstack.toolkit.data import View
from ganstack.toolkit.files import Start, partner_file

FILE_KEYS = {
    "img_gen": "NET_G",
    "img_enc": "IMAGE_ENCODER",
    "txt_enc": "ENCODER",
    "txt_gen": "DECODER",
}
"""Each network's name, here and in its file's, and the key that names such a file."""

Stored = dict[str, Start]


class CycleSampler(Captioner):
    """Its asset `words` is the spec of the vocabulary."""

    takes = "text"

    def __init__(self, cfg: Settings, assets: Mapping[str, Any]) -> None:
        super().__init__(cfg, assets)
        size, code = cfg.IMSIZE, cfg.GAN.CONDITION_DIM
        self.img_gen = Sketcher(size, cfg.GAN.GF_DIM, cfg.Z_DIM + code)
        self.img_enc = ImageEncoder(size, cfg.GAN.DF_DIM, code)
        self.txt_enc = TextEncoder(assets["words"], code)
        self.txt_gen = TextDecoder(assets["words"], code)
        self.noise = {"z": (cfg.Z_DIM,), "eps": (code,)}
        self.view = View(size, stretch=True)

    @classmethod
    def from_original(cls, cfg: Settings, path: Path) -> Self:
        """The other three files lie beside the generator's, or else their keys name them."""
        if any(name in path.name for name in FILE_KEYS if name != "img_gen"):
            raise GanstackError(f"{path}: this is no generator. Give the img_gen file beside it.")
        files = {key: partner_file(path, "img_gen", n, cfg[key]) for n, key in FILE_KEYS.items()}
        cfg = cfg.replace({key: str(file) for key, file in (files | {"NET_G": path}).items()})
        stored = read_stored(cfg)
        sampler = cls(cfg, {"words": words_of(stored)})
        sampler.load(stored)
        return sampler

    def load(self, stored: Stored) -> None:
        for name, start in stored.items():
            start.load(self.get_submodule(name), name)

    @torch.no_grad()
    def condition(self, prompts: Sequence[Prompt], rng: np.random.Generator) -> Batch:
        tokens = self.txt_enc.vocabulary.encode([prompt.text for prompt in prompts])
        text = self.txt_enc(torch.from_numpy(tokens).to(self.device))
        return {"mu": text.mu, "logvar": text.logvar}

    def framing(self, size: int) -> View:
        return self.view

    def stages(self, inputs: Batch) -> list[Tensor]:
        code = inputs["mu"] + inputs["eps"] * (inputs["logvar"] / 2).exp()
        return [self.img_gen.sketch(inputs["z"], code)]

    def review(self, prompts: Sequence[Prompt]) -> list[str]:
        return self.txt_enc.vocabulary.review([prompt.text for prompt in prompts])

    def caption(self, images: Tensor, most_words: int | None = None) -> list[str]:
        require_finite((seen := self.img_enc(images)).code)
        return self.txt_gen.write(seen, most_words)


def read_stored(cfg: Settings) -> Stored:
    """What the keys name. A run or a model in NET_G has all four networks."""
    named = {
        name: Start.read(Path(cfg[key]), "cycle") for name, key in FILE_KEYS.items() if cfg[key]
    }
    whole = "img_gen" in named and not named["img_gen"].is_original
    return dict.fromkeys(FILE_KEYS, named["img_gen"]) | named if whole else named


def words_of(stored: Stored) -> Any:
    """The vocabulary that the stored text networks share. None if there is neither."""
    files = [stored[name] for name in ("txt_enc", "txt_gen") if name in stored]
    for start in files:
        if "words" not in start.assets or start.assets != files[0].assets:
            raise GanstackError(
                f"{start.path}: it has no vocabulary, or not that of the other text network. "
                "Give ENCODER and DECODER the txt_enc and txt_gen files of one ganstack run."
            )
    return files[0].assets["words"] if files else None
