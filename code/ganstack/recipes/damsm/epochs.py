"""This family counts snapshots and names files in epochs, from 0."""

import re
from pathlib import Path
from typing import TypeVar

from ganstack.recipes.damsm.settings import Settings
from ganstack.toolkit import Trainer

S = TypeVar("S", bound=Settings)


class EpochTrainer(Trainer[S]):
    def snapshot_due(self, steps: int) -> bool:
        interval = self.cfg.TRAIN.SNAPSHOT_INTERVAL
        return any((done - 1) % interval == 0 for done in self.ctx.epochs_just_ended())

    @property
    def last_epoch(self) -> int:
        """The epoch that the latest step ended, or else lay in."""
        return self.ctx.epoch - bool(self.ctx.epochs_just_ended())

    def step_after(self, path: Path) -> int:
        """Where a run from netG_epoch_50.pth or text_encoder50.pth starts: 0 for other names."""
        numbered = re.search(r"(?:_|_encoder)(\d+)\.pth?$", path.name, re.IGNORECASE)
        epochs = int(numbered[1]) + 1 if numbered else 0
        return self.ctx.steps_for_epochs(epochs)
