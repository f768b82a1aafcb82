"""Where a pair of encoders comes from: the config, the original's two files, or a model."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ganstack.config import Config
from ganstack.engine.context import Context
from ganstack.engine.model_file import ModelFile
from ganstack.engine.run_folder import weights_file
from ganstack.engine.weights import Original, load_state
from ganstack.errors import GanstackError
from ganstack.recipes.damsm.captions import PICKLE, read_vocabulary, vocabulary_for
from ganstack.recipes.damsm.image import ImageEncoder, SmallEncoder, TimmEncoder
from ganstack.recipes.damsm.inception import CNN_ENCODER
from ganstack.recipes.damsm.keys import INCEPTION, largest_size, trains_rnn
from ganstack.recipes.damsm.pretrained_text import PretrainedTokens
from ganstack.recipes.damsm.text import RNN_ENCODER, Spec, TextEncoder

Encoder = TypeVar("Encoder", TextEncoder, ImageEncoder)

TEXT, IMAGE = "text_encoder", "image_encoder"
"""Their names in checkpoints, assets, notes and file names."""


def build_text_encoder(spec: Spec) -> TextEncoder:
    return RNN_ENCODER(spec) if spec["kind"] == "rnn" else PretrainedTokens(spec)


def build_image_encoder(spec: Spec) -> ImageEncoder:
    kinds: dict[str, Callable[[Spec], ImageEncoder]]
    kinds = {INCEPTION: CNN_ENCODER, "small": SmallEncoder}
    return kinds.get(spec["backbone"].lower(), TimmEncoder)(spec)


def register(
    ctx: Context, name: str, build: Callable[[Spec], Encoder], first: Callable[[], Encoder]
) -> Encoder:
    """`first()` for a new run. A resumed one has all in its checkpoint, and needs no other file."""
    encoder = build(ctx.memory[name]) if name in ctx.memory else first()
    ctx.memory[name] = encoder.spec
    return ctx.network(name, encoder)


def new_text_encoder(ctx: Context) -> TextEncoder:
    cfg = ctx.cfg
    if trains_rnn(cfg):
        return RNN_ENCODER(_rnn_spec(cfg, vocabulary_for(ctx.split, ctx.data.location)))
    named = {"kind": "pretrained", "name": cfg.TEXT.ENCODER, "revision": None}
    return PretrainedTokens({**named, "dimension": cfg.TEXT.EMBEDDING_DIM})


def new_image_encoder(cfg: Config) -> ImageEncoder:
    encoder = build_image_encoder(_image_spec(cfg, cfg.IMAGE.ENCODER))
    if cfg.IMAGE.PRETRAINED:
        encoder.load_pretrained(Path(cfg.IMAGE.WEIGHTS) if cfg.IMAGE.WEIGHTS else None)
    return encoder


def read_text_encoder(cfg: Config, path: Path) -> TextEncoder:
    """From a run folder, a model file or a text_encoder*.pth. Sets TEXT.EMBEDDING_DIM."""
    path = _existing(path)
    stored = Original.read(path) if is_original(path) else _part_of_model(path, TEXT)
    spec = stored.notes.get(TEXT) or _rnn_spec(cfg, _vocabulary_of(cfg, stored, path))
    encoder = build_text_encoder(spec)
    load_state(encoder, stored.state, path)
    cfg.TEXT.EMBEDDING_DIM = encoder.dimension
    return encoder


def read_image_encoder(cfg: Config, path: Path) -> ImageEncoder:
    """The partner of the text encoder at `path`."""
    path = _existing(path)
    if is_original(path):
        path = _partner(path)
    stored = Original.read(path) if is_original(path) else _part_of_model(path, IMAGE)
    encoder = build_image_encoder(stored.notes.get(IMAGE) or _image_spec(cfg, INCEPTION))
    load_state(encoder, stored.state, path)
    return encoder


def as_original(name: str, encoder: TextEncoder | ImageEncoder) -> Original:
    return Original(encoder.state_dict(), {name: encoder.spec})


def is_original(path: Path) -> bool:
    return path.suffix.lower() in (".pth", ".pt")


def _rnn_spec(cfg: Config, known: list[str]) -> Spec:
    dimension = cfg.TEXT.EMBEDDING_DIM
    return {"kind": "rnn", "cell": cfg.RNN_TYPE, "dimension": dimension, "words": known}


def _image_spec(cfg: Config, backbone: str) -> Spec:
    return {"backbone": backbone, "size": largest_size(cfg), "dimension": cfg.TEXT.EMBEDDING_DIM}


def _existing(path: Path) -> Path:
    if not path.exists():
        raise GanstackError(
            f"{path}: there is no such text encoder. TRAIN.NET_E takes a text_encoder*.pth, or a "
            "DAMSM run folder or model; left empty, training makes new encoders."
        )
    return weights_file(path)


def _part_of_model(path: Path, name: str) -> Original:
    model, prefix = ModelFile.read(path), f"{name}."
    if name not in model.assets:
        raise GanstackError(
            f"{path}: this {model.config.get('RECIPE')} model has no {name.replace('_', ' ')}. "
            "Point TRAIN.NET_E at a DAMSM run, such as the damsm folder inside an AttnGAN run."
        )
    state = {k.removeprefix(prefix): v for k, v in model.state.items() if k.startswith(prefix)}
    return Original(state, model.assets)


def _partner(path: Path) -> Path:
    beside = path.with_name(path.name.replace(TEXT, IMAGE))
    # The original replaces the words in the names of folders too.
    for candidate in (beside, Path(str(path).replace(TEXT, IMAGE))):
        if candidate != path and candidate.is_file():
            return candidate
    raise GanstackError(
        f"{path}: its image encoder is missing. Keep the two side by side, under names such as "
        f"{TEXT}200.pth and {IMAGE}200.pth."
    )


def _vocabulary_of(cfg: Config, stored: Original, path: Path) -> list[str]:
    """One built anew would number the words otherwise, and the pictures would be silently wrong."""
    if "encoder.weight" not in stored.state:
        raise GanstackError(f"{path}: expected a text encoder, such as {TEXT}200.pth.")
    folders = [path.parent, *([Path(cfg.DATA_DIR)] if cfg.get("DATA_DIR") else [])]
    found = next((folder / PICKLE for folder in folders if (folder / PICKLE).is_file()), None)
    if found is None:
        raise GanstackError(
            f"{path} holds no vocabulary, and needs the very {PICKLE} that it was trained with. "
            "Put that file beside it, or in the data folder."
        )
    known, expected = read_vocabulary(found), len(stored.state["encoder.weight"])
    if len(known) != expected:
        raise GanstackError(
            f"{found} has {len(known):,} words, but {path} was trained with {expected:,}. "
            f"Put the {PICKLE} that came with it beside it."
        )
    return known
