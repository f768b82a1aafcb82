"""How well a model of the drawn birds follows its text, judged from pixels.

python -m benchmarks.demo_scores RUN_OR_MODEL...
"""

import argparse
import re
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from torch.nn.functional import normalize

import ganstack
from benchmarks.drawn_judge import bird_mask, body_colour
from ganstack.data.drawing import PLUMAGE
from ganstack.data.drawn import NEW_SENTENCES, drawn_birds
from ganstack.data.images.store import PictureOptions, prepare
from ganstack.data.images.views import View
from ganstack.data.loader import stream
from ganstack.data.pictures import centre_crops
from ganstack.inference.capabilities import Captioner
from ganstack.inference.sampler import Prompt, Sampler
from ganstack.recipes.damsm.model import DAMSM
from ganstack.recipes.finegan.sampler import FineGANSampler
from ganstack.recipes.loading import load_trained
from ganstack.sheets import to_picture

_COLOUR = f"({'|'.join(PLUMAGE)})"
_OF_THE_BODY = re.compile(rf"\b{_COLOUR} (?:bird|body)\b|\b(?:is|mostly) {_COLOUR}\b")


def held_out_sentences() -> list[tuple[str, str]]:
    """A caption of each test bird, with its body colour. Training has none of these sentences."""
    data = drawn_birds(None)
    return [(r.captions[0], data.class_names[r.label]) for r in data.splits["test"].records]


def new_sentences() -> list[tuple[str, str]]:
    """Every pair of colours, in wordings that no caption has."""
    return [
        (template.format(body=body, wing=wing), body)
        for template in NEW_SENTENCES
        for body, wing in permutations(PLUMAGE, 2)
    ]


def colour_score(sampler: Sampler, cases: list[tuple[str, str]]) -> float:
    """The share of samples whose body has the colour that the sentence names."""
    images = sampler.draw([Prompt(text) for text, _ in cases], stream(0, "colour"))
    seen = (body_colour(to_picture(image)) for image in images)
    return float(np.mean([found == body for found, (_, body) in zip(seen, cases, strict=True)]))


def outline_overlap(sampler: Sampler, text: str, count: int = 32) -> float:
    """Mean IoU between the birds of two samples of one sentence: 1 if the noise is ignored."""
    images = sampler.draw([Prompt(text)] * count, stream(0, "overlap"))
    masks = np.array([bird_mask(to_picture(image)).ravel() for image in images], float)
    shared, area = masks @ masks.T, masks.sum(1)
    overlap = shared / np.maximum(area[:, None] + area - shared, 1)
    return float(overlap[np.triu_indices(count, 1)].mean())


def first_among_ten(damsm: DAMSM) -> float:
    """How often a test bird's own caption is nearer to it than nine others, over 20 draws each.

    The nine come from test birds with another pair of colours, since any other could be just as
    true. They may share the body colour or the wing colour.
    """
    split, [store] = prepare(
        drawn_birds(None).splits["test"], [View(damsm.cfg.largest_size)], PictureOptions()
    )
    pictures = damsm.embed_pictures(centre_crops(store, np.arange(len(split))) / 127.5 - 1)
    texts = damsm.embed_texts([record.captions[0] for record in split.records])
    cosines = (normalize(pictures) @ normalize(texts).T).numpy()
    colours = np.array([f"{r.picture.bird.body} {r.picture.bird.wing}" for r in split.records])
    rng, wins = stream(0, "ranking"), []
    for own, row in enumerate(cosines):
        others = row[colours != colours[own]]
        wins += [row[own] > rng.choice(others, 9, replace=False).max() for _ in range(20)]
    return float(np.mean(wins))


def caption_scores(path: Path) -> str:
    """On the test birds' whole pictures, as files. A caption is right if the first colour that it
    gives to the body is the body's: a colour that it gives to the wings does not count."""
    birds = drawn_birds(None).splits["test"].records
    with TemporaryDirectory() as folder:
        files = [Path(folder, f"{record.row}.png") for record in birds]
        for file, record in zip(files, birds, strict=True):
            file.write_bytes(record.picture.read())
        captions = ganstack.load(path).caption(files)
    found = [match and (match[1] or match[2]) for match in map(_OF_THE_BODY.search, captions)]
    right = np.mean([f == r.picture.bird.body for f, r in zip(found, birds, strict=True)])
    return f"captions give the body's colour for {right:.1%} of {len(birds)} unseen pictures"


def disentanglement(sampler: FineGANSampler, count: int = 300) -> str:
    """How well the masks fit the bird, and what another child of the same parent changes."""
    inputs = sampler.inputs([Prompt()] * count, stream(0, "layers"))
    painting = sampler.paint(inputs)
    # With the children of each parent in a row of their own, roll the rows.
    siblings = inputs["child"].view(count, sampler.codes["parent"], -1).roll(1, 2).flatten(1)
    pairs = [
        [to_picture(image) for image in sampler(inputs | {"child": child})]
        for child in (inputs["child"], siblings)
    ]
    bird, other_bird = (np.array([bird_mask(picture) for picture in side]) for side in pairs)
    masks = (layer.mask[:, 0].numpy() > 0.5 for layer in (painting.parent, painting.child))
    parent_iou, child_iou = (
        np.mean((mask & bird).sum((1, 2)) / np.maximum((mask | bird).sum((1, 2)), 1))
        for mask in masks
    )
    colours = zip(*([body_colour(picture) for picture in side] for side in pairs), strict=True)
    recoloured = np.mean([None not in pair and pair[0] != pair[1] for pair in colours])
    change = np.abs(np.subtract(*(np.array(side, float) for side in pairs))).mean(3)
    return (
        f"IoU of the parent mask {parent_iou:.2f} and of the child mask {child_iou:.2f}; another "
        f"child gives another body colour {recoloured:.1%} of the time, and moves the bird's "
        f"pixels by {change[bird | other_bird].mean():.1f} of 255 and the rest by "
        f"{change[~(bird | other_bird)].mean():.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path)
    held_out, new = held_out_sentences(), new_sentences()
    for path in parser.parse_args().models:
        sampler = load_trained(path)
        if isinstance(sampler, FineGANSampler):
            print(f"{path}: {disentanglement(sampler)}")
            continue
        if isinstance(sampler, DAMSM):
            print(f"{path}: own caption first among ten {first_among_ten(sampler):.1%}")
            continue
        overlap = np.mean([outline_overlap(sampler, text) for text, _ in held_out[:4]])
        print(
            f"{path}: body colour {colour_score(sampler, held_out):.1%} on {len(held_out)} "
            f"held-out sentences, {colour_score(sampler, new):.1%} on {len(new)} new wordings; "
            f"overlap within a sentence {overlap:.2f}"
        )
        if isinstance(sampler, Captioner):
            print(f"{path}: {caption_scores(path)}")


if __name__ == "__main__":
    main()
