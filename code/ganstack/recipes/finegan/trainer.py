"""FineGAN as published, with its second phase on the codes that G draws least clearly."""

import logging

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from ganstack.recipes.finegan.codes import part_of
from ganstack.recipes.finegan.losses import background_cells, random_window
from ganstack.recipes.finegan.networks import G_NET, Painting, PatchD, as_scene
from ganstack.recipes.finegan.originals import discriminator_file, load_generator
from ganstack.recipes.finegan.redrawing import Redrawing
from ganstack.recipes.finegan.sampler import FineGANSampler
from ganstack.recipes.finegan.settings import Settings
from ganstack.recipes.finegan.step import LayerTrainer, require_boxes
from ganstack.toolkit import Batch, Context, Losses, Phase, network_pass, total
from ganstack.toolkit.data import View
from ganstack.toolkit.files import Original, load_original, read_start
from ganstack.toolkit.losses import as_real

log = logging.getLogger(__name__)

HARD_NEGATIVES = "hard negatives"
_CANDIDATE_BATCHES = 10


class FineGAN_trainer(LayerTrainer):
    """D0 judges each patch of a background. At two scales, D3 judges larger ones."""

    sampler = FineGANSampler
    netG: G_NET

    def __init__(self, ctx: Context[Settings]) -> None:
        super().__init__(ctx)
        require_boxes(ctx)
        size, gan = self.cfg.picture_size, self.cfg.GAN
        self.scene_size = self.cfg.scene_size
        whole = View(self.scene_size, stored=size * 149 // 128, around_box=False)
        subjects, scenes = ctx.pictures(View(size), whole)
        self.critics = {0: PatchD(size // gan.PATCH_SCALES, gan.DF_DIM)}
        if gan.PATCH_SCALES == 2:
            self.critics[3] = PatchD(size // 2, gan.DF_DIM, large=True)
        self.redrawing = Redrawing(ctx, subjects) if self.cfg.TRAIN.COEFF.RECONSTRUCTION else None
        encoder = self.redrawing.parameters() if self.redrawing else []
        self.set_up({f"D{i}": critic for i, critic in self.critics.items()}, encoder)
        D0, *larger = self.critics.values()
        self.netsD = D0, self.classifiers["parent"], self.classifiers["child"], *larger
        self.fields = self.fields_of(subjects, scenes)
        if self.redrawing:
            self.fields |= self.redrawing.fields

    def as_scene(self, background: Tensor) -> Tensor:
        return as_scene(background, self.scene_size)

    def discriminate_scene(self, boxes: Tensor, scene: Tensor) -> list[Tensor]:
        return [judge(critic, scene, boxes)[1] for critic in self.critics.values()]

    @network_pass
    def background_losses(self, real: Tensor, boxes: Tensor, fake: Tensor) -> Losses:
        """Only the patches clear of a box are real backgrounds, so no augmentation moves them."""
        game, losses = self.adversarial.objective, []
        terms: Losses = {}
        for i, critic in self.critics.items():
            is_background, is_real, moved = judge(critic, real, boxes)
            is_fake = judge(critic, fake, boxes)[1]
            clear = background_cells(moved, is_real.shape[-1], critic.field, critic.stride)
            on_real, on_fake = game.as_real(is_real, is_fake, clear), game.as_fake(is_fake, is_real)
            on_class = binary_cross_entropy_with_logits(is_background.float(), clear)
            losses.append(self.cfg.TRAIN.BG_LOSS_WT * (on_real + on_fake) + on_class)
            terms |= {
                f"D_loss_real_{i}": on_real,
                f"D_loss_fake_{i}": on_fake,
                f"D_loss_class_{i}": on_class,
            }
        return {"D_loss0": total(losses), **terms}

    def background_fooling(self, real: Tensor, boxes: Tensor, fake: Tensor) -> Losses:
        game, losses = self.adversarial.objective, []
        terms: Losses = {}
        for i, critic in self.critics.items():
            is_background, is_real, _ = judge(critic, fake, boxes)
            rivals = judge(critic, real, boxes)[1] if game.relativistic else None
            on_real, on_class = game.fooling(is_real, rivals), as_real(is_background)
            losses.append(self.cfg.TRAIN.BG_LOSS_WT * on_real + on_class)
            terms |= {f"G_loss_real_{i}": on_real, f"G_loss_class_{i}": on_class}
        return {"G_loss0": total(losses), **terms}

    def step(self, batch: Batch) -> Losses:
        return super().step(batch | self.describe(batch) if self.redrawing else batch)

    @network_pass
    def describe(self, batch: Batch) -> Batch:
        assert self.redrawing is not None
        return self.redrawing.describe(batch)

    def more_terms(self, painting: Painting, batch: Batch) -> Losses:
        return self.redrawing.losses(painting, batch) if self.redrawing else {}

    def phases(self) -> list[Phase]:
        train = self.cfg.TRAIN
        hard_negatives = Phase(
            HARD_NEGATIVES,
            self.hard_negative_step,
            train.HARDNEG_MAX_ITER,
            "TRAIN.HARDNEG_MAX_ITER",
            lambda steps: steps % train.SNAPSHOT_INTERVAL_HARDNEG == 0,
            self.fields | {"candidates": self.latents(_CANDIDATE_BATCHES)},
            begin=lambda: self.netG.load_state_dict(self.average.network.state_dict()),
        )
        return [*super().phases(), hard_negatives]

    def hard_negative_step(self, batch: Batch) -> Losses:
        """Every other step is an ordinary one. The phase starts from the averaged weights."""
        if not self.ctx.every(2):
            hardest = self.hardest(part_of(batch, "candidates"), len(batch["real"]))
            batch = batch | {f"latent.{name}": tensor for name, tensor in hardest.items()}
        return self.step(batch)

    @torch.no_grad()
    def hardest(self, candidates: Batch, count: int) -> Batch:
        """The `count` inputs in whose child layer D2 finds their own code least likely."""
        chunks = (candidates[name].split(count) for name in ("z", "parent", "child"))
        surprise = []
        for z, parent, child in zip(*chunks, strict=True):
            _, layer = self.netG.subject(z, parent, child)
            logits = self.classifiers["child"].code(layer.masked())
            surprise.append(cross_entropy(logits, child, reduction="none"))
        chosen = torch.cat(surprise).topk(count).indices
        return {name: tensor[chosen] for name, tensor in candidates.items()}

    def originals(self, trained: FineGANSampler) -> dict[str, Original]:
        networks = {f"netD{i}.pth": network.state_dict() for i, network in enumerate(self.netsD)}
        networks[f"netG_{self.ctx.step}.pth"] = trained.generator.state_dict()
        return {name: Original(state, prefix="module.") for name, state in networks.items()}

    def load_originals(self) -> int:
        start, net_d = read_start(self.ctx, originals=True), self.cfg.TRAIN.NET_D
        for i, network in enumerate(self.netsD if net_d else ()):
            load_original(network, discriminator_file(net_d, i))
        if not start:
            return 0
        load_generator(self.cfg, self.netG, start)
        if not net_d:
            log.info("TRAIN.NET_D is empty, so the discriminators start afresh.")
        return start.step


def judge(critic: PatchD, scenes: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Its logits for "background" and for "real" on a crop that suits it, and the boxes in that."""
    windows, moved = random_window(scenes, boxes, critic.crop)
    is_background, is_real = critic(windows)
    return is_background, is_real, moved
