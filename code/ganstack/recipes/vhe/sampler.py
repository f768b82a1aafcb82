"""A trained VHE-GAN, which goes from words to a picture and from a picture to words."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor

from ganstack.recipes.vhe.bags import UNNAMED, Lexicon
from ganstack.recipes.vhe.inference import infer
from ganstack.recipes.vhe.networks import TopicEncoder, TopicGenerator
from ganstack.recipes.vhe.settings import Settings
from ganstack.recipes.vhe.stored import read_originals
from ganstack.toolkit import Batch, Captioner, Prompt, embeddings_of, require_finite
from ganstack.toolkit.data import View, stream
from ganstack.toolkit.files import load_state
from ganstack.toolkit.sheets import in_columns, to_picture
from ganstack.toolkit.text import describe_lost_text, words

_LISTED_TERMS = 8
_TOPIC_SIZE, _TOPICS_AT_ONCE = 64, 16


def make_generator(cfg: Settings, topics: Sequence[int]) -> TopicGenerator:
    shape = {"stages": cfg.stages, "base_size": cfg.TREE.BASE_SIZE, "residuals": cfg.GAN.R_NUM}
    return TopicGenerator(topics, cfg.GAN.Z_DIM, width=cfg.GAN.GF_DIM, **shape)


def as_inputs(thetas: Sequence[Tensor]) -> Batch:
    """A few topics have most of the weight, so the networks read its logarithm."""
    return {f"topics{layer}": theta.log1p() for layer, theta in enumerate(thetas, 1)}


def run_generator(generator: TopicGenerator, inputs: Batch) -> list[Tensor]:
    codes = [inputs[f"topics{layer + 1}"] for layer in range(len(generator))]
    return generator(codes, *([inputs["z"]] if "z" in inputs else []))


class VHESampler(Captioner):
    """Its assets are the `encoder`'s spec, and what the generator is used to: the `totals` of
    each layer's theta, and a `prior` that fits the top layer's."""

    def __init__(
        self,
        cfg: Settings,
        assets: Mapping[str, Any],
        encoder: TopicEncoder | None = None,
        generator: TopicGenerator | None = None,
    ) -> None:
        super().__init__(cfg, assets)
        self.encoder = encoder or TopicEncoder(assets["encoder"])
        self.generator = generator or make_generator(cfg, assets["encoder"]["topics"])
        self.noise = {"z": (cfg.GAN.Z_DIM,)} if cfg.GAN.Z_DIM else {}
        self.view = View(cfg.sizes[-1])
        self.terms: list[str] = assets["encoder"]["bags"]["terms"]
        self.usual = np.array(assets["encoder"]["bags"]["usual"])
        unnamed = sum(term.startswith(UNNAMED) for term in self.terms)
        self.takes = "text" if 2 * unnamed < len(self.terms) else "embedding"

    @classmethod
    def from_original(cls, cfg: Settings, path: Path) -> Self:
        start = read_originals(cfg, path)
        cfg = cfg.replace({"TEXT.DIMENSION": len(start.notes["encoder"]["bags"]["terms"])})
        load_state(sampler := cls(cfg, start.notes), start.state, path)
        return sampler

    @cached_property
    def lexicon(self) -> Lexicon:
        return Lexicon(self.terms)

    def condition(self, prompts: Sequence[Prompt], rng: np.random.Generator) -> Batch:
        bags = embeddings_of(self, prompts, lambda texts: self.lexicon.count([[t] for t in texts]))
        # Training saw all the captions of a picture at once, and the encoder's scale for theta.
        bags = _scaled(bags.clip(0), self.usual.sum())
        whole = (bags + rng.random(bags.shape)).astype(np.int64)
        phis = [phi.cpu().double().numpy() for phi in self.encoder.topics.phis]
        inferred = infer(whole, phis, np.array(self.assets["prior"]), rng)
        thetas = map(_scaled, inferred, self.assets["totals"])
        return as_inputs([torch.from_numpy(theta).float() for theta in thetas])

    def stages(self, inputs: Batch) -> list[Tensor]:
        return run_generator(self.generator, inputs)

    def review(self, prompts: Sequence[Prompt]) -> list[str]:
        written = (word for p in prompts if p.embedding is None for word in words(p.text))
        return describe_lost_text(
            (word for word in written if word not in self.lexicon.columns), 0, ""
        )

    def caption(self, images: Tensor, most_words: int | None = None) -> list[str]:
        rates, _ = self.encoder.topics.explain([each.mean() for each in self.encoder(images)])
        return [self.ranked(row, most_words) for row in require_finite(rates).cpu().numpy()]

    def ranked(self, rates: np.ndarray, most: int | None = None) -> str:
        """By a term's rate times the logarithm of how unusual that is, or "a" would always win."""
        rates = _scaled(rates, self.usual.sum())
        merit = rates * np.log(rates.clip(1e-9) / self.usual.clip(1 / len(self.usual) ** 2))
        return ", ".join(self.terms[n] for n in np.argsort(-merit)[: most or _LISTED_TERMS])

    @torch.no_grad()
    def topic_sheet(self, seed: int) -> Image:
        """Each topic of the first layer, the largest first: its top words and their picture."""
        layer = self.encoder.topics.get_submodule("layers.0")
        order = layer.get_buffer("size").argsort(descending=True, stable=True)
        rows, rng = [], stream(seed, "topics")
        for some in order.split(_TOPICS_AT_ONCE):
            bags = layer.get_buffer("phi").T[some].cpu().numpy()
            images = self.draw([Prompt(embedding=bag) for bag in bags], rng)
            for topic, bag, image in zip(some.tolist(), bags, images, strict=True):
                picture = to_picture(image).resize((_TOPIC_SIZE, _TOPIC_SIZE))
                rows.append((f"{topic}: {self.ranked(bag)}", [picture]))
        return in_columns(rows, 4)


def _scaled(rows: np.ndarray, total: float) -> np.ndarray:
    return rows * total / rows.sum(-1, keepdims=True).clip(1e-30)
