"""Where a run starts from, and what its snapshots hold."""

import logging
from copy import deepcopy
from functools import cached_property
from pathlib import Path

import torch

from ganstack.recipes.cycle.bleu import CaptionScores
from ganstack.recipes.cycle.sampler import FILE_KEYS, CycleSampler, read_stored, words_of
from ganstack.recipes.cycle.settings import Settings
from ganstack.recipes.cycle.step import AutoencodersTrainer
from ganstack.recipes.cycle.words import choose_words
from ganstack.recipes.stackgan1.networks import Sketcher
from ganstack.toolkit import Batch, Context
from ganstack.toolkit.files import Original, load_original
from ganstack.toolkit.nn import init_normal
from ganstack.toolkit.sheets import Preview, grid
from ganstack.toolkit.text import check_coverage, require_captions

log = logging.getLogger(__name__)


class CycleTrainer(AutoencodersTrainer):
    def __init__(self, ctx: Context[Settings]) -> None:
        require_captions(ctx, ctx.split.has_captions)
        super().__init__(ctx, _first_model(ctx))

    def snapshot_due(self, steps: int) -> bool:
        return self.ctx.epoch_ended(self.cfg.TRAIN.SNAPSHOT_INTERVAL)

    def trained(self) -> CycleSampler:
        model = deepcopy(self.model)

        def run(generator: Sketcher, batch: Batch) -> None:
            generator.sketch(
                batch["z"][:, 0], model.txt_enc(batch["tokens"], batch["eps"][:, 0]).code
            )

        model.img_gen = self.ctx.calibrated(self.average, self.inputs, run)
        return model.eval()

    def originals(self, trained: CycleSampler) -> dict[str, Original]:
        epoch, networks = self.ctx.epochs_begun, self.ctx.networks
        states = {f"{name}_epoch_{epoch}": trained.get_submodule(name) for name in FILE_KEYS}
        states |= {f"{name}_epoch_last": networks[name] for name in ("disc_image", "disc_latent")}
        return {
            f"{name}.pth": Original(each.state_dict(), trained.assets)
            for name, each in states.items()
        }

    def validate(self, trained: CycleSampler) -> dict[str, float]:
        return self._caption_scores(trained)

    @torch.no_grad()
    def previews(self, trained: CycleSampler) -> list[Preview]:
        batch = self.ctx.preview_batch({**self.inputs, "real": self.real}, self.cfg.VIS_COUNT)
        code = trained.txt_enc(batch["tokens"], batch["eps"][:, 0]).code
        fake = trained.img_gen.sketch(batch["z"][:, 0], code)
        given = [*map(trained.txt_enc.vocabulary.decode, batch["tokens"].tolist())]
        name = f"fake_samples_epoch_{self.ctx.epochs_begun:03d}.png"
        reals, written = grid(batch["real"]), trained.caption(fake)
        return [
            Preview("real_img", "real_samples.png", reals, given, ("real_im", "real_captions")),
            Preview("fake_img", name, grid(fake), written, ("fake_im", "genr_captions")),
        ]

    def load_originals(self) -> int:
        """The constructor has read the other four, since their files hold the vocabulary."""
        if self.cfg.NET_D:
            load_original(self.netD, path := Path(self.cfg.NET_D))
            latent = path.with_name(path.name.replace("disc_image", "disc_latent"))
            if latent != path and latent.exists():
                load_original(self.latentD, latent)
        return 0

    @cached_property
    def _caption_scores(self) -> CaptionScores:
        return CaptionScores(self.cfg, self.ctx.validation, self.model.view)


def _first_model(ctx: Context[Settings]) -> CycleSampler:
    stored = {} if ctx.resumed else read_stored(ctx.cfg)
    words, vectors = ctx.memory.get("words") or words_of(stored), None
    if words is None:
        words, vectors = choose_words(ctx)
    elif stored:
        log.info("Text: the earlier weights bring their words, so TEXT.VECTORS is not read.")
        check_coverage(ctx, set(words["words"]).__contains__)
    model = CycleSampler(ctx.cfg, {"words": ctx.remember("words", lambda: words)})
    for network in (model.img_gen, model.img_enc):
        init_normal(network)
    model.load(stored)
    if words["frozen"]:  # The two share them, whichever of the two or a file has brought them.
        source = model.txt_enc if "txt_enc" in stored else model.txt_gen
        for reader in (model.txt_enc, model.txt_gen):
            reader.embedding.weight.copy_(source.embedding.weight if vectors is None else vectors)
    return model
