"""StackGAN++ with one more loss: total variation, which favours smooth pictures."""

from dataclasses import replace
from functools import partial

from ganstack.recipes.stackgan2 import recipe, settings, step, trainer
from ganstack.toolkit import Batch
from ganstack.toolkit.settings import key


class Settings(settings.Settings):
    SMOOTH = key(1.0, "Weight of the total variation.", 0)


class Smooth(trainer.GANTrainer):
    cfg: Settings

    def draw(self, batch: Batch) -> step.Drawn:
        drawn = super().draw(batch)
        down, across = (drawn.fakes[-1].diff(dim=axis).abs().mean() for axis in (2, 3))
        drawn.penalties["G_variation"] = self.cfg.SMOOTH * (down + across)
        return drawn


class SmoothWithText(Smooth, trainer.condGANTrainer):
    pass


either = partial(trainer.make_trainer, without_text=Smooth, with_text=SmoothWithText)
RECIPE = replace(recipe.RECIPE, settings=Settings, trainer=either)
