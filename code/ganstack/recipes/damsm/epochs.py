"""This family counts snapshots and names files in epochs, from 0."""

import re
from pathlib import Path

from ganstack.engine.recipe import Trainer


class EpochTrainer(Trainer):
    def snapshot_due(self, steps: int) -> bool:
        done, rest = divmod(steps, self.ctx.steps_per_epoch)
        return not rest and (done - 1) % self.cfg.TRAIN.SNAPSHOT_INTERVAL == 0

    @property
    def last_epoch(self) -> int:
        """The epoch of the latest step."""
        return (self.ctx.step - 1) // self.ctx.steps_per_epoch

    def step_after(self, path: Path) -> int:
        """Where a run from netG_epoch_50.pth or text_encoder50.pth starts: 0 for other names."""
        numbered = re.search(r"(?:_|_encoder)(\d+)\.pth?$", path.name, re.IGNORECASE)
        return (int(numbered[1]) + 1) * self.ctx.steps_per_epoch if numbered else 0
