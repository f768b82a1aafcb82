"""DAMSM as the original trains it: a loop over captions, and Inception in training mode."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models import Inception3

from ganstack.config import Config

VOCABULARY = 40  # As the drawn birds have, on which the other side runs.


class TextEncoder(nn.Module):
    def __init__(self, cfg: Config, vocabulary: int) -> None:
        super().__init__()
        self.encoder, self.drop = nn.Embedding(vocabulary, 300), nn.Dropout(0.5)
        cell = getattr(nn, cfg.RNN_TYPE)
        self.rnn = cell(300, cfg.TEXT.EMBEDDING_DIM // 2, batch_first=True, bidirectional=True)

    def forward(self, tokens: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        packed = nn.utils.rnn.pack_padded_sequence(self.drop(self.encoder(tokens)), lengths, True)
        outputs, last = self.rnn(packed)
        last = last[0] if isinstance(last, tuple) else last
        return nn.utils.rnn.pad_packed_sequence(outputs, True)[0].mT, torch.cat([*last], 1)


class ImageEncoder(Inception3):
    def __init__(self, cfg: Config) -> None:
        super().__init__(aux_logits=False, init_weights=False)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_uniform_(layer.weight)  # Vanishing features would be slow.
        del self.fc
        self.requires_grad_(False)
        self.emb_features = nn.Conv2d(768, cfg.TEXT.EMBEDDING_DIM, 1, bias=False)
        self.emb_cnn_code = nn.Linear(2048, cfg.TEXT.EMBEDDING_DIM)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        x = F.interpolate(images, (299, 299), mode="bilinear", align_corners=True)
        for name, layer in self.named_children():
            x = layer(x)
            if name == "Mixed_6e":
                regions = x
            if name == "avgpool":
                break
        return self.emb_features(regions), self.emb_cnn_code(x.flatten(1))


def matching_loss(
    cfg: Config,
    seen: tuple[Tensor, Tensor],
    text: tuple[Tensor, Tensor],
    batch: dict[str, Tensor],
) -> Tensor:
    (regions, whole), (words, sentence), smooth = seen, text, cfg.TRAIN.SMOOTH
    regions, count, columns = regions.flatten(2), len(whole), []
    for caption, length in zip(words, batch["lengths"].tolist(), strict=True):
        own = caption[None, :, :length].repeat(count, 1, 1)
        alpha = torch.bmm(regions.mT.contiguous(), own).softmax(2)
        beta = (smooth.GAMMA1 * alpha.mT.contiguous()).softmax(2)
        context = torch.bmm(regions, beta.mT.contiguous())
        cosine = F.cosine_similarity(own.mT.contiguous(), context.mT.contiguous(), 2)
        columns.append((smooth.GAMMA2 * cosine).exp().sum(1).log())
    by_sentence = F.normalize(whole) @ F.normalize(sentence).T

    classes, labels, total = batch["class_ids"], torch.arange(count, device=whole.device), 0
    same_class = (classes[:, None] == classes).fill_diagonal_(False)
    for scores in (torch.stack(columns, 1), by_sentence):
        scores = (smooth.GAMMA3 * scores).masked_fill(same_class, -torch.inf)
        total = total + F.cross_entropy(scores, labels) + F.cross_entropy(scores.T, labels)
    return total


def random_captions(cfg: Config) -> dict[str, Tensor]:
    """From the longest allowed down to a third of that."""
    count, longest = cfg.TRAIN.BATCH_SIZE, cfg.TEXT.WORDS_NUM
    lengths = torch.linspace(longest, longest / 3, count).ceil().long()
    kept = torch.arange(longest) < lengths[:, None]
    tokens = torch.randint(1, VOCABULARY, (count, longest)) * kept
    return {"tokens": tokens, "lengths": lengths.cpu(), "class_ids": torch.arange(count)}


def require_original_encoders(cfg: Config) -> None:
    if (cfg.IMAGE.ENCODER, cfg.TEXT.ENCODER) != ("inception_v3", "words"):
        raise SystemExit("The plain form has only the original's encoders: Inception and an RNN.")


def make_step(cfg: Config) -> Callable[[], object]:
    require_original_encoders(cfg)
    text_encoder, image_encoder = TextEncoder(cfg, VOCABULARY), ImageEncoder(cfg)
    trained = [p for n in (text_encoder, image_encoder) for p in n.parameters() if p.requires_grad]
    optimiser = torch.optim.Adam(trained, cfg.TRAIN.ENCODER_LR, betas=(0.5, 0.999))
    batch, size = random_captions(cfg), cfg.TREE.BASE_SIZE
    images = 2 * torch.rand(cfg.TRAIN.BATCH_SIZE, 3, size, size) - 1

    def step() -> None:
        optimiser.zero_grad()
        text = text_encoder(batch["tokens"], batch["lengths"])
        matching_loss(cfg, image_encoder(images), text, batch).backward()
        nn.utils.clip_grad_norm_(text_encoder.parameters(), cfg.TRAIN.RNN_GRAD_CLIP)
        optimiser.step()

    return step
