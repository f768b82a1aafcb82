"""The classes and splits of Oxford-102 Flowers, which come as two MATLAB files."""

import re

import numpy as np

from ganstack.data.reading.tree import Tree, base
from ganstack.data.sources.collect import Item
from ganstack.errors import GanstackError

FILES = ("imagelabels.mat", "setid.mat")
_SPLITS = {"trnid": "train", "valid": "validation", "tstid": "test"}


def annotate(tree: Tree, items: dict[str, Item], splits: dict[str, str]) -> None:
    """Both files go by the number in a name such as `image_00001.jpg`."""
    for file in tree.ending(*FILES):
        numbered = {int(m[1]): n for n in items if (m := re.match(r"image_([0-9]{5})\.", base(n)))}
        if not numbered:
            return
        for variable, numbers in _variables(tree, file).items():
            if variable == "labels":
                tree.use(file, "classes")
                for number, label in enumerate(numbers, 1):
                    if number in numbered:
                        items[numbered[number]].label = label
            elif variable in _SPLITS:
                tree.use(file, "splits")
                splits |= {numbered[n]: _SPLITS[variable] for n in numbers if n in numbered}


def _variables(tree: Tree, file: str) -> dict[str, list[int]]:
    from scipy.io import loadmat

    try:
        content = loadmat(tree.file(file), variable_names=["labels", *_SPLITS])
        names = content.keys() & {"labels", *_SPLITS}
        return {name: np.asarray(content[name], int).ravel().tolist() for name in sorted(names)}
    except Exception as error:  # Damage surfaces as nearly any type.
        raise GanstackError(f"{tree.place(file)}: it is damaged. Download it again.") from error
