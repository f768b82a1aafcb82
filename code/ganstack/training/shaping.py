"""Making a run's pictures follow its data."""

import logging

from ganstack.config import flatten
from ganstack.config.shared import Shapes
from ganstack.data.canvas import Canvas
from ganstack.data.images.shapes import CHANNELS, RGB, RGBA, Shape
from ganstack.errors import GanstackError
from ganstack.training.context import Context
from ganstack.training.start import Start

log = logging.getLogger(__name__)


def follow_data(ctx: Context[Shapes], start: Start | None) -> Canvas:
    """Resolves DATA.CHANNELS and DATA.SHAPE. Call it before `ctx.pictures`."""
    cfg = ctx.cfg
    # A checkpoint that remembers no shape has learnt RGB squares.
    plain = Shape(RGB, cfg.IMSIZE, cfg.IMSIZE)
    shape = Shape(
        *ctx.remember("shape", lambda: [*(plain if ctx.resumed else _chosen(ctx, start))])
    )
    sides = Canvas.of(cfg).shape[1:] if cfg.proportions else shape[1:]
    if (CHANNELS.get(cfg.DATA.CHANNELS, shape.channels), *sides) != shape:
        raise GanstackError(
            f"This run draws {shape}, and keeps that when it resumes. For another DATA.SHAPE or "
            "DATA.CHANNELS, start a new run with TRAIN.NET_G set to this one."
        )
    ctx.resolve(
        {"DATA.CHANNELS": shape.channel_name, "DATA.SHAPE": f"{shape.width}x{shape.height}"}
    )
    if not (shape.is_plain or ctx.resumed):
        log.info("The model draws %s (DATA.SHAPE and DATA.CHANNELS).", shape)
    return Canvas.of(ctx.cfg)


def _chosen(ctx: Context[Shapes], start: Start | None) -> Shape:
    cfg, asked = ctx.cfg, CHANNELS.get(ctx.cfg.DATA.CHANNELS)
    shape = Canvas.of(cfg).shape if cfg.proportions else ctx.survey.shape(cfg.IMSIZE)
    channels = asked or ctx.survey.channels
    if start and not cfg.get("TUNE.PARTIAL"):  # Its weights have an alpha channel, or lack one.
        has_alpha = flatten(start.config).get("DATA.CHANNELS") == "rgba"
        if has_alpha != (channels == RGBA):
            if asked:
                raise GanstackError(
                    f"DATA.CHANNELS is {cfg.DATA.CHANNELS}, but {start.path} draws "
                    f"{'with' if has_alpha else 'without'} transparency, and a model keeps that. "
                    "Leave out DATA.CHANNELS, or TRAIN.NET_G."
                )
            channels = RGBA if has_alpha else RGB
    return shape._replace(channels=channels)
