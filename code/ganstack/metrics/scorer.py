"""Scores of samples against one set of real pictures, with the protocol that gave them."""

from collections.abc import Sequence
from functools import cache, cached_property, partial
from typing import Any

import torch
from torch import Tensor

from ganstack.data.loader import stream
from ganstack.metrics.catalogue import OF_CLASSES, OF_TEXT, TAGS
from ganstack.metrics.colours import lost_colours
from ganstack.metrics.diversity import diversity
from ganstack.metrics.features import cached_features, look
from ganstack.metrics.fid import fid
from ganstack.metrics.inception_score import inception_score, nlpp
from ganstack.metrics.kid import kid
from ganstack.metrics.networks.network import Network, Seen
from ganstack.metrics.pictures import CHUNK, PictureSet
from ganstack.metrics.precision_recall import coverage, precision, recall
from ganstack.metrics.text_match import (
    DISTRACTORS,
    Caption,
    caption_pool,
    distractors_in,
    r_precision,
    similarity,
)

Result = dict[str, Any]
"""A number under each metric's name, and `protocol`."""

PROTOCOL_VERSION = 1
REPEATS = 4
"""Samples of one prompt, for `caption_diversity`."""

_FEW = 2048


class Scorer:
    """Keeps what it has seen of the real pictures and captions, for the next samples."""

    def __init__(
        self, real: PictureSet, features: Network | None, matcher: Network | None, seed: int
    ) -> None:
        self.real, self._features, self._matcher, self._seed = real, features, matcher, seed
        self._real = cache(partial(cached_features, real))
        self._texts: dict[str, Tensor] = {}

    def obstacles(self, samples: PictureSet, repeats: PictureSet | None) -> dict[str, str]:
        """Why each metric that cannot be had cannot."""
        found: dict[str, str] = {}
        if self._features is None:
            found |= {name: "it needs a feature network" for name in TAGS if name not in OF_TEXT}
        elif not self._features.classifies:
            cause = f"{self._features.name} is no classifier, as inception or a timm ResNet is"
            found |= dict.fromkeys(OF_CLASSES, cause)
        found["ppl"] = "only `ganstack score` measures it, for a stylegan2 model"
        if repeats is None:
            found["caption_diversity"] = "it needs a model that draws from text"
        if self._matcher is None:
            found |= dict.fromkeys(OF_TEXT, "it needs a matcher of pictures and text")
        elif not any(samples.captions):
            found |= dict.fromkeys(OF_TEXT, "the samples have no captions")
        elif not any(self.real.captions):
            found |= dict.fromkeys(OF_TEXT, "the real pictures have no captions")
        elif not self._distractors(samples):
            found["r_precision"] = "the pictures all have the same captions"
        return found

    def score(
        self,
        metrics: Sequence[str],
        samples: PictureSet,
        repeats: PictureSet | None = None,
        colours: Network | None = None,
    ) -> Result:
        """`repeats` has REPEATS samples of one prompt after another. No metric has an obstacle.

        With the network `colours`, the result also lists the `lost_colours`.
        """
        features = self._features if set(metrics) - set(OF_TEXT) else None
        matcher = self._matcher if set(metrics) & set(OF_TEXT) else None
        networks = [network for network in (features, matcher, colours) if network]
        seen = look(samples, networks) if networks else {}
        result: Result = {}
        protocol = {
            "version": PROTOCOL_VERSION,
            "seed": self._seed,
            "samples": dict(samples.origin),
            "real": dict(self.real.origin),
        }
        if features:
            result |= self._of_pictures(metrics, features, seen[features], repeats)
            protocol["features"] = features.describe()
        if matcher:
            result |= self._of_text(metrics, matcher, samples, seen[matcher]["features"])
            protocol["matcher"] = {**matcher.describe(), "distractors": self._distractors(samples)}
        if colours:
            result["lost_colours"] = lost_colours(seen[colours]["features"], self._real(colours))
        return {**result, "protocol": protocol}

    def _of_pictures(
        self, metrics: Sequence[str], network: Network, seen: Seen, repeats: PictureSet | None
    ) -> dict[str, float]:
        figures, drawn = {}, seen["features"]
        if "fid" in metrics:
            figures["fid"] = fid(drawn, self._real(network))
        if "kid" in metrics:
            figures["kid"], figures["kid_std"] = kid(drawn, self._real(network))
        if "is" in metrics:
            figures["is"], figures["is_std"] = inception_score(seen["logits"])
        if "nlpp" in metrics:
            figures["nlpp"] = nlpp(seen["logits"])
        for name, share in (("precision", precision), ("recall", recall), ("coverage", coverage)):
            if name in metrics:  # The only work here that grows with the square of the count.
                device = network.device
                figures[name] = share(drawn.to(device), self._real(network).to(device))
        if "diversity" in metrics:
            figures["diversity"] = diversity([drawn], self._real(network))
        if "caption_diversity" in metrics and repeats:
            groups = look(repeats, [network])[network]["features"].split(REPEATS)
            figures["caption_diversity"] = diversity(groups, self._real(network))
        return figures

    def _of_text(
        self, metrics: Sequence[str], matcher: Network, samples: PictureSet, drawn: Tensor
    ) -> dict[str, float]:
        figures, distractors = {}, self._distractors(samples)
        sides = (("", samples, drawn), ("_real", self.real, self._real(matcher)))
        for suffix, pictures, features in sides:
            captions = _present(pictures)
            vectors = features[[caption is not None for caption in pictures.captions]]
            texts = self._read(matcher, caption_pool(captions, self._real_captions))
            if "r_precision" in metrics:
                rng = stream(self._seed, "distractors")
                share = r_precision(vectors, captions, texts, distractors, rng)
                figures[f"r_precision{suffix}"] = share
            if "similarity" in metrics:
                figures[f"similarity{suffix}"] = similarity(vectors, captions, texts)
        return figures

    @cached_property
    def _real_captions(self) -> list[Caption]:
        return _present(self.real)

    def _distractors(self, samples: PictureSet) -> int:
        """One number for both sides, so that their figures compare."""
        sides = (_present(samples), self._real_captions)
        return min(distractors_in(caption_pool(s, self._real_captions), s) for s in sides)

    @torch.no_grad()
    def _read(self, matcher: Network, texts: Sequence[str]) -> dict[str, Tensor]:
        assert matcher.read
        new = [text for text in texts if text not in self._texts]
        for first in range(0, len(new), CHUNK):
            chunk = new[first : first + CHUNK]
            self._texts.update(zip(chunk, matcher.read(chunk).float().cpu(), strict=True))
        return {text: self._texts[text] for text in texts}


def caveats(result: Result) -> list[str]:
    """What a reader of these figures must be told."""
    protocol, found = result["protocol"], []
    samples, real = protocol["samples"]["count"], protocol["real"]["count"]
    if min(samples, real) < _FEW:
        found.append(
            f"Scores from so small a sample ({samples:,} against {real:,} real pictures) are "
            "biased and noisy, and cannot be compared with published figures. KID suffers least."
        )
    if (
        "r_precision" in result
        and (distractors := protocol["matcher"]["distractors"]) < DISTRACTORS
    ):
        found.append(
            f"There are captions for only {distractors} distractors, not {DISTRACTORS}, so chance "
            f"R-precision is {1 / (distractors + 1):.1%}."
        )
    return found


def _present(pictures: PictureSet) -> list[Caption]:
    return [caption for caption in pictures.captions if caption]
