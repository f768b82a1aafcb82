"""Running a real trainer on the inputs of a golden case, and comparing what comes out."""

from pathlib import Path

import torch
from safetensors.torch import load_file

from ganstack.config import entries_of, read_entries
from ganstack.data.sources import open_dataset
from ganstack.recipes import configure, recipe_named
from ganstack.training.context import Context

GOLDEN = Path(__file__).parents[1] / "golden"


class Golden:
    def __init__(self, name):
        self.folder = GOLDEN / name
        self.tensors = load_file(self.folder / "case.safetensors")

    def __getitem__(self, name):
        return self.tensors[name]

    def names(self, prefix):
        found = [name for name in self.tensors if name.startswith(prefix)]
        assert found, prefix
        return found

    def config(self, overrides=None):
        """The case's own file, which has to pick its recipe by its keys."""
        changes = entries_of({"SEED": 0, **(overrides or {})}, "test")
        return configure(read_entries(self.folder / "cfg.yml") | changes)

    def trainer(self, overrides=None, data=None):
        """With the case's weights and no learning. Call it from inside the case's folder."""
        cfg = self.config(
            {"TRAIN.GENERATOR_LR": 0, "TRAIN.DISCRIMINATOR_LR": 0} | (overrides or {})
        )
        ctx = Context(cfg, data or open_dataset("builtin:birds:4"), torch.device("cpu"))
        trainer = recipe_named(cfg.RECIPE).trainer(ctx)
        trainer.load_originals()
        return trainer

    def pictures(self, name, size):
        levels = torch.nn.functional.interpolate(self[name].float(), size, mode="nearest")
        return (levels / 255 - 0.5) / 0.5

    def check_values(self, name, actual):
        torch.testing.assert_close(actual, self[name], atol=2e-4, rtol=0, msg=_about(name))

    def check_image(self, name, actual):
        stride = 15 if actual.shape[-1] == 256 else 7
        self.check_values(name, actual[..., ::stride, ::stride])

    def check_loss(self, name, actual, tolerance=1e-4):
        expected = self[name]
        atol = tolerance * (0.01 + expected.abs().max().item())
        actual = actual.detach().reshape(expected.shape)
        torch.testing.assert_close(actual, expected, atol=atol, rtol=0, msg=_about(name))

    def check_gradients(self, group, gradients, tolerance=1e-2, prefix=""):
        """Every stored norm and full gradient of `group`, against gradients by parameter name."""
        for kind, measure in (("gradnorm", torch.linalg.vector_norm), ("grad", torch.clone)):
            start = f"{prefix}{kind}.{group}."
            for name in self.names(start):
                self.check_loss(name, measure(gradients[name.removeprefix(start)]), tolerance)


def record_gradients(ctx):
    """A dict that fills, during a step, as [update][network][parameter name] -> gradient."""
    recorded = {}
    for update_name, update in ctx.updates.items():

        def record(*_, update_name=update_name):
            recorded[update_name] = {
                name: {k: p.grad.clone() for k, p in net.named_parameters() if p.grad is not None}
                for name, net in ctx.networks.items()
            }

        update.optimiser.register_step_pre_hook(record)
    return recorded


def _about(name):
    return lambda message: f"{name}: {message}"
