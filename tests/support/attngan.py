"""What the AttnGAN and DAMSM goldens need beside their own files."""

import pickle
import shutil

import torch
from torch import nn
from torch.nn import functional as F

from ganstack.conditioning.image_encoders import Seen


def write_vocabulary(folder, words, captions=((), ())):
    """A captions.pickle as the original writes it."""
    numbered = dict(enumerate(["<end>", *words]))
    content = [*map(list, captions), numbered, {word: n for n, word in numbered.items()}]
    (folder / "captions.pickle").write_bytes(pickle.dumps(content, protocol=2))


def original_state(path):
    return torch.load(path, "cpu", weights_only=True)


def with_vocabulary(case, folder):
    """A copy of the case's files, beside a vocabulary in which word 3 is "w3"."""
    shutil.copytree(case.folder, folder, dirs_exist_ok=True)
    count = len(original_state(folder / "text_encoder200.pth")["encoder.weight"])
    write_vocabulary(folder, [f"w{number}" for number in range(1, count)])
    return folder


def captions_in(case):
    return [" ".join(f"w{token}" for token in row if token) for row in case["in.tokens"].tolist()]


def golden_batch(case, tokens="in.tokens"):
    batch = {name.removeprefix("in."): case[name] for name in case.names("in.")}
    batch |= {"tokens": case[tokens].long(), "tokens.mask": (case[tokens] > 0).float()}
    if "real" in batch:
        sizes = (256,) if "dcgan" in case.folder.name else (64, 128, 256)
        batch |= {f"real.{i}": case.pictures("in.real", size) for i, size in enumerate(sizes)}
    return batch | {"classes": case["in.class_ids"]}


class LinearEncoder(nn.Module):
    """Stands in for Inception in the GAN cases."""

    def __init__(self, case):
        super().__init__()
        self.for_regions, self.for_whole = case["in.region_weight"], case["in.global_weight"]

    def forward(self, images):
        regions = F.conv2d(F.avg_pool2d(images, 16, 15), self.for_regions[..., None, None])
        return Seen(regions, F.linear(F.adaptive_avg_pool2d(images, 4).flatten(1), self.for_whole))
