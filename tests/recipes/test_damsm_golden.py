"""DAMSM against the original's own outputs, and its image encoder against torchvision's."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from benchmarks.plain import damsm as plain
from ganstack.conditioning.image_encoders import Seen
from ganstack.data.sources import open_dataset
from ganstack.recipes.damsm.encoders import (
    IMAGE,
    as_original,
    read_image_encoder,
    read_text_encoder,
)
from ganstack.recipes.damsm.losses import matching_losses, sentence_scores, word_scores
from ganstack.recipes.damsm.model import encode_captions, gammas
from ganstack.recipes.damsm.text import RNN_ENCODER, pad
from ganstack.recipes.damsm.trainer import DAMSMTrainer
from ganstack.toolkit.nn import build_image_encoder
from ganstack.training.context import Context
from tests.support.attngan import golden_batch, original_state, with_vocabulary
from tests.support.golden import Golden, record_gradients

CASE = Golden("damsm")
TERMS = ("w_loss0", "w_loss1", "s_loss0", "s_loss1")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(with_vocabulary(CASE, tmp_path))
    return tmp_path


class GivenFeatures(nn.Module):
    def __init__(self):
        super().__init__()
        self.regions = nn.Parameter(CASE["in.regions"].clone())
        self.whole = nn.Parameter(CASE["in.global"].clone())

    def forward(self, images):
        return Seen(self.regions, self.whole)


@torch.no_grad()
def test_scores_and_attention(folder):
    cfg, seen = CASE.config(), GivenFeatures()(None)
    encoder = read_text_encoder(cfg, folder / "text_encoder200.pth").eval()
    text = encode_captions(encoder, golden_batch(CASE))
    scores, maps = word_scores(seen, text, gammas(cfg))

    CASE.check_values("words", text.words[..., :6])
    CASE.check_values("sentence", text.sentence)
    CASE.check_values("word_scores", scores)
    CASE.check_values("sentence_scores", sentence_scores(seen, text, gammas(cfg)))
    for row, length in enumerate(CASE["in.lengths"]):
        CASE.check_values(f"region_attention{row}", maps[row, :length])
    unmasked = matching_losses(seen, text, torch.arange(4), gammas(cfg))
    for term in TERMS:
        CASE.check_loss(f"noclass.loss.{term}", unmasked[term])


@pytest.mark.parametrize("clip", [1e6, 0.25])
def test_a_step_gives_the_originals_losses_and_gradients(folder, clip):
    small = build_image_encoder({"backbone": "small", "size": 16, "dimension": 8})
    as_original(IMAGE, small).write(folder / "image_encoder200.pth")
    changes = {"RECIPE": "damsm", "TREE.BASE_SIZE": 16, "TRAIN.RNN_GRAD_CLIP": clip}
    cfg = CASE.config(changes)
    trainer = DAMSMTrainer(Context(cfg, open_dataset("builtin:birds:4"), torch.device("cpu")))
    trainer.text_encoder.eval()
    trainer.image_encoder = features = GivenFeatures()
    recorded = record_gradients(trainer.ctx)

    losses = trainer.step(golden_batch(CASE) | {"real": None})

    for term in TERMS:
        CASE.check_loss(f"loss.{term}", losses[f"DAMSM/{term}"])
    CASE.check_loss("grad.global", features.whole.grad, 1e-2)
    CASE.check_loss("gradnorm.regions", features.regions.grad.norm(), 1e-2)
    whole = torch.stack([CASE[name] for name in CASE.names("gradnorm.text.")]).norm()
    assert whole > 0.25
    shrunk, gradients = min(1, clip / whole), recorded["encoders"]["text_encoder"]
    CASE.check_gradients("text", {key: value / shrunk for key, value in gradients.items()})


def test_the_benchmarks_plain_loss_is_the_originals(folder):
    cfg, batch, state = CASE.config(), golden_batch(CASE), original_state("text_encoder200.pth")
    encoder = plain.TextEncoder(cfg, len(state["encoder.weight"])).eval()
    encoder.load_state_dict(state)
    text = encoder(batch["tokens"], batch["lengths"])
    total = plain.matching_loss(cfg, GivenFeatures()(None), text, batch)
    torch.testing.assert_close(total, sum(CASE[f"loss.{term}"] for term in TERMS).float())


@given(
    st.lists(st.lists(st.integers(1, 4), min_size=1, max_size=5), min_size=1, max_size=4),
    st.sampled_from(["LSTM", "GRU"]),
)
@torch.no_grad()
def test_a_caption_is_read_as_if_it_were_alone(captions, cell):
    torch.manual_seed(0)
    encoder = RNN_ENCODER({"cell": cell, "dimension": 4, "words": list("_abcd")}).eval()
    text = encoder(*map(torch.from_numpy, pad(captions, 5)))
    for row, caption in enumerate(captions):
        states, _ = encoder.rnn(encoder.encoder(torch.tensor(caption)))
        torch.testing.assert_close(text.words[row, :, : len(caption)], states.T)
        torch.testing.assert_close(text.sentence[row], torch.cat([states[-1, :2], states[0, 2:]]))
        assert not text.words[row, :, len(caption) :].any()


def test_inception_loads_the_originals_file_and_agrees_with_torchvision(folder):
    torch.manual_seed(0)
    cfg = CASE.config()
    reference = plain.ImageEncoder(cfg).eval().requires_grad_(False)
    for norm in (part for part in reference.modules() if isinstance(part, nn.BatchNorm2d)):
        for values in (norm.weight, norm.running_var):
            values.uniform_(0.8, 1.2)
        for values in (norm.bias, norm.running_mean):
            values.normal_(0, 0.1)
    torch.save(reference.state_dict(), folder / "image_encoder200.pth")
    ours = read_image_encoder(cfg, folder / "text_encoder200.pth").train()

    image, results = (2 * torch.rand(1, 3, 40, 40) - 1).requires_grad_(), []
    for encoder in (ours, reference):
        regions, whole = encoder(image)
        results.append([regions, whole, *torch.autograd.grad(regions.mean() + whole.mean(), image)])
    for actual, expected, tolerance in zip(*results, (1e-4, 1e-4, 2e-2), strict=True):
        assert (actual - expected).norm() < tolerance * expected.norm()
    trainable = [key for key, p in ours.named_parameters() if p.requires_grad]
    assert trainable == ["emb_features.weight", "emb_cnn_code.weight", "emb_cnn_code.bias"]
