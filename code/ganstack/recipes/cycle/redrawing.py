"""From a picture to the caption that the model writes for it, and from that to a new picture."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

from ganstack.recipes.cycle.sampler import CycleSampler
from ganstack.recipes.cycle.settings import Settings
from ganstack.toolkit import Average, Batch, Context
from ganstack.toolkit.data import Arrays, Field, Pictures, PictureStore, centre_crops, normal

MOST_WORDS = 20


class Redrawing:
    def __init__(self, ctx: Context[Settings], model: CycleSampler, store: PictureStore) -> None:
        self._model = model
        self.fields: dict[str, Field] = {
            "written": WrittenCaptions(ctx, model, store),
            "redraw_z": normal(ctx.cfg.Z_DIM),
            "redraw_eps": normal(ctx.cfg.GAN.CONDITION_DIM),
        }
        # A frozen twin, since an encoder that learnt from the cosine would see all pictures alike.
        self._encoder = Average(model.img_enc)
        ctx.before_step.append(self._encoder.restart)

    def __call__(self, batch: Batch, features: Tensor) -> tuple[Tensor, Tensor]:
        """The redrawings, and 1 - cosine between their features and the real pictures'."""
        code = self._model.txt_enc(batch["written"], batch["redraw_eps"]).code
        redrawn = self._model.img_gen.sketch(batch["redraw_z"], code)
        own = self._encoder.network(redrawn).memory
        cosines = cosine_similarity(own.flatten(1).float(), features.flatten(1).float())
        return redrawn, 1 - cosines.mean()


class WrittenCaptions(Field):
    """The tokens of each picture's greedy caption, as the model wrote it when the epoch began.

    Checkpoints hold them, since the weights that wrote them are gone by then. They are looked up
    in `finish`, because `read` runs ahead of training. All processes must take a batch together.
    """

    def __init__(self, ctx: Context[Settings], model: CycleSampler, store: PictureStore) -> None:
        self._ctx, self._model, self._store = ctx, model, store

    def read(self, indices: np.ndarray, rng: np.random.Generator) -> Arrays:
        return {"": indices}

    def finish(self, tensors: Batch) -> Batch:
        ctx = self._ctx
        occasion = [ctx.epoch, ctx.memory["pictures"]]  # A run may resume on other pictures.
        if ctx.memory.get("written", {}).get("occasion") != occasion:
            ctx.memory["written"] = {"occasion": occasion, "tokens": self._write()}
        stored = ctx.memory["written"]
        stored["tokens"] = stored["tokens"].to(ctx.device)
        return {"": stored["tokens"][tensors[""]].long()}

    @torch.no_grad()
    def _write(self) -> Tensor:
        """Each process writes a share."""
        ctx, decoder, store = self._ctx, self._model.txt_gen, self._store
        # Running statistics differ between processes, and have seen fakes. Measure them afresh.
        real = {"real": Pictures(store, flip=ctx.cfg.DATA.FLIP)}
        encoder = ctx.calibrated(Average(self._model.img_enc), real, lambda net, b: net(b["real"]))
        width = min(MOST_WORDS, decoder.vocabulary.length) + 2
        table = torch.zeros(len(store), width, dtype=torch.int32)
        for first in range(0, len(store), ctx.batch_size)[ctx.group.rank :: ctx.group.size]:
            rows = slice(first, first + ctx.batch_size)
            images = centre_crops(store, range(len(store))[rows]).to(ctx.device) / 127.5 - 1
            captions = decoder.write(encoder(images), MOST_WORDS)
            table[rows] = torch.from_numpy(decoder.vocabulary.encode(captions)[:, :width])
        table = table.to(ctx.device)
        ctx.group.wait(ctx.group.start_sum(table))
        return table
