"""How near the model's captions are to the true ones."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ganstack.toolkit import Captioner, Config, GanstackError
from ganstack.toolkit.data import Split, View, centre_crops, picture_options, prepare, stream
from ganstack.toolkit.text import words

log = logging.getLogger(__name__)

MOST_PICTURES = 500
_ORDERS = (1, 2, 3, 4)


def bleu(written: Sequence[str], true: Sequence[Sequence[str]]) -> dict[str, float]:
    """Corpus BLEU-1 to BLEU-4, unsmoothed. `true` has all the captions of each picture."""
    from nltk.translate.bleu_score import corpus_bleu  # The import takes a second.

    references = [[words(caption) for caption in own] for own in true]
    weights = [(1 / n,) * n for n in _ORDERS]
    with warnings.catch_warnings():
        # Where no n-gram matches, nltk warns, and gives 1e-77 or less for 0.
        warnings.filterwarnings("ignore", r"\s*The hypothesis contains 0 counts")
        scores = corpus_bleu(references, [words(caption) for caption in written], weights)
    return {f"BLEU/{n}": round(float(s), 8) for n, s in zip(_ORDERS, scores, strict=True)}


class CaptionScores:
    """BLEU on the same validation pictures at every snapshot. Without any, there is none."""

    def __init__(self, cfg: Config, validation: Split | None, view: View) -> None:
        self._batches: Sequence[Tensor] = ()
        self._true: list[Sequence[str]] = []
        if not validation or not (records := [r for r in validation.records if r.captions]):
            log.info("BLEU is left out, since this run has no validation pictures with captions.")
            return
        chosen = sorted(stream(0, "bleu").permutation(len(records))[:MOST_PICTURES])
        few = replace(validation, records=[records[row] for row in chosen])
        options = replace(picture_options(cfg), cache=False, skip_bad=True)
        try:
            few, [store] = prepare(few, [view], options)
        except GanstackError as error:  # Pictures that cannot be read must not end the run.
            log.warning("BLEU is left out. %s", error)
            return
        self._batches = centre_crops(store, range(len(store))).split(cfg.TRAIN.BATCH_SIZE)
        self._true = [record.captions for record in few.records]

    @torch.no_grad()
    def __call__(self, model: Captioner) -> dict[str, float]:
        images = (levels.to(model.device) / 127.5 - 1 for levels in self._batches)
        written = [caption for batch in images for caption in model.caption(batch)]
        return bleu(written, self._true) if written else {}
