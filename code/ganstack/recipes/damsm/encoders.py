"""Where a pair of encoders comes from: the config, the original's two files, or a model."""

from pathlib import Path

from ganstack.recipes.damsm.captions import PICKLE, read_vocabulary, vocabulary_for
from ganstack.recipes.damsm.pretrained_text import PretrainedTokens
from ganstack.recipes.damsm.settings import Settings
from ganstack.recipes.damsm.text import RNN_ENCODER, TextEncoder
from ganstack.toolkit import Context, GanstackError
from ganstack.toolkit.files import Original, Start, is_original
from ganstack.toolkit.nn import INCEPTION, ImageEncoder, Spec, build_image_encoder, pretrain

TEXT, IMAGE = "text_encoder", "image_encoder"
"""Their names in checkpoints, assets, notes and file names."""


def build_text_encoder(spec: Spec) -> TextEncoder:
    return RNN_ENCODER(spec) if spec["kind"] == "rnn" else PretrainedTokens(spec)


def new_text_encoder(ctx: Context[Settings]) -> TextEncoder:
    cfg = ctx.cfg
    if cfg.trains_rnn:
        return RNN_ENCODER(_rnn_spec(cfg, vocabulary_for(ctx)))
    named = {"kind": "pretrained", "name": cfg.TEXT.ENCODER, "revision": None}
    return PretrainedTokens({**named, "dimension": cfg.TEXT.EMBEDDING_DIM})


def new_image_encoder(cfg: Settings) -> ImageEncoder:
    return pretrain(build_image_encoder(_image_spec(cfg, cfg.IMAGE.ENCODER)), cfg)


def read_text_encoder(cfg: Settings, path: Path) -> TextEncoder:
    """From a run folder, a model file or a text_encoder*.pth."""
    start = _read(path, TEXT)
    encoder = build_text_encoder(
        start.assets.get(TEXT) or _rnn_spec(cfg, _vocabulary_of(cfg, start))
    )
    start.load(encoder, TEXT)
    return encoder


def read_image_encoder(cfg: Settings, path: Path) -> ImageEncoder:
    """The partner of the text encoder at `path`."""
    start = _read(_partner(path) if is_original(path) and path.exists() else path, IMAGE)
    encoder = build_image_encoder(start.assets.get(IMAGE) or _image_spec(cfg, INCEPTION))
    start.load(encoder, IMAGE)
    return encoder


def as_original(name: str, encoder: TextEncoder | ImageEncoder) -> Original:
    return Original(encoder.state_dict(), {name: encoder.spec})


def _rnn_spec(cfg: Settings, known: list[str]) -> Spec:
    dimension = cfg.TEXT.EMBEDDING_DIM
    return {"kind": "rnn", "cell": cfg.RNN_TYPE, "dimension": dimension, "words": known}


def _image_spec(cfg: Settings, backbone: str) -> Spec:
    return {"backbone": backbone, "size": cfg.largest_size, "dimension": cfg.TEXT.EMBEDDING_DIM}


def _read(path: Path, name: str) -> Start:
    if not path.exists():
        raise GanstackError(
            f"{path}: there is no such text encoder. TRAIN.NET_E takes a text_encoder*.pth, or a "
            "DAMSM run folder or model; left empty, training makes new encoders."
        )
    start = Start.read(path)
    if not start.is_original and name not in start.assets:
        raise GanstackError(
            f"{path}: this {start.config.get('RECIPE')} model has no {name.replace('_', ' ')}. "
            "Point TRAIN.NET_E at a DAMSM run, such as the damsm folder inside an AttnGAN run."
        )
    return start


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


def _vocabulary_of(cfg: Settings, start: Start) -> list[str]:
    """One built anew would number the words otherwise, and the pictures would be silently wrong."""
    path = start.path
    if "encoder.weight" not in start.state:
        raise GanstackError(f"{path}: expected a text encoder, such as {TEXT}200.pth.")
    folders = [path.parent, *([Path(cfg.DATA_DIR)] if cfg.DATA_DIR else [])]
    found = next((folder / PICKLE for folder in folders if (folder / PICKLE).is_file()), None)
    if found is None:
        raise GanstackError(
            f"{path} holds no vocabulary, and needs the very {PICKLE} that it was trained with. "
            "Put that file beside it, or in the data folder."
        )
    known, expected = read_vocabulary(found), len(start.state["encoder.weight"])
    if len(known) != expected:
        raise GanstackError(
            f"{found} has {len(known):,} words, but {path} was trained with {expected:,}. "
            f"Put the {PICKLE} that came with it beside it."
        )
    return known
