"""Grouping real pictures by what a FineGAN has learnt without labels, as in the paper."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize

from ganstack.recipes.finegan.networks import CodeHeads
from ganstack.toolkit import Prompt, Reading, counted, require_finite
from ganstack.toolkit.data import PictureStore, centre_crops, stream

if TYPE_CHECKING:
    from ganstack.recipes.finegan.sampler import FineGANSampler
from ganstack.toolkit import seed_torch

_BATCH = 16
_RATE = 1e-3


def teach(sampler: "FineGANSampler", steps: int, seed: int) -> dict[str, CodeHeads]:
    """Parent and child classifiers that have learnt the codes of whole generated pictures.

    They start from D1 and D2 if the model has them, but those have only seen masked layers.
    """
    classifiers = _starting_classifiers(sampler, seed)
    weights = [p for network in classifiers.values() for p in network.parameters()]
    optimiser = torch.optim.Adam(weights, _RATE)
    for step in counted(range(steps), "Teaching the classifiers"):
        rng = stream(seed, "teach", step)
        # A tied background would give the child code away.
        backgrounds = rng.integers(sampler.codes["background"], size=_BATCH).tolist()
        inputs = sampler.inputs([Prompt(codes={"background": b}) for b in backgrounds], rng)
        with torch.no_grad():
            pictures = require_finite(sampler(inputs))
        optimiser.param_groups[0]["lr"] = _RATE * (1 - step / steps)
        for name, network in classifiers.items():
            cross_entropy(network.code(pictures), inputs[name]).backward()
        optimiser.step()
        optimiser.zero_grad()
    return {name: network.eval() for name, network in classifiers.items()}


@torch.no_grad()
def read(
    classifiers: Mapping[str, CodeHeads],
    store: PictureStore,
    device: torch.device,
    telling: Collection[str],
) -> Reading:
    """The features are the last maps of those in `telling`, averaged over space, at unit length."""
    features: list[Tensor] = []
    codes: dict[str, list[Tensor]] = {name: [] for name in classifiers}
    for first in counted(range(0, len(store), _BATCH), "Reading the pictures"):
        levels = centre_crops(store, range(first, min(first + _BATCH, len(store))))
        pictures, vectors = levels.to(device) / 127.5 - 1, []
        for name, network in classifiers.items():
            hidden = require_finite(network.code_features(pictures))
            codes[name].append(network.logits(hidden).argmax(1).cpu())
            if name in telling:
                vectors.append(normalize(hidden.mean((2, 3))))
        features.append(torch.cat(vectors, 1).cpu())
    likeliest = {name: torch.cat(parts).numpy() for name, parts in codes.items()}
    return Reading(torch.cat(features).numpy(), likeliest)


def _starting_classifiers(sampler: "FineGANSampler", seed: int) -> dict[str, CodeHeads]:
    seed_torch(seed, sampler.device)
    return {name: each.to(sampler.device) for name, each in sampler.new_classifiers().items()}
