"""Pretraining the two encoders on real pictures and their captions."""

import math
from copy import deepcopy
from pathlib import Path

from ganstack.recipes.damsm import encoders
from ganstack.recipes.damsm.encoders import IMAGE, TEXT, as_original
from ganstack.recipes.damsm.epochs import EpochTrainer
from ganstack.recipes.damsm.losses import matching_losses, summed
from ganstack.recipes.damsm.model import DAMSM, encode_captions, gammas
from ganstack.recipes.damsm.settings import Settings
from ganstack.recipes.damsm.text import Text, TextEncoder
from ganstack.recipes.damsm.validation import mean_losses, pair_fields, unseen_pairs
from ganstack.toolkit import Batch, Context, Losses, network_pass
from ganstack.toolkit.data import View
from ganstack.toolkit.files import Original
from ganstack.toolkit.nn import ImageEncoder, build_image_encoder
from ganstack.toolkit.sheets import Preview
from ganstack.toolkit.text import check_coverage, require_captions

_DECAY = 0.98
_DECAYING_EPOCHS = math.ceil(math.log(0.1, _DECAY))  # Until a tenth of the rate is left.
_VALIDATION_BATCHES = 50


class DAMSMTrainer(EpochTrainer[Settings]):
    def __init__(self, ctx: Context[Settings]) -> None:
        super().__init__(ctx)
        require_captions(ctx, ctx.split.has_captions)
        self.text_encoder = ctx.lasting_network(TEXT, encoders.build_text_encoder, self._first_text)
        ctx.resolve({"TEXT.EMBEDDING_DIM": self.text_encoder.dimension})
        self.image_encoder = ctx.lasting_network(IMAGE, build_image_encoder, self._first_image)
        size, text = self.cfg.largest_size, self.text_encoder
        if self.cfg.TRAIN.NET_E:
            check_coverage(ctx, text.knows)
        [store] = ctx.pictures(View(size), needs_captions=True)

        cfg, self.replayable = self.cfg, text.replayable
        ctx.optimise("encoders", [*text.parameters(), *self.image_encoder.parameters()], self.rate)
        self.fields = pair_fields(cfg, ctx.split, store, text, cfg.DATA.FLIP)
        held = ctx.validation
        self.unseen = unseen_pairs(cfg, held, text, size, ctx.device) if held else None

    def step(self, batch: Batch) -> Losses:
        with self.ctx.update("encoders") as update:
            losses = self.losses(batch, encode_captions(self.text_encoder, batch))
            update.backward(losses["w_loss"] + losses["s_loss"])
            update.clip(self.text_encoder.parameters(), self.cfg.TRAIN.RNN_GRAD_CLIP)
        return losses

    @network_pass
    def losses(self, batch: Batch, text: Text) -> Losses:
        seen = self.image_encoder(batch["real"])
        return summed(matching_losses(seen, text, batch["classes"], gammas(self.cfg)))

    def rate(self) -> float:
        return self.cfg.TRAIN.ENCODER_LR * _DECAY ** min(self.ctx.epoch, _DECAYING_EPOCHS)

    def trained(self) -> DAMSM:
        return DAMSM.of(self.cfg, deepcopy(self.text_encoder), deepcopy(self.image_encoder)).eval()

    def originals(self, trained: DAMSM) -> dict[str, Original]:
        return {
            f"{TEXT}{self.last_epoch}.pth": as_original(TEXT, trained.text_encoder),
            f"{IMAGE}{self.last_epoch}.pth": as_original(IMAGE, trained.image_encoder),
        }

    def validate(self, trained: DAMSM) -> dict[str, float]:
        if self.unseen is None or self.unseen.batch_size == 1:  # One pair has no wrong answer.
            return {}
        batches = min(self.unseen.steps_per_epoch, _VALIDATION_BATCHES)
        return {f"valid/{k}": v for k, v in mean_losses(trained, self.unseen, batches).items()}

    def previews(self, trained: DAMSM) -> list[Preview]:
        batch = (self.unseen or self.ctx.loader(self.fields, "preview")).batch(0)
        sheet = trained.attention_sheet(batch["real"], batch)
        return [Preview("attention", f"attention_maps{self.ctx.step}.png", sheet)]

    def load_originals(self) -> int:
        """The constructor has read them, since their files decide their shapes."""
        return self.step_after(Path(self.cfg.TRAIN.NET_E))

    def _first_text(self) -> TextEncoder:
        if named := self.cfg.TRAIN.NET_E:
            return encoders.read_text_encoder(self.cfg, Path(named))
        return encoders.new_text_encoder(self.ctx)

    def _first_image(self) -> ImageEncoder:
        if named := self.cfg.TRAIN.NET_E:
            return encoders.read_image_encoder(self.cfg, Path(named))
        return encoders.new_image_encoder(self.cfg)
