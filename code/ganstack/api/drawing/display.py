"""How pictures and models look in a notebook."""

import base64
from collections.abc import Mapping
from html import escape
from itertools import groupby
from typing import Any

from PIL.Image import Image

from ganstack.sheets import png_bytes

_SHOWN = 64
_SMALLEST, _LARGEST = 96, 256


class Pictures(list[Image]):
    """A plain list, which a notebook shows as rows under their prompts."""

    def _repr_html_(self) -> str:
        rows = groupby(self[:_SHOWN], lambda picture: picture.info.get("prompt", ""))
        parts = [f"{_text(prompt)}<div>{''.join(map(_image, row))}</div>" for prompt, row in rows]
        if len(self) > _SHOWN:
            parts.append(_text(f"The first {_SHOWN} of {len(self):,} pictures."))
        return "".join(parts)

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        """A notebook stores this beside the HTML, and a line for each picture would swell it."""
        printer.text(f"<{len(self):,} pictures>")


def table(facts: Mapping[str, object]) -> str:
    rows = (f"<tr><th>{name}</th><td>{_text(str(fact))}</td></tr>" for name, fact in facts.items())
    return f"<table>{''.join(rows)}</table>"


def _text(text: str) -> str:
    """Notebooks would take what stands between dollar signs for a formula, but not in `code`."""
    return f'<code style="white-space: pre-wrap">{escape(text)}</code>' if text else ""


def _image(picture: Image) -> str:
    small = picture.copy()
    small.thumbnail((_LARGEST, _LARGEST))
    about = escape(f"seed {picture.info.get('seed')}, index {picture.info.get('index')}")
    return (
        f'<img src="data:image/png;base64,{base64.b64encode(png_bytes(small)).decode()}" '
        f'alt="{about}" title="{about}" width="{max(small.width, _SMALLEST)}" '
        'style="display: inline-block; margin: 2px">'
    )
