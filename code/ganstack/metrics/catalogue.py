"""The names of the metrics and of their tags. It imports nothing slow."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ganstack.errors import GanstackError, suggestion

TAGS = {
    "fid": "FID",
    "kid": "KID",
    "is": "Inception_mean",
    "nlpp": "NLPP_mean",
    "precision": "precision",
    "recall": "recall",
    "coverage": "coverage",
    "diversity": "diversity",
    "caption_diversity": "caption_diversity",
    "r_precision": "R_precision",
    "similarity": "similarity",
    "ppl": "PPL",
}
"""Each metric's name, and its tag in the logs."""

OF_TEXT = ("r_precision", "similarity")
OF_CLASSES = ("is", "nlpp")
OF_CONTROLS = {"tpl": "TPL", "mig": "MIG", "factor_vae": "FactorVAE"}
"""These take a model's controls or its encoder, and no samples."""

LOWER, HIGHER = "lower is better", "higher is better"
_BETTER = {
    **dict.fromkeys(TAGS.values(), HIGHER),
    **dict.fromkeys(("FID", "KID", "NLPP_mean", "PPL", "L1"), LOWER),
    **dict.fromkeys(("PSNR", "psnr"), HIGHER),
    **dict.fromkeys(("MIG", "FactorVAE", "accuracy"), HIGHER),
    **dict.fromkeys(("error", "copies"), LOWER),
    **dict.fromkeys(("ab_error", "rebalanced_ab_error"), LOWER),
    "rebalanced_accuracy": HIGHER,
    "colourfulness": "near that of real pictures is best",
    "diversity": "near 1 is best",
}

_ALIASES = {"isc": "is", "inception_score": "is", "rprecision": "r_precision"}
_ALIASES |= {"factorvae": "factor_vae"}


def parse_metrics(
    names: str | Iterable[str], place: str, known: Collection[str] = TAGS
) -> list[str]:
    """The metrics in a list as people type it, in our order. Empty if it names none."""
    text = names if isinstance(names, str) else ",".join(names)
    words = re.findall(r"[^\s,;]+", re.sub(r"\br[ -]", "r_", text.lower()).replace("-", "_"))
    chosen = [_ALIASES.get(word, word) for word in words]
    for name in chosen:
        if name not in known:
            raise GanstackError(
                f"{place}: there is no metric {name[:80]!r}.{suggestion(name, known)} "
                f"Choose from {', '.join(known)}."
            )
    return [name for name in known if name in chosen]


def tag_of(metric: str, protocol: Mapping[str, Any], suffix: str = "") -> str:
    """`FID` from the standard network, and `FID/dinov2-small` from another."""
    role = "perceptual" if metric == "ppl" else "matcher" if metric in OF_TEXT else "features"
    label = protocol[role]["label"]
    return TAGS[metric] + suffix + (f"/{label}" if label else "")


def better(tag: str) -> str:
    """Which way a logged figure should go, in words."""
    name = tag.partition("/")[0].removesuffix("_train")
    if name in _BETTER:
        return _BETTER[name]
    if name.removesuffix("_real") in _BETTER:
        return "of real pictures, for reference"
    if re.match(r"[DG](?![a-zA-Z])", tag):  # A generator and its discriminator are opponents.
        return "neither way is better"
    return LOWER if "loss" in tag else "no direction is known"


def measured_alike(results: Iterable[Mapping[str, Any]]) -> bool:
    """Whether they share their networks, their real pictures and their size."""
    protocols = [result["protocol"] for result in results]
    parts = ("real", "features", "matcher", "figures")
    return all(each.get(part) == protocols[0].get(part) for each in protocols for part in parts)


def tagged(result: Mapping[str, Any]) -> dict[str, float]:
    """The figures of a result by tag, with the real pictures' beside those that have one."""
    if own := result["protocol"].get("figures"):
        return {name: result[name] for name in own}
    return {
        tag_of(metric, result["protocol"], suffix): result[metric + suffix]
        for metric in TAGS
        for suffix in ("", "_real")
        if metric + suffix in result
    }
