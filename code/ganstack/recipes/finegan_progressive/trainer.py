"""FineGAN's step at each depth in turn, with two masked critics of the background."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from ganstack.recipes.finegan.originals import load_generator
from ganstack.recipes.finegan.sampler import FineGANSampler
from ganstack.recipes.finegan.step import LayerTrainer, require_boxes
from ganstack.recipes.finegan_progressive.networks import GlobalD, LocalD, grow, outside
from ganstack.recipes.finegan_progressive.sampler import ProgressiveSampler
from ganstack.recipes.finegan_progressive.settings import Settings
from ganstack.toolkit import Context, GanstackError, Losses, Phase, Position, network_pass
from ganstack.toolkit.data import View, stream
from ganstack.toolkit.files import Original, load_original, read_start
from ganstack.toolkit.losses import as_real
from ganstack.toolkit.sheets import Preview

log = logging.getLogger(__name__)

_DISCRIMINATORS = ("D0", "D1", "D2", "D3")


class ProgressiveTrainer(LayerTrainer):
    """D0 judges a background as a whole, and D3 cell by cell. No box counts as background."""

    cfg: Settings
    sampler = ProgressiveSampler

    def __init__(self, ctx: Context[Settings]) -> None:
        super().__init__(ctx)
        self.start, train = read_start(ctx, originals=True), self.cfg.TRAIN
        if train.DATASET_SIZE > 0:
            chosen = stream(0, "subset").permutation(len(ctx.split))[: train.DATASET_SIZE]
            ctx.split = replace(ctx.split, records=[ctx.split.records[i] for i in sorted(chosen)])
        require_boxes(ctx)
        self.depths = range(train.START_DEPTH, train.END_DEPTH + 1)
        stores = ctx.pictures(*(view for depth in self.depths for view in _views(ctx.cfg, depth)))
        cfg, train = self.cfg, self.cfg.TRAIN
        self.whole = GlobalD(cfg.GAN.FIRST_SIZE, cfg.depths, cfg.GAN.DF_DIM)
        self.local = LocalD(cfg.depths, cfg.GAN.DF_DIM)
        self.set_up({"D0": self.whole, "D3": self.local})
        self.fields_at = dict(
            zip(self.depths, map(self.fields_of, stores[::2], stores[1::2]), strict=True)
        )
        self.growing = nn.ModuleList([*ctx.networks.values(), self.average.network])
        if max(train.BATCHSIZE_PER_DEPTH[depth] for depth in self.depths) > train.BATCH_SIZE:
            log.warning("TRAIN.BATCH_SIZE caps the batch of each depth at %d.", train.BATCH_SIZE)
        self.growth: dict[str, Any] = {}
        self.grow(train.START_DEPTH)

    def discriminate_scene(self, boxes: Tensor, scene: Tensor) -> list[Tensor]:
        return [self.whole(scene, outside(boxes, scene.shape[-1])), self.local(scene)[1]]

    @network_pass
    def background_losses(self, real: Tensor, boxes: Tensor, fake: Tensor) -> Losses:
        game, mask = self.adversarial.objective, outside(boxes, real.shape[-1])
        # A fake has a hole too, that of another picture, or the hole would give the real away.
        whole_real, whole_fake = self.whole(real, mask), self.whole(fake, mask.roll(1, 0))
        (is_background, is_real), (_, is_fake) = self.local(real), self.local(fake)
        clear = self.local.clear_cells(mask)
        terms = {
            "D_loss_real_0": game.as_real(whole_real, whole_fake),
            "D_loss_fake_0": game.as_fake(whole_fake, whole_real),
            "D_loss_real_3": game.as_real(is_real, is_fake, clear),
            "D_loss_fake_3": game.as_fake(is_fake, is_real),
            "D_loss_class_0": binary_cross_entropy_with_logits(is_background.float(), clear),
        }
        whole_1, whole_0, local_1, local_0, on_class = terms.values()
        return {"D_loss0": self.weighted(whole_1 + whole_0, local_1 + local_0, on_class), **terms}

    def background_fooling(self, real: Tensor, boxes: Tensor, fake: Tensor) -> Losses:
        game, mask = self.adversarial.objective, outside(boxes, real.shape[-1])
        rivals = (
            (self.whole(real, mask), self.local(real)[1]) if game.relativistic else (None, None)
        )
        is_background, is_real = self.local(fake)
        terms = {
            "G_loss_real_0": game.fooling(self.whole(fake, mask.roll(1, 0)), rivals[0]),
            "G_loss_real_3": game.fooling(is_real, rivals[1]),
            "G_loss_class_0": as_real(is_background),
        }
        return {"G_loss0": self.weighted(*terms.values()), **terms}

    def weighted(self, whole: Tensor, local: Tensor, on_class: Tensor) -> Tensor:
        train = self.cfg.TRAIN
        return (
            train.BG_LOSS_WT_GLB * whole
            + train.BG_LOSS_WT_LCL * local
            + train.BG_CLASSI_WT * on_class
        )

    def phases(self) -> list[Phase]:
        """A fade and a stable stretch for each depth. There is no way back to an earlier one."""
        reached = max((int(name.split()[0]) for name in self.ctx.positions), default=0)
        if reached > self.cfg.size_at(self.depths[-1]):
            raise GanstackError(
                f"This run has grown to {reached} px, beyond TRAIN.END_DEPTH {self.depths[-1]}. "
                "Raise that again, or start a new run from an earlier model with TRAIN.NET_G."
            )
        phases = []
        for depth in self.depths:
            own = [self._phase(depth, fades) for fades in ([True, False] if depth else [False])]
            first, *rest = (phase for phase in own if phase.epochs)
            phases += [replace(first, begin=self.start_afresh), *rest]
        begun = [n for n, phase in enumerate(phases) if phase.name in self.ctx.positions]
        return phases[max(begun, default=0) :]

    def _phase(self, depth: int, fades: bool) -> Phase:
        train, ctx = self.cfg.TRAIN, self.ctx
        name = f"{self.cfg.size_at(depth)} px" + ", fading in" * fades
        key = "TRAIN.BLEND_EPOCHS_PER_DEPTH" if fades else "TRAIN.STABLE_EPOCHS_PER_DEPTH"
        epochs = self.cfg[key][depth]
        batch = min(train.BATCHSIZE_PER_DEPTH[depth], train.BATCH_SIZE)
        if not depth:  # There is nothing to fade from.
            epochs += train.BLEND_EPOCHS_PER_DEPTH[0]

        def prepare(position: Position) -> None:
            epoch = 1 + position.pictures // ctx.pictures_per_epoch
            self.grow(depth, min(1, epoch / epochs) if fades else None)

        return Phase(
            name,
            self.step,
            ctx.steps_for_epochs(epochs, name, batch),
            key,
            self.snapshot_due,
            self.fields_at[depth],
            prepare=prepare,
            batch_size=batch,
            epochs=epochs,
        )

    def grow(self, depth: int, alpha: float | None = None) -> None:
        if (growth := {"depth": depth, "alpha": alpha}) != self.growth:
            self.growth, self.fields = growth, self.fields_at[depth]
            grow(self.growing, depth, alpha)

    def start_afresh(self) -> None:
        for update in self.ctx.updates.values():
            update.restart()
        self.average.restart()

    def snapshot_due(self, steps: int) -> bool:
        train = self.cfg.TRAIN
        return any(
            self.ctx.step % n == 0 for n in (train.SNAPSHOT_INTERVAL, train.SAVEMODEL_INTERVAL)
        )

    def assets(self) -> dict[str, Any]:
        return self.growth

    def originals(self, trained: FineGANSampler) -> dict[str, Original]:
        states = {f"net{name}": self.ctx.networks[name].state_dict() for name in _DISCRIMINATORS}
        states[f"netG_{self.ctx.step}"] = trained.generator.state_dict()
        return {f"{name}{self._suffix}.pth": Original(s, self.growth) for name, s in states.items()}

    def previews(self, trained: FineGANSampler) -> list[Preview]:
        return self.grids(trained, self._suffix)

    def load_originals(self) -> int:
        """Only weights are taken over. TRAIN.START_DEPTH says where to go on."""
        depth = self.cfg.TRAIN.START_DEPTH
        if start := self.start:
            load_generator(self.cfg, self.netG, start)
            saved = start.assets.get("depth", depth)
            log.info("TRAIN.NET_G is of depth %d, and TRAIN.START_DEPTH is %d.", saved, depth)
            depth, self.start = saved, None
        for name in _DISCRIMINATORS if self.cfg.TRAIN.NET_D else ():
            file = Path(f"{self.cfg.TRAIN.NET_D}{name[1]}_depth{depth}.pth")
            load_original(self.ctx.networks[name], file)
        return 0

    @property
    def _suffix(self) -> str:
        return f"_depth{self.growth['depth']}"


def _views(cfg: Settings, depth: int) -> tuple[View, View]:
    """The subject, and the whole scene."""
    size = cfg.size_at(depth)
    return View(size), View(size, around_box=False, margin=cfg.TRAIN.PAD[depth])
