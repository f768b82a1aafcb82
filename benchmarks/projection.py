"""How well a generator of the drawn birds is inverted, with its encoder and without.

python benchmarks/projection.py GENERATOR ENCODER --out sheet.png
"""

import argparse
from collections import deque
from pathlib import Path

import numpy as np
import torch

from ganstack.api.targets import from_picture, read_mask
from ganstack.data.drawing import PLUMAGE
from ganstack.data.drawn import drawn_birds
from ganstack.data.loader import stream
from ganstack.data.pictures import PictureOptions, View, centre_crops, prepare
from ganstack.engine.projection import Projector, Search, psnr
from ganstack.engine.sampler import prompts_from
from ganstack.nn.backbone import DEFAULT
from ganstack.nn.perceptual import Perceptual
from ganstack.recipes.loading import load_trained
from ganstack.sheets import save_png, sheet, to_picture

PALETTE = torch.tensor(list(PLUMAGE.values())) / 127.5 - 1
NEAR = 60 / 127.5
"""A pixel counts as plumage within this distance of one of its colours."""


def plumage(images):
    """For each pixel, the number of its plumage colour, or -1."""
    nearest = torch.cdist(images.permute(0, 2, 3, 1), PALETTE[None, None]).min(3)
    return torch.where(nearest.values < NEAR, nearest.indices, -1)


def colour_shares(images, inside, birds):
    """Of the plumage inside the mask: how much there is, and the share in these birds' colours."""
    seen, names = plumage(images), list(PLUMAGE)
    own = torch.tensor([[names.index(bird.body), names.index(bird.wing)] for bird in birds])
    counted = (seen >= 0) & inside
    matching = (seen[..., None] == own[:, None, None]).any(3) & counted
    return int(counted.sum()), float(matching.sum() / counted.sum().clamp(1))


def unlike_pairs(birds, count):
    """Pairs that share no colour, so that each pixel has one source."""
    left, pairs = list(range(len(birds))), []
    while len(pairs) < count:
        first = left.pop(0)
        taken = {birds[first].body, birds[first].wing}
        left.remove(second := next(n for n in left if not taken & {birds[n].body, birds[n].wing}))
        pairs.append((first, second))
    return map(list, zip(*pairs, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generator", type=Path)
    parser.add_argument("encoder", type=Path)
    parser.add_argument("--features", default=DEFAULT, help="a timm network, or pixels")
    parser.add_argument("-n", type=int, default=6, help="pictures of each kind")
    parser.add_argument("--steps", type=int, default=200, help="from the mean")
    parser.add_argument("--out", type=Path, default="output/projection.png")
    args = parser.parse_args()

    sampler, encoder = load_trained(args.generator), load_trained(args.encoder)
    size, perceptual = sampler.generator.size, None
    if args.features != "pixels":
        perceptual = Perceptual(args.features, size, pretrained=True)
    from_mean, guided = Projector(sampler, perceptual), Projector(sampler, perceptual, encoder)
    rows = []

    def show(label, images):
        rows.append((label, [to_picture(image) for image in images]))

    def found(projector, targets, steps, **options):
        [latent] = deque(projector.path(targets, Search(steps, **options)), maxlen=1)
        return sampler(latent)

    def compare(kind, targets):
        """Each number of steps is a search of its own, with the whole schedule."""
        show(f"{kind} pictures", targets)
        images = found(from_mean, targets, args.steps)
        show(f"from the mean, {args.steps} steps", images)
        goal = psnr(images, targets)
        print(f"{kind} pictures, mean PSNR (lowest):")
        print(f"  from the mean, {args.steps} steps: {goal.mean():.1f} dB ({goal.min():.1f})")
        quarter = psnr(found(from_mean, targets, args.steps // 4), targets)
        print(f"  from the mean, {args.steps // 4} steps: {quarter.mean():.1f} dB")
        for steps in (0, *(args.steps // share for share in (8, 4, 2, 1))):
            images = found(guided, targets, steps)
            scores = psnr(images, targets)
            print(f"  from the encoder, {steps} steps: {scores.mean():.1f} dB ({scores.min():.1f})")
            enough = scores.mean() >= goal.mean()
            if enough or steps in (0, args.steps):
                show(f"from the encoder, {steps} steps", images)
            if enough:
                print(f"  The same error takes at most {steps / args.steps:.0%} of the steps.")
                return
        print("  The encoder's start did not reach the same error.")

    split, [store] = prepare(
        drawn_birds(100 * args.n).splits["test"], [View(size)], PictureOptions(cache=False)
    )
    real = centre_crops(store, np.arange(len(split))) / 127.5 - 1
    drawn = sampler.draw(prompts_from(sampler, split, range(args.n), 0), stream(0, "benchmark"))
    compare("Generated", torch.stack([from_picture(to_picture(image)) for image in drawn]))
    compare("Unseen real", real[: args.n])

    birds = [record.picture.bird for record in split.records]
    parts, rests = unlike_pairs(birds, args.n)
    mask = read_mask("left", Path(), size)
    collages = real[rests].lerp(real[parts], mask)
    blends = found(guided, collages, 100, domain_weight=0)
    for label, images in (("left from", real[parts]), ("right from", real[rests])):
        show(label, images)
    show("pasted", collages)
    show("blended, 100 steps", blends)
    print("Blends: the share of each side's plumage in the colours of that side's bird:")
    for side, inside, own in (("left", mask > 0.5, parts), ("right", mask < 0.5, rests)):
        pasted, _ = colour_shares(collages, inside, [birds[n] for n in own])
        pixels, share = colour_shares(blends, inside, [birds[n] for n in own])
        print(f"  {side}: {share:.1%} of {pixels} pixels ({pasted} before blending)")
    save_png(sheet(rows), args.out)
    print(f"Sheet: {args.out}")


if __name__ == "__main__":
    main()
