"""StackGAN++ with one more loss: total variation, which favours smooth pictures."""

from dataclasses import replace
from functools import partial

from ganstack.recipes.stackgan2.recipe import RECIPE as PARENT
from ganstack.recipes.stackgan2.step import Drawn
from ganstack.recipes.stackgan2.trainer import GANTrainer, condGANTrainer, make_trainer
from ganstack.toolkit import Batch
from ganstack.toolkit.keys import Key

WEIGHT = Key("TRAIN.COEFF.SMOOTH", 1.0, "Weight of the total variation.", 0)


class Smooth(GANTrainer):
    def draw(self, batch: Batch) -> Drawn:
        drawn = super().draw(batch)
        variation = sum(drawn.fakes[-1].diff(dim=axis).abs().mean() for axis in (2, 3))
        drawn.penalties["G_variation"] = self.cfg.TRAIN.COEFF.SMOOTH * variation
        return drawn


class SmoothWithText(Smooth, condGANTrainer):
    pass


trainer = partial(make_trainer, without_text=Smooth, with_text=SmoothWithText)
RECIPE = replace(PARENT, keys=[*PARENT.keys, WEIGHT], trainer=trainer)
