"""How well each picture of a batch matches each caption, and the four terms that follow."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.linalg import vector_norm

from ganstack.recipes.damsm.text import Text
from ganstack.toolkit.losses import picking
from ganstack.toolkit.nn import Seen


class Gammas(NamedTuple):
    attention: float
    words: float
    batch: float


def word_scores(seen: Seen, text: Text, gammas: Gammas) -> tuple[Tensor, Tensor]:
    """Scores, picture x caption, and where each picture's own words look: B x T x H x W.

    The words of all captions meet all regions of a picture in one product.
    """
    regions, padding = seen.regions.flatten(2), text.mask.log()
    words = text.words.mT.flatten(0, 1)
    count = len(regions)

    affinity = torch.bmm(words.expand(count, -1, -1), regions)  # Picture x (caption, word) x region
    alpha = (affinity.unflatten(1, padding.shape) + padding[..., None]).softmax(2)
    beta = (gammas.attention * alpha).softmax(3)
    context = torch.bmm(beta.flatten(1, 2), regions.mT)

    relevance = _cosine(context, words).unflatten(1, padding.shape)
    scores = gammas.batch * (gammas.words * relevance + padding).logsumexp(2)
    own = beta.detach().diagonal().permute(2, 0, 1).unflatten(2, seen.regions.shape[2:])
    return scores, own


def sentence_scores(seen: Seen, text: Text, gammas: Gammas) -> Tensor:
    """Picture x caption."""
    return gammas.batch * _cosine(seen.whole[:, None], text.sentence)


def matching_losses(seen: Seen, text: Text, classes: Tensor, gammas: Gammas) -> dict[str, Tensor]:
    """Each picture must pick its caption (0) and each caption its picture (1), by words (w) and
    by sentence (s)."""
    matrices = {"w": word_scores(seen, text, gammas)[0], "s": sentence_scores(seen, text, gammas)}
    terms = {}
    for kind, scores in matrices.items():
        terms[f"{kind}_loss0"], terms[f"{kind}_loss1"] = picking(scores, classes)
    return terms


def summed(terms: dict[str, Tensor], weight: float = 1.0) -> dict[str, Tensor]:
    """`w_loss` and `s_loss`, and beside them their unweighted terms."""
    sums = {f"{k}_loss": weight * (terms[f"{k}_loss0"] + terms[f"{k}_loss1"]) for k in "ws"}
    return sums | {f"DAMSM/{name}": term for name, term in terms.items()}


def _cosine(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(-1) / (vector_norm(a, dim=-1) * vector_norm(b, dim=-1)).clamp_min(1e-8)
