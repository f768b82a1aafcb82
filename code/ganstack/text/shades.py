"""Rare names of colours, read as the plain colour that the training captions use.

A small sentence encoder hardly knows them: MiniLM puts "scarlet" nearer to "violet" than to "red".
"""

import re
from collections import Counter
from collections.abc import Mapping

# No word that also names a thing or a kind, such as "cream", "coral" or "golden".
_SHADES = {
    "red": "scarlet crimson vermilion vermillion carmine cerise",
    "pink": "rosy",
    "orange": "ochre",
    "yellow": "flaxen",
    "green": "viridian chartreuse",
    "blue": "azure cerulean ultramarine cyan",
    "purple": "mauve",
    "brown": "sepia umber russet auburn",
    "grey": "gray ashen",
    "black": "inky",
}
_OFTEN = 100
"""Uses from which a generator learns a word for itself."""


def rare_shades(counts: Counter[str]) -> dict[str, str]:
    """The plain colour of each shade that is rare among these words, where that colour is not."""
    return {
        shade: colour
        for colour, shades in _SHADES.items()
        for shade in shades.split()
        if counts[shade] < min(_OFTEN, counts[colour] / 10)
    }


def reword(text: str, plain: Mapping[str, str]) -> str:
    return re.sub(r"\w+", lambda word: plain.get(word[0].lower(), word[0]), text)
