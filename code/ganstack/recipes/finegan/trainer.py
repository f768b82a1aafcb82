"""The FineGAN step, and its second phase on the codes that the generator draws least clearly."""

import logging
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from ganstack.config import Config
from ganstack.data.loader import Batch, Field, normal
from ganstack.data.pictures import Pictures, View
from ganstack.engine.contest import Contest
from ganstack.engine.context import Context
from ganstack.engine.recipe import Losses, Phase, Trainer, network_pass
from ganstack.engine.weights import Original, load_original, load_state, number_in_name
from ganstack.errors import GanstackError
from ganstack.monitor.events import Preview
from ganstack.nn.initialise import init_orthogonal
from ganstack.nn.losses import as_real
from ganstack.recipes.finegan.codes import Latents, part_of
from ganstack.recipes.finegan.keys import code_counts, picture_size
from ganstack.recipes.finegan.losses import background_cells, looseness
from ganstack.recipes.finegan.networks import G_NET, Painting, PatchD, as_scene, scene_size
from ganstack.recipes.finegan.originals import discriminator_file, generator_state
from ganstack.recipes.finegan.sampler import FineGANSampler, make_classifiers, make_generator
from ganstack.sheets import grid

log = logging.getLogger(__name__)

HARD_NEGATIVES = "hard negatives"
_CANDIDATE_BATCHES = 10

_BOX_FORMAT = """\
Lay the data out as CUB is, with boxes in pixels from the top left corner:
  images/crow/1.jpg     the pictures, in any folders
  images.txt            a line `id path` for each, such as:             1 crow/1.jpg
  bounding_boxes.txt    a line `id x y width height` for each, such as: 1 60 27 325 304"""


class FineGAN_trainer(Trainer):
    """D0 judges backgrounds and D2 whole pictures. D1 and D2 read the codes from the layers."""

    replayable = True

    def __init__(self, cfg: Config, ctx: Context) -> None:
        super().__init__(cfg, ctx)
        _require_boxes(ctx)
        size = picture_size(cfg)
        whole = View(scene_size(size), stored=size * 149 // 128, around_box=False)
        subjects, scenes = ctx.pictures(View(size), whole)
        self.inputs: dict[str, Field] = {"latent": self.latents()}
        self.fields = self.inputs | {
            "real": Pictures(subjects, flip=cfg.DATA.FLIP),
            "scene": Pictures(scenes, flip=cfg.DATA.FLIP, boxes=True),
        }
        if cfg.TRAIN.CHILD_NOISE:
            self.fields["noise"] = normal(3, size, size)

        self.netG = ctx.network("G", make_generator(cfg))
        classifiers = make_classifiers(cfg)
        self.netsD = D0, D1, D2 = (
            ctx.network("D0", PatchD(size, cfg.GAN.DF_DIM)),
            ctx.network("D1", classifiers["parent"]),
            ctx.network("D2", classifiers["child"]),
        )
        for network in ctx.networks.values():
            init_orthogonal(network)

        # The classifiers are on the generator's side: all want the codes to be legible.
        child_head = [*D2.jointConv.parameters(), *D2.logits.parameters()]
        allies = [*self.netG.parameters(), *D1.parameters(), *child_head]
        critic = [p for p in D2.parameters() if all(p is not other for other in child_head)]
        ctx.optimise("D0", D0.parameters(), cfg.TRAIN.DISCRIMINATOR_LR)
        ctx.optimise("D2", critic, cfg.TRAIN.DISCRIMINATOR_LR)
        ctx.optimise("G", allies, cfg.TRAIN.GENERATOR_LR)
        self.average = ctx.average("G")
        self.contest = Contest(ctx)
        self.contest.constrain(D0)
        for name, layer in D2.named_children():
            if name not in ("jointConv", "logits"):
                self.contest.constrain(layer)

    def latents(self, per_record: int = 1) -> Latents:
        return Latents(self.cfg.GAN.Z_DIM, code_counts(self.cfg), self.cfg.TIED_CODES, per_record)

    def step(self, batch: Batch) -> Losses:
        painting, scene, picture = self.paint(batch)

        with self.ctx.update("D0") as update:
            losses = self.background_losses(batch["scene"], batch["scene.box"], scene.detach())
            update.backward(losses["D_loss0"])
            losses |= self.contest.penalise(update, "D0", self.judge_scene, batch["scene"], scene)

        with self.ctx.update("D2") as update:
            losses |= self.picture_losses(batch["real"], picture.detach())
            update.backward(losses["D_loss2"])
            losses |= self.contest.penalise(update, "D2", self.judge, batch["real"], picture)

        def redraw(z: Tensor) -> Tensor:
            return _paint(self.netG, batch | {"latent.z": z}).stages()[-1]

        with self.ctx.update("G") as update:
            losses |= self.generator_losses(painting, scene, picture, batch)
            sameness = self.contest.diversity(redraw, batch["latent.z"], picture, batch["real"])
            losses |= {**sameness, "G_loss": sum(sameness.values(), losses["G_loss"])}
            update.backward(losses["G_loss"])
        return self.contest.adapt({"D_loss": losses["D_loss0"] + losses["D_loss2"], **losses})

    @network_pass
    def paint(self, batch: Batch) -> tuple[Painting, Tensor, Tensor]:
        """The layers, the background as D0 takes it, and the whole picture."""
        painting = _paint(self.netG, batch)
        return painting, as_scene(painting.background), painting.stages()[-1]

    def judge_scene(self, scene: Tensor) -> list[Tensor]:
        return [self.netsD[0](scene)[1]]

    def judge(self, picture: Tensor) -> list[Tensor]:
        return [self.netsD[2].realness(picture)]

    @network_pass
    def background_losses(self, real: Tensor, boxes: Tensor, fake: Tensor) -> Losses:
        """Only the patches clear of a box are real backgrounds, so no augmentation moves them."""
        D0, game = self.netsD[0], self.contest.objective
        (is_background, is_real), (_, is_fake) = D0(real), D0(fake)
        clear = background_cells(boxes, is_real.shape[-1], D0.field, D0.stride)
        on_real, on_fake = game.as_real(is_real, is_fake, clear), game.as_fake(is_fake, is_real)
        on_class = binary_cross_entropy_with_logits(is_background.float(), clear)
        return {
            "D_loss0": self.cfg.TRAIN.BG_LOSS_WT * (on_real + on_fake) + on_class,
            "D_loss_real_0": on_real,
            "D_loss_fake_0": on_fake,
            "D_loss_class_0": on_class,
        }

    @network_pass
    def picture_losses(self, real: Tensor, fake: Tensor) -> Losses:
        D2, game = self.netsD[2], self.contest.objective
        real, fake = map(D2.uncond_logits, D2.features_of(*map(self.contest.augment, (real, fake))))
        on_real, on_fake = game.as_real(real, fake), game.as_fake(fake, real)
        terms = {"D_loss2": on_real + on_fake, "D_loss_real_2": on_real, "D_loss_fake_2": on_fake}
        return terms | self.contest.watch(real)

    @network_pass
    def generator_losses(
        self, painting: Painting, scene: Tensor, picture: Tensor, batch: Batch
    ) -> Losses:
        (D0, D1, D2), (_, parent, child), train = self.netsD, painting, self.cfg.TRAIN
        game, (is_background, is_real) = self.contest.objective, D0(scene)
        on_class = as_real(is_background)
        on_real = game.fooling(is_real, D0(batch["scene"])[1] if game.relativistic else None)
        texture = child.masked()
        if train.CHILD_NOISE:  # A faint tint could carry the code, but not through noise.
            texture = texture + train.CHILD_NOISE * batch["noise"]
        terms = {
            "G_loss0": train.BG_LOSS_WT * on_real + on_class,
            "G_loss2": self.contest.fooling(self.judge, picture, batch["real"])[0],
            "Information_loss_1": train.INFO_LOSS_WT
            * cross_entropy(D1.code(parent.masked()), batch["latent.parent"]),
            "Information_loss_2": train.INFO_LOSS_WT
            * cross_entropy(D2.code(texture), batch["latent.child"]),
        }
        if train.MASK_LOSS_WT:
            terms["G_loss_mask"] = train.MASK_LOSS_WT * looseness(parent.mask, child.mask)
        total = torch.stack([*terms.values()]).sum()
        return {"G_loss": total, **terms, "G_loss_real_0": on_real, "G_loss_class_0": on_class}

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
            logits = self.netsD[2].code(layer.masked())
            surprise.append(cross_entropy(logits, child, reduction="none"))
        chosen = torch.cat(surprise).topk(count).indices
        return {name: tensor[chosen] for name, tensor in candidates.items()}

    def trained(self) -> FineGANSampler:
        generator = self.ctx.settled(self.average, self.inputs, _paint)
        return FineGANSampler.of(self.cfg, generator, *self.netsD[1:])

    def originals(self, trained: FineGANSampler) -> dict[str, Original]:
        networks = {f"netD{i}.pth": network.state_dict() for i, network in enumerate(self.netsD)}
        networks[f"netG_{self.ctx.step}.pth"] = trained.generator.state_dict()
        return {name: Original(state, prefix="module.") for name, state in networks.items()}

    @torch.no_grad()
    def previews(self, trained: FineGANSampler) -> list[Preview]:
        batch = self.ctx.loader(self.fields, "preview").batch(0)
        batch = {name: tensor[: self.cfg.TRAIN.VIS_COUNT] for name, tensor in batch.items()}
        count = f"{self.ctx.step:09d}"
        fakes = [
            Preview(name, f"count_{count}_fake_samples{i}.png", grid(images))
            for i, (name, images) in enumerate(_paint(trained.generator, batch).parts().items())
        ]
        return [Preview("real_img", f"real_samples{count}.png", grid(batch["scene"])), *fakes]

    def load_originals(self) -> int:
        net_g, net_d = self.cfg.TRAIN.NET_G, self.cfg.TRAIN.NET_D
        for i, network in enumerate(self.netsD if net_d else ()):
            load_original(network, discriminator_file(net_d, i))
        if not net_g:
            return 0
        path = Path(net_g)
        load_state(self.netG, generator_state(Original.read(path), self.netG, path), path)
        if not net_d:
            log.info("TRAIN.NET_D is empty, so the discriminators start afresh.")
        return number_in_name(path) or 0


def _paint(generator: G_NET, batch: Batch) -> Painting:
    return generator(**part_of(batch, "latent"))


def _require_boxes(ctx: Context) -> None:
    if missing := [record for record in ctx.split.records if record.box is None]:
        which = "these pictures have none"
        if len(missing) < len(ctx.split):
            which = f"{len(missing):,} pictures have none, such as {missing[0].picture.name}"
        raise GanstackError(
            f"{ctx.data.location}: FineGAN learns backgrounds from what lies outside each "
            f"subject's box, and {which}. {_BOX_FORMAT}"
        )
