"""On each batch the critic steps several times, then the classifier, and then the generator."""

import logging
from copy import deepcopy
from functools import partial

import numpy as np
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ganstack.recipes.feature_transfer.evaluate import evaluate
from ganstack.recipes.feature_transfer.model import FeatureTransfer, layer
from ganstack.recipes.feature_transfer.relations import Items, Relations, rows_of
from ganstack.recipes.feature_transfer.settings import Settings
from ganstack.toolkit import (
    Batch,
    Context,
    GanstackError,
    Losses,
    Recipe,
    Trainer,
    adam,
    network_pass,
)
from ganstack.toolkit.data import Column
from ganstack.toolkit.files import load_state, read_start
from ganstack.toolkit.losses import one_centred

log = logging.getLogger(__name__)

_LOWEST_RATE = 1e-6


class TransferTrainer(Trainer[Settings]):
    replayable = True

    def __init__(self, ctx: Context[Settings]) -> None:
        super().__init__(ctx)
        assert isinstance(ctx.data, Items)
        data, rows, start = ctx.data.relations, rows_of(ctx.split), read_start(ctx)
        self._look_at(data, rows)

        def any_pair(indices: np.ndarray, rng: np.random.Generator) -> np.ndarray:
            turns = rng.integers(data.pairs, size=len(indices))
            return data.random(rows[indices] * data.pairs + turns)

        self.fields = {
            "a": Column(any_pair),
            "b": Column(lambda i, rng: data.real(data.references[rows[i]])),
            "c": Column(lambda i, rng: data.real(rows[i])),
            "predicate": Column(lambda i, rng: data.labels[rows[i]]),
        }
        width = self.cfg.GAN.DF_DIM
        self.G = ctx.network("G", FeatureTransfer(self.cfg, {"size": data.size}))
        self.D = ctx.network("D", nn.Sequential(layer(data.size, width), nn.Linear(width, 1)))
        self.C = ctx.network("C", nn.Linear(data.size, int(data.labels.max()) + 1))
        if start:
            load_state(self.G, start.state, start.path)
        for name, network in ctx.networks.items():
            ctx.optimise(name, network.parameters(), self._rate, partial(adam, betas=(0.5, 0.9)))

    def step(self, batch: Batch) -> Losses:
        c, predicate, train = batch["c"], batch["predicate"], self.cfg.TRAIN
        y = self.transfer(batch["a"], batch["b"])
        for _ in range(train.CRITIC_STEPS):
            with self.ctx.update("D") as update:
                penalty = one_centred(self.D, c, y.detach())
                update.backward(critic := self.gap(y.detach(), c) + train.COEFF.GP * penalty)
        with self.ctx.update("C") as update:
            update.backward(classifier := self.classify(c, predicate))
        with self.ctx.update("G") as update:
            losses = self.generator_losses(y, c, predicate)
            update.backward(losses["G_loss"])
        return {"D_loss": critic, "D_GP": penalty, "C_loss": classifier, **losses}

    @network_pass
    def transfer(self, a: Tensor, b: Tensor) -> Tensor:
        return self.G(a, b)

    @network_pass
    def gap(self, y: Tensor, c: Tensor) -> Tensor:
        return self.D(y).float().mean() - self.D(c).float().mean()

    @network_pass
    def classify(self, c: Tensor, predicate: Tensor) -> Tensor:
        return cross_entropy(self.C(c).float(), predicate)

    @network_pass
    def generator_losses(self, y: Tensor, c: Tensor, predicate: Tensor) -> Losses:
        distance, entropy = (y - c).abs().mean(), cross_entropy(self.C(y).float(), predicate)
        weights = self.cfg.TRAIN.COEFF
        loss = -self.D(y).float().mean() + weights.L1 * distance + weights.AC * entropy
        return {"G_loss": loss, "G_L1": distance, "G_AC": entropy}

    def trained(self) -> FeatureTransfer:
        return deepcopy(self.G).eval().requires_grad_(False)

    def snapshot_due(self, steps: int) -> bool:
        return self.ctx.epoch_ended(self.cfg.TRAIN.SNAPSHOT_INTERVAL)

    def _rate(self) -> float:
        train = self.cfg.TRAIN
        halved = train.LR * 0.5 ** (self.ctx.epoch // train.LR_DECAY_EPOCH)
        return max(halved, min(train.LR, _LOWEST_RATE))

    def _look_at(self, data: Relations, rows: np.ndarray) -> None:
        """Says what the file holds, and fits the batch to it."""
        if len(rows) < 2:
            raise GanstackError(f"{data.place}: its items all have the same features. Check it.")
        self.ctx.notice_change("features", data.digest)
        log.info(
            "Data: %d items of %d values, with %d predicates. %d have no reference.",
            *(len(data), data.size, len(np.unique(data.labels)), (data.references < 0).sum()),
        )
        if len(strays := rows[data.labels[data.references[rows]] != data.labels[rows]]):
            log.warning(
                "%s: %d items have a reference of another predicate, starting with row %d. Check "
                "that ref_ind counts from 0.",
                *(data.place, len(strays), strays[0]),
            )
        if len(rows) < (batch := self.cfg.TRAIN.BATCH_SIZE):
            log.info("The batch is reduced from %d to the %d items.", batch, len(rows))
            self.ctx.resolve({"TRAIN.BATCH_SIZE": len(rows)})


RECIPE = Recipe(
    settings=Settings,
    trainer=TransferTrainer,
    trained=FeatureTransfer,
    evaluate=evaluate,
    tiny={
        "DATA_DIR": "builtin:relations:12",
        "GAN": {"GF_DIM": 8, "DF_DIM": 4, "Z_DIM": 3},
        "TRAIN": {"CRITIC_STEPS": 2},
    },
)
