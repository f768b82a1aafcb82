"""The matching layer: training one first, or reading one that is given."""

from copy import deepcopy
from pathlib import Path

from ganstack.recipes.s2igan.networks import Matcher
from ganstack.recipes.s2igan.settings import Settings
from ganstack.toolkit import (
    Batch,
    Context,
    GanstackError,
    Losses,
    Trained,
    Trainer,
    network_pass,
)
from ganstack.toolkit.data import Pictures, View, classes
from ganstack.toolkit.files import Start, load_state, read_start
from ganstack.toolkit.losses import consistency
from ganstack.toolkit.nn import pretrain
from ganstack.toolkit.text import Sentences, require_text

MATCHER = "matcher"


class MatchingLayer(Trained):
    def __init__(self, cfg: Settings, matcher: Matcher) -> None:
        super().__init__(cfg, {MATCHER: matcher.spec})
        self.matcher = matcher


class MatchingTrainer(Trainer[Settings]):
    """Each real picture must pick its own embedding from the batch, and the other way round."""

    replayable = True

    def __init__(self, ctx: Context[Settings]) -> None:
        super().__init__(ctx)
        require_classes(ctx)
        start = read_start(ctx, originals=True)
        require_text(ctx)
        [store] = ctx.pictures(View(self.cfg.sizes[-1]))
        self.fields = {
            "real": Pictures(store, flip=self.cfg.DATA.FLIP),
            "embedding": Sentences(ctx, start.encoder if start else None),
            "classes": classes(ctx.split),
        }
        self.matcher = ctx.lasting_network(MATCHER, Matcher, lambda: _new_matcher(self.cfg))
        ctx.optimise(MATCHER, self.matcher.parameters(), self.cfg.TRAIN.ENCODER_LR)

    def step(self, batch: Batch) -> Losses:
        with self.ctx.update(MATCHER) as update:
            losses = self.losses(batch)
            update.backward(losses["matching_loss"])
        return losses

    @network_pass
    def losses(self, batch: Batch) -> Losses:
        seen, gamma = self.matcher(batch["real"]), self.cfg.TRAIN.SMOOTH.GAMMA3
        texts, known = batch["embedding"], batch.get("embedding.known")
        return {"matching_loss": consistency(texts, seen, batch["classes"], gamma, known)}

    def snapshot_due(self, steps: int) -> bool:
        return snapshot_due(self.ctx, steps)

    def trained(self) -> MatchingLayer:
        return MatchingLayer(self.cfg, deepcopy(self.matcher)).eval()


def snapshot_due(ctx: Context[Settings], steps: int) -> bool:
    train = ctx.cfg.TRAIN
    by_steps = bool(train.SNAPSHOT_INTERVAL) and steps % train.SNAPSHOT_INTERVAL == 0
    return by_steps or ctx.epoch_ended(train.SNAPSHOT_EPOCH) or ctx.epoch_ended(train.SAVE_EPOCH)


def require_classes(ctx: Context[Settings]) -> None:
    labels = [record.label for record in ctx.split.records if record.label is not None]
    if ctx.cfg.TRAIN.COEFF.MD_LOSS and not 1 < len(set(labels)) < len(labels):
        raise GanstackError(
            f"{ctx.data.location}: the relation losses (TRAIN.COEFF.MD_LOSS) need two classes or "
            "more, with several pictures in each, and this data has none such. Put each class "
            "in a folder of its own, or set that key to 0. TRAIN.COEFF.CONTENTCONSIST_LOSS and "
            "TRAIN.COEFF.SEMANTICONSIST_LOSS work without classes."
        )


def read_matcher(cfg: Settings, path: Path) -> Matcher:
    """One that a run has trained, or the original's lone linear layer on the IMAGE encoder."""
    if (start := Start.read(path)).is_original:
        matcher, stored = _new_matcher(cfg), start.state
        state = {key.rpartition(".")[2]: value for key, value in stored.items()}
        if len(state) != len(stored) or state.keys() != {"weight", "bias"}:
            raise GanstackError(
                f"{path}: expected one linear layer, as in best_image_model.pth. "
                "Leave TRAIN.NET_E empty to train one."
            )
        load_state(matcher.layer, state, path)
        return matcher
    if MATCHER not in start.assets:
        raise GanstackError(
            f"{path} is no matching layer. Give TRAIN.NET_E the folder `matching` inside an "
            "s2igan run, or leave it empty to train one."
        )
    if (dimension := start.assets[MATCHER]["dimension"]) != cfg.TEXT.DIMENSION:
        raise GanstackError(
            f"{path} matches embeddings of {dimension} values, but these have "
            f"{cfg.TEXT.DIMENSION}. Leave TRAIN.NET_E empty to train a layer for them."
        )
    start.load(matcher := Matcher(start.assets[MATCHER]), MATCHER)
    return matcher


def _new_matcher(cfg: Settings) -> Matcher:
    spec = {"backbone": cfg.IMAGE.ENCODER, "size": cfg.sizes[-1], "dimension": cfg.TEXT.DIMENSION}
    pretrain((matcher := Matcher(spec)).backbone, cfg)
    return matcher
