"""What decides one picture, and the generator's inputs for a batch of such."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch

from ganstack.data.loader import Batch, stream
from ganstack.inference.sampler import Prompt, Sampler


class Draw(NamedTuple):
    """One draw of noise, and how much of the noise before it gives way to it."""

    seed: int
    position: int
    strength: float = 1.0


@dataclass(frozen=True)
class Shot:
    """With the model, all that decides one picture."""

    prompt: Prompt
    seed: int
    index: int
    truncation: float
    like: tuple[Draw, ...] = ()
    """If it is a variation, the `draws` of the picture that it varies."""
    strength: float = 1.0
    controls: Mapping[int, float] = field(default_factory=dict)
    """Those that are set, by number."""
    cutoff: int | None = None
    """The first slot whose style is not truncated."""

    @property
    def draws(self) -> tuple[Draw, ...]:
        return (*self.like, Draw(self.seed, self.index, self.strength))

    def facts(self) -> dict[str, object]:
        controls = [f"{control}={value}" for control, value in self.controls.items()]
        return {
            "prompt": self.prompt.text,
            "seed": self.seed,
            "index": self.index,
            "truncation": self.truncation,
            **({} if self.cutoff is None else {"truncation_cutoff": self.cutoff}),
            **({"like": spelt(self.like), "strength": self.strength} if self.like else {}),
            **({"controls": ",".join(controls)} if controls else {}),
            **self.prompt.codes,
        }

    def metadata(self) -> dict[str, str]:
        return {name: str(value) for name, value in self.facts().items()}


def spelt(draws: Sequence[Draw]) -> str:
    return ",".join(":".join(map(str, draw)) for draw in draws)


class Inputs:
    """Each shot has random streams of its own, so that its neighbours in a batch cannot matter."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler
        # The last batch's conditions, by the id of a prompt that is kept alive with them.
        self._encoded: dict[int, tuple[Prompt, Batch]] = {}

    def of(self, shots: Sequence[Shot]) -> Batch:
        """The noise ignores the prompt, so one seed shows what a change of words does."""
        rngs = [stream(shot.draws[0].seed, "picture", shot.draws[0].position) for shot in shots]
        noises = [self._noise(shot, rng) for shot, rng in zip(shots, rngs, strict=True)]
        conditions = self._conditions([shot.prompt for shot in shots], rngs)
        inputs = {
            name: torch.from_numpy(np.stack([noise[name] for noise in noises]))
            for name in noises[0]
        } | {name: torch.cat([each[name] for each in conditions]) for name in conditions[0]}
        return {name: tensor.to(self._sampler.device) for name, tensor in inputs.items()}

    def _noise(self, shot: Shot, rng: np.random.Generator) -> dict[str, np.ndarray]:
        shapes = self._sampler.noise.items()
        noise = {name: rng.standard_normal(shape, np.float32) for name, shape in shapes}
        for depth, (seed, position, strength) in enumerate(shot.draws[1:]):
            # A turn towards fresh noise keeps it standard normal, however often it is varied.
            fresh, angle = stream(seed, "variation", depth, position), strength * math.pi / 2
            for name, shape in shapes:
                noise[name] *= math.cos(angle)
                noise[name] += math.sin(angle) * fresh.standard_normal(shape, np.float32)
        return noise

    def _conditions(
        self, prompts: Sequence[Prompt], rngs: Sequence[np.random.Generator]
    ) -> list[Batch]:
        """Prompts are encoded together and once, unless the recipe draws a part of each."""
        known = {id(each): self._encoded[id(each)] for each in prompts if id(each) in self._encoded}
        if new := [*{id(each): each for each in prompts if id(each) not in known}.values()]:
            trial = stream(0)
            untouched = trial.bit_generator.state
            together = self._sampler.condition(new, trial)
            if trial.bit_generator.state != untouched:
                return [*map(self._sampler.condition, ([each] for each in prompts), rngs)]
            for row, prompt in enumerate(new):
                known[id(prompt)] = prompt, {k: v[row : row + 1] for k, v in together.items()}
        self._encoded = known
        return [known[id(prompt)][1] for prompt in prompts]
