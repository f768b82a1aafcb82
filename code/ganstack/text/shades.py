"""Rare names of colours, read as the plain colour that the training captions use.

A small sentence encoder hardly knows them: MiniLM puts "scarlet" nearer to "violet" than to "red".
"""

import re
from collections import Counter
from collections.abc import Mapping

_SHADES = {
    "red": "scarlet crimson vermilion vermillion ruby carmine cerise claret garnet",
    "pink": "rosy blush fuchsia magenta salmon coral",
    "orange": "amber tangerine apricot ginger ochre",
    "yellow": "golden gold lemon saffron mustard flaxen",
    "green": "emerald jade viridian chartreuse lime olive",
    "blue": "azure cobalt sapphire cerulean ultramarine navy cyan turquoise indigo",
    "purple": "violet lilac lavender mauve amethyst plum",
    "brown": "chestnut chocolate sepia umber russet tawny auburn mahogany",
    "white": "ivory snowy alabaster pearly cream",
    "grey": "gray ashen silvery silver slate charcoal",
    "black": "ebony inky onyx sable",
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
