"""The checkpoint format: all that a run needs to go on exactly as if it had not stopped."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ganstack.errors import GanstackError
from ganstack.storage.weights import load_state, read_torch, require_version, write_torch
from ganstack.training.average import batch_norms
from ganstack.training.context import Context, Position

VERSION = 2
"""Version 1 has no count of pictures in its tallies, and no loss scales."""


def write_checkpoint(ctx: Context, path: Path) -> None:
    """No random state is stored: every draw follows from the seed and the step."""
    for network in ctx.networks.values():
        for norm in batch_norms(network):
            # A skipped update leaves the weights clean, but its forward pass reached these.
            if norm.running_var is not None and not norm.running_var.isfinite().all():
                norm.reset_running_stats()
    state = {
        "version": VERSION,
        "tallies": {name: asdict(position) for name, position in ctx.positions.items()},
        "memory": ctx.memory,
        "networks": {name: network.state_dict() for name, network in ctx.networks.items()},
        "averages": {name: mean.network.state_dict() for name, mean in ctx.averages.items()},
        "optimisers": {name: update.state() for name, update in ctx.updates.items()},
    }
    write_torch(state, path)


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    state: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        try:
            state = read_torch(path)
        except GanstackError as error:
            raise GanstackError(
                f"{error} Or move it away, to resume from the one before."
            ) from None
        if not isinstance(state, dict) or "tallies" not in state:
            raise GanstackError(f"{path}: this is not a ganstack checkpoint. Move it away.")
        require_version(state["version"], VERSION, path)
        return cls(path, state)

    @property
    def memory(self) -> dict[str, Any]:
        return self.state["memory"]

    def restore(self, ctx: Context) -> None:
        saved = self.state["networks"]
        if saved.keys() != ctx.networks.keys():
            raise GanstackError(
                f"{self.path} does not fit the config: it has the networks {', '.join(saved)}, "
                f"not {', '.join(ctx.networks)}. Use the settings that it was trained with."
            )
        for name, network in ctx.networks.items():
            load_state(network, saved[name], self.path)
        for name, average in ctx.averages.items():
            # An average that is switched on in mid-run starts from the live weights.
            load_state(average.network, self.state["averages"].get(name, saved[name]), self.path)
        for name, update in ctx.updates.items():
            stored = self.state["optimisers"][name]
            if ("betas" in stored["param_groups"][0]) != ("betas" in update.optimiser.defaults):
                raise GanstackError(
                    f"{self.path} does not fit the config: it was trained with another optimiser. "
                    "Use the settings that it was trained with."
                )
            if not update.fits(stored):
                raise GanstackError(
                    f"{self.path} does not fit the config: its update {name} trained other "
                    "weights. Use the settings that it was trained with."
                )
            update.restore(stored)
        ctx.positions = {
            name: Position(**{"pictures": position["steps"] * ctx.cfg.TRAIN.BATCH_SIZE} | position)
            for name, position in self.state["tallies"].items()
        }
