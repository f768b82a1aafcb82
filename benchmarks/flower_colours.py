"""How well a model of flowers follows colour words, judged from pixels.

python benchmarks/flower_colours.py RUN_OR_MODEL [--real DATA] [--sheet FILE]
"""

import argparse
from itertools import combinations
from pathlib import Path

import numpy as np
from PIL import Image

import ganstack
from ganstack.data.images.store import PictureOptions, prepare
from ganstack.data.images.views import View
from ganstack.data.pictures import centre_crops
from ganstack.data.record import Split
from ganstack.data.sources import open_dataset
from ganstack.data.splits import evaluation_split
from ganstack.sheets import save_png, sheet
from ganstack.text.tokens import words

COLOURS = ("yellow", "pink", "purple", "white", "red")
SAMPLES = 40


def colour_masks(picture: Image.Image) -> dict[str, np.ndarray]:
    """Leaves, soil and shadow have no name here."""
    hue, saturation, value = np.moveaxis(np.asarray(picture.convert("HSV")) / 255, 2, 0)
    hue, vivid = hue * 360, (saturation >= 0.2) & (value >= 0.3)
    reddish = vivid & ((hue >= 345) | (hue < 18))
    return {
        "yellow": vivid & (hue >= 38) & (hue < 68) & (saturation >= 0.4) & (value >= 0.55),
        "orange": vivid & (hue >= 18) & (hue < 38) & (saturation >= 0.5) & (value >= 0.55),
        "red": reddish & (saturation >= 0.55),
        "pink": (vivid & (hue >= 305) & (hue < 345))
        | (reddish & (saturation < 0.55) & (value >= 0.6)),
        "purple": vivid & (hue >= 245) & (hue < 305),
        "blue": vivid & (hue >= 190) & (hue < 245),
        "white": (saturation < 0.2) & (value >= 0.6),
    }


def main_colour(picture: Image.Image) -> str | None:
    """The colour that covers most of the central two thirds."""
    margin = picture.width // 6
    centre = picture.crop((margin, margin, picture.width - margin, picture.height - margin))
    shares = {name: mask.mean() for name, mask in colour_masks(centre).items()}
    return max(shares, key=shares.__getitem__) if max(shares.values()) >= 0.1 else None


def report(title: str, pictures: dict[str, list[Image.Image]]) -> None:
    right, overlaps = {}, []
    for colour, samples in pictures.items():
        right[colour] = np.mean([main_colour(picture) == colour for picture in samples])
        masks = [colour_masks(picture)[colour] for picture in samples]
        overlaps += [(a & b).sum() / max(1, (a | b).sum()) for a, b in combinations(masks, 2)]
    each = ", ".join(f"{colour} {share:.0%}" for colour, share in right.items())
    print(
        f"{title}: {np.mean([*right.values()]):.1%} ({each}); "
        f"petals of one colour overlap by {np.mean(overlaps):.2f} IoU"
    )


def real_flowers(location: str) -> dict[str, list[Image.Image]]:
    """Photos most of whose captions name the colour: what the judge makes of the truth."""
    records, found = evaluation_split(open_dataset(location)).records, {}
    for colour in COLOURS:
        named = [r for r in records if np.mean([colour in words(c) for c in r.captions]) > 0.6]
        split, [store] = prepare(
            Split(colour, named[:SAMPLES]), [View(64)], PictureOptions(cache=False)
        )
        crops = centre_crops(store, range(len(split))).permute(0, 2, 3, 1)
        found[colour] = [Image.fromarray(crop.contiguous().numpy()) for crop in crops]
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--real", help="also judge the test photos of this data")
    parser.add_argument("--sheet", type=Path, help="write the last model's first samples here")
    flags = parser.parse_args()
    prompts = {colour: f"this flower has {colour} petals" for colour in COLOURS}
    for path in flags.models:
        model = ganstack.load(path)
        drawn = {
            colour: model.generate(prompt, n=SAMPLES, seed=seed)
            for seed, (colour, prompt) in enumerate(prompts.items())
        }
        report(str(path), drawn)
    if flags.sheet:
        save_png(sheet([(prompts[colour], drawn[colour][:8]) for colour in COLOURS]), flags.sheet)
    if flags.real:
        report("real photos", real_flowers(flags.real))


if __name__ == "__main__":
    main()
