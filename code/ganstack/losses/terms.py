"""Loss terms that recipes share. Discriminators give logits, so nothing saturates."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize, softplus


def as_real(logits: Tensor) -> Tensor:
    """Mean binary cross-entropy against the label 1."""
    return softplus(-logits.float()).mean()


def as_fake(logits: Tensor) -> Tensor:
    """Mean binary cross-entropy against the label 0."""
    return softplus(logits.float()).mean()


def kl_to_normal(mu: Tensor, logvar: Tensor) -> Tensor:
    """KL(N(mu, exp(logvar)) || N(0, 1)), averaged over the batch and the dimensions."""
    mu, logvar = mu.float(), logvar.float()
    return -0.5 * torch.mean(1 + logvar - mu.square() - logvar.exp())


def picking(scores: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
    """The cross-entropy of each row picking its own column, and of each column its own row.

    Others of the same class are not counted as wrong answers.
    """
    right = torch.arange(len(classes), device=classes.device)
    excused = (classes[:, None] == classes) & (right[:, None] != right)
    scores = scores.masked_fill(excused, -torch.inf)
    return cross_entropy(scores, right), cross_entropy(scores.T, right)


def among_known(scores: Tensor, known: Tensor | None, own: Tensor | None = None) -> Tensor:
    """For picking each row's `own` column, by default on the diagonal.

    A column that is not `known` is nobody's rival, and its own rows have none, so cost nothing.
    """
    if known is None:
        return scores
    columns = torch.arange(len(known), device=known.device)
    own = columns if own is None else own
    return scores.where((known[own, None] & known) | (own[:, None] == columns), -torch.inf)


def consistency(
    a: Tensor, b: Tensor, classes: Tensor, gamma: float, known: Tensor | None = None
) -> Tensor:
    """Low if each row of `a` is nearer to its own row of `b` than to those of other classes."""
    scores = gamma * (normalize(a) @ normalize(b).T).float()
    by_rows, by_columns = picking(among_known(scores, known), classes)
    return by_rows + by_columns


def mean_square(differences: Tensor) -> Tensor:
    return differences.float().square().flatten(1).mean(1)


def psnr(images: Tensor, targets: Tensor) -> Tensor:
    """In decibels, for each picture in [-1, 1]."""
    return 10 * torch.log10(4 / mean_square(images.clamp(-1, 1) - targets.clamp(-1, 1)))
