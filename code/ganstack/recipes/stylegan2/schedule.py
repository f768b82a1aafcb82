"""A run whose length, and the gap between its snapshots, are counted in pictures."""

from abc import ABC
from math import ceil

from ganstack.recipes.stylegan2.settings import Settings
from ganstack.toolkit import Phase, Trainer


class CountsPictures(Trainer[Settings], ABC):
    def phases(self) -> list[Phase]:
        train, ctx = self.cfg.TRAIN, self.ctx
        limits = {"TRAIN.KIMG": round(1000 * train.KIMG)}
        if train.MAX_EPOCH:
            limits["TRAIN.MAX_EPOCH"] = train.MAX_EPOCH * ctx.pictures_per_epoch
        key = min(limits, key=limits.__getitem__)
        length = ctx.steps_to_see(limits[key])
        epochs = train.MAX_EPOCH if key == "TRAIN.MAX_EPOCH" else 0
        return [
            Phase("train", self.step, length, key, self.snapshot_due, self.fields, epochs=epochs)
        ]

    def snapshot_due(self, steps: int) -> bool:
        if not (kimg := self.cfg.TRAIN.SNAPSHOT_KIMG):
            return super().snapshot_due(steps)
        return self.ctx.pictures_seen % ceil(1000 * kimg) < self.ctx.pictures_per_step
