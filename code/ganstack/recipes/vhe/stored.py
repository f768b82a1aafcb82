"""The files under the original's names. Ours hold the topics too, in the encoder's file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ganstack.recipes.vhe.settings import Settings
from ganstack.toolkit import Context, GanstackError, Trained, Writable
from ganstack.toolkit.files import Original, Start, atomic, is_original, partner_file


@dataclass(frozen=True)
class _Count:
    steps: int

    def write(self, path: Path) -> None:
        with atomic(path) as partial, partial.open("wb") as file:
            np.save(file, self.steps)


def originals(ctx: Context, trained: Trained) -> dict[str, Writable]:
    encoder = Original(trained.get_submodule("encoder").state_dict(), trained.assets)
    generators = [
        Original(each.state_dict()) for each in trained.get_submodule("generator").children()
    ]
    if len(generators) == 1:
        when = f"{ctx.epochs_begun}_{ctx.step}"
        return {f"netIMG_{when}.pth": encoder, f"netG_{when}.pth": generators[0]}
    files = {f"netG{j}.pth": generator for j, generator in enumerate(generators)}
    return {**files, "netEn.pth": encoder, "count.npy": _Count(ctx.step)}


def read_start(cfg: Settings) -> Original | None:
    """What TRAIN.NET_G names, as the state and the assets of a sampler."""
    if not cfg.TRAIN.NET_G:
        if cfg.TRAIN.NET_MLP_IMG or cfg.TRAIN.NET_MLP_EN:
            return _read_encoder(Path(cfg.TRAIN.NET_MLP_IMG or cfg.TRAIN.NET_MLP_EN))
        return None
    if is_original(path := Path(cfg.TRAIN.NET_G)):
        return read_originals(cfg, path)
    model = Start.read(path, "vhe")
    return Original(model.state, model.assets)


def read_originals(cfg: Settings, path: Path) -> Original:
    """`path` is a generator's file. The encoder's lies beside it, or else a key names it."""
    if path.name.startswith(("netIMG", "netEn")):
        raise GanstackError(f"{path}: this is no generator. Give the netG file beside it.")
    files, names = [path], ("netG", "netIMG")
    if len(cfg.topic_counts) > 1:
        files, names = [path.with_name(f"netG{j}.pth") for j in range(3)], (path.name, "netEn.pth")
    generators = {
        f"generator.{j}.{key}": value
        for j, file in enumerate(files)
        for key, value in Original.read(file).state.items()
    }
    encoder = _read_encoder(
        partner_file(path, *names, cfg.TRAIN.NET_MLP_IMG or cfg.TRAIN.NET_MLP_EN)
    )
    return Original({**encoder.state, **generators}, encoder.notes)


def _read_encoder(path: Path) -> Original:
    stored = Original.read(path)
    if "totals" not in stored.notes:
        raise GanstackError(
            f"{path}: it holds no topics, and an encoder means nothing without those that it "
            "learnt with. Give the netIMG or netEn file of a ganstack run, or train afresh."
        )
    return Original({f"encoder.{key}": value for key, value in stored.state.items()}, stored.notes)
