"""The FineGAN step, whatever draws the layers and whatever judges the background."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from copy import deepcopy
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from ganstack.recipes.finegan.codes import Latents, part_of
from ganstack.recipes.finegan.losses import looseness
from ganstack.recipes.finegan.networks import Painting
from ganstack.recipes.finegan.sampler import FineGANSampler
from ganstack.recipes.finegan.settings import Settings
from ganstack.toolkit import (
    Batch,
    Context,
    GanstackError,
    Losses,
    Trainer,
    network_pass,
    total,
)
from ganstack.toolkit.data import Field, Pictures, PictureStore, normal
from ganstack.toolkit.losses import AdversarialLoss
from ganstack.toolkit.nn import init_orthogonal
from ganstack.toolkit.sheets import Preview, grid

_BOX_FORMAT = """\
Lay the data out as CUB is, with boxes in pixels from the top left corner:
  images/crow/1.jpg     the pictures, in any folders
  images.txt            a line `id path` for each, such as:             1 crow/1.jpg
  bounding_boxes.txt    a line `id x y width height` for each, such as: 1 60 27 325 304"""


class LayerTrainer(Trainer[Settings]):
    """D2 judges whole pictures. D1 and D2 read the codes from the layers."""

    replayable = True
    sampler: type[FineGANSampler]

    def set_up(self, critics: Mapping[str, nn.Module], more: Sequence[nn.Parameter] = ()) -> None:
        """For a subclass's constructor. `critics` judge the background, in the one update D0.

        `more` learn with the generator.
        """
        ctx, cfg = self.ctx, self.cfg
        self.inputs: dict[str, Field] = {"latent": self.latents()}
        self.netG = ctx.network("G", self.sampler.make_generator(cfg))
        background = nn.ModuleList(ctx.network(*named) for named in critics.items())
        self.classifiers = self.sampler.make_classifiers(cfg)
        D1 = ctx.network("D1", self.classifiers["parent"])
        D2 = ctx.network("D2", self.classifiers["child"])
        for network in ctx.networks.values():
            init_orthogonal(network)

        # The classifiers are on the generator's side: all want the codes to be legible.
        child_head = [*D2.jointConv.parameters(), *D2.logits.parameters()]
        allies = [*self.netG.parameters(), *D1.parameters(), *child_head, *more]
        critic = [p for p in D2.parameters() if all(p is not other for other in child_head)]
        ctx.optimise("D0", background.parameters(), cfg.TRAIN.DISCRIMINATOR_LR)
        ctx.optimise("D2", critic, cfg.TRAIN.DISCRIMINATOR_LR)
        ctx.optimise("G", allies, cfg.TRAIN.GENERATOR_LR)
        self.average = ctx.average("G")
        self.adversarial = AdversarialLoss(ctx)
        self.adversarial.constrain(background)
        for name, layer in D2.named_children():
            if name not in ("jointConv", "logits"):
                self.adversarial.constrain(layer)

    def latents(self, per_record: int = 1) -> Latents:
        return Latents(self.cfg.GAN.Z_DIM, self.cfg.code_counts, self.cfg.TIED_CODES, per_record)

    def fields_of(self, subjects: PictureStore, scenes: PictureStore) -> dict[str, Field]:
        flip, size = self.cfg.DATA.FLIP, subjects.view.size
        noise = {"noise": normal(3, size, size)} if self.cfg.TRAIN.CHILD_NOISE else {}
        real, scene = Pictures(subjects, flip=flip), Pictures(scenes, flip=flip, boxes=True)
        return {**self.inputs, "real": real, "scene": scene, **noise}

    def as_scene(self, background: Tensor) -> Tensor:
        """A generated background as its critics take it."""
        return background

    @abstractmethod
    def discriminate_scene(self, boxes: Tensor, scene: Tensor) -> list[Tensor]:
        """The logits for "real" that gradient penalties apply to."""

    @abstractmethod
    def background_losses(self, real: Tensor, boxes: Tensor, fake: Tensor) -> Losses:
        """The critics' loss, as D_loss0, and its terms."""

    @abstractmethod
    def background_fooling(self, real: Tensor, boxes: Tensor, fake: Tensor) -> Losses:
        """The generator's, as G_loss0."""

    def more_terms(self, painting: Painting, batch: Batch) -> Losses:
        """Further terms of the generator's loss."""
        return {}

    def step(self, batch: Batch) -> Losses:
        painting, scene, picture = self.draw(batch)

        with self.ctx.update("D0") as update:
            losses = self.background_losses(batch["scene"], batch["scene.box"], scene.detach())
            update.backward(losses["D_loss0"])
            discriminate = partial(self.discriminate_scene, batch["scene.box"])
            losses |= self.adversarial.penalise(update, "D0", discriminate, batch["scene"], scene)

        with self.ctx.update("D2") as update:
            losses |= self.picture_losses(batch["real"], picture.detach())
            update.backward(losses["D_loss2"])
            losses |= self.adversarial.penalise(
                update, "D2", self.discriminate, batch["real"], picture
            )

        def redraw(z: Tensor) -> Tensor:
            return paint(self.netG, batch | {"latent.z": z}).stages()[-1]

        with self.ctx.update("G") as update:
            losses |= self.generator_losses(painting, scene, picture, batch)
            sameness = self.adversarial.diversity(redraw, batch["latent.z"], picture, batch["real"])
            losses |= {**sameness, "G_loss": sum(sameness.values(), losses["G_loss"])}
            update.backward(losses["G_loss"])
        return self.adversarial.adapt({"D_loss": losses["D_loss0"] + losses["D_loss2"], **losses})

    @network_pass
    def draw(self, batch: Batch) -> tuple[Painting, Tensor, Tensor]:
        """The layers, the background as D0 takes it, and the whole picture."""
        painting = paint(self.netG, batch)
        return painting, self.as_scene(painting.background), painting.stages()[-1]

    def discriminate(self, picture: Tensor) -> list[Tensor]:
        return [self.classifiers["child"].realness(picture)]

    @network_pass
    def picture_losses(self, real: Tensor, fake: Tensor) -> Losses:
        D2, game = self.classifiers["child"], self.adversarial.objective
        real, fake = map(
            D2.uncond_logits, D2.features_of(*map(self.adversarial.augment, (real, fake)))
        )
        on_real, on_fake = game.as_real(real, fake), game.as_fake(fake, real)
        terms = {"D_loss2": on_real + on_fake, "D_loss_real_2": on_real, "D_loss_fake_2": on_fake}
        return terms | self.adversarial.watch(real)

    @network_pass
    def generator_losses(
        self, painting: Painting, scene: Tensor, picture: Tensor, batch: Batch
    ) -> Losses:
        (D1, D2), (_, parent, child), train = self.classifiers.values(), painting, self.cfg.TRAIN
        background = self.background_fooling(batch["scene"], batch["scene.box"], scene)
        texture = child.masked()
        if train.CHILD_NOISE:  # A faint tint could carry the code, but not through noise.
            texture = texture + train.CHILD_NOISE * batch["noise"]
        terms = {
            "G_loss0": background["G_loss0"],
            "G_loss2": self.adversarial.fooling(self.discriminate, picture, batch["real"])[0],
            "Information_loss_1": train.INFO_LOSS_WT
            * cross_entropy(D1.code(parent.masked()), batch["latent.parent"]),
            "Information_loss_2": train.INFO_LOSS_WT
            * cross_entropy(D2.code(texture), batch["latent.child"]),
        }
        if train.MASK_LOSS_WT:
            terms["G_loss_mask"] = train.MASK_LOSS_WT * looseness(parent.mask, child.mask)
        terms |= self.more_terms(painting, batch)
        return {"G_loss": total(terms.values()), **terms, **background}

    def trained(self) -> FineGANSampler:
        generator = self.ctx.calibrated(self.average, self.inputs, paint)
        sampler = self.sampler(self.cfg, {**self.assets(), "classifiers": False}, generator)
        sampler.adopt(deepcopy(self.classifiers))
        return sampler.eval().requires_grad_(False)

    def assets(self) -> dict[str, Any]:
        return {}

    def previews(self, trained: FineGANSampler) -> list[Preview]:
        return self.grids(trained, "")

    @torch.no_grad()
    def grids(self, trained: FineGANSampler, suffix: str) -> list[Preview]:
        batch = self.ctx.preview_batch(self.fields, self.cfg.TRAIN.VIS_COUNT)
        count = f"{self.ctx.step:09d}"
        fakes = [
            Preview(name, f"count_{count}_fake_samples{i}{suffix}.png", grid(images))
            for i, (name, images) in enumerate(trained.parts(part_of(batch, "latent")).items())
        ]
        return [Preview("real_img", f"real_samples{count}.png", grid(batch["scene"])), *fakes]


def paint(generator: nn.Module, batch: Batch) -> Painting:
    return generator(**part_of(batch, "latent"))


def require_boxes(ctx: Context[Settings]) -> None:
    if missing := [record for record in ctx.split.records if record.box is None]:
        which = "these pictures have none"
        if len(missing) < len(ctx.split):
            which = f"{len(missing):,} pictures have none, such as {missing[0].picture.name}"
        raise GanstackError(
            f"{ctx.data.location}: FineGAN learns backgrounds from what lies outside each "
            f"subject's box, and {which}. {_BOX_FORMAT}"
        )
