"""Going on from a trained model: what is taken over, and what may change. See `Tuning`."""

import logging
import re
from collections.abc import Collection, Mapping

from torch import Tensor, nn

from ganstack.config.shared import Tuning
from ganstack.errors import GanstackError
from ganstack.nn.singular import factorise
from ganstack.storage.weights import load_state
from ganstack.training.context import Context
from ganstack.training.start import Start

log = logging.getLogger(__name__)

State = Mapping[str, Tensor]


def fitting(network: nn.Module, state: State) -> dict[str, Tensor]:
    """The tensors of `state` that have a name and a shape of the network's."""
    own = network.state_dict()
    return {
        name: each for name, each in state.items() if name in own and each.shape == own[name].shape
    }


def fits(network: nn.Module, state: State) -> bool:
    return len(fitting(network, state)) == len(state) == len(network.state_dict())


def restore(ctx: Context[Tuning], name: str, state: State, start: Start) -> None:
    """Loads a registered network: whole or, under TUNE.PARTIAL, what fits."""
    network = ctx.networks[name]
    if not ctx.cfg.TUNE.PARTIAL:
        load_state(network, state, start.path)
        return
    taken = fitting(network, state)
    if not taken and name == "G":
        raise GanstackError(
            f"TUNE.PARTIAL: no tensor of {start.path} fits this generator. Give the config more of "
            "that model's sizes, or leave out TUNE.PARTIAL."
        )
    new = network.load_state_dict(taken, strict=False).missing_keys
    log.info("%s takes %d tensors from %s, and %d are new.", name, len(taken), start.path, len(new))


def carry_discriminator(ctx: Context[Tuning], start: Start, state: State | None) -> None:
    """Loads D from `state`, which is that of `start`, if there is one that suits it."""
    if state and (ctx.cfg.TUNE.PARTIAL or fits(ctx.networks["D"], state)):
        restore(ctx, "D", state, start)
        ctx.memory["carried"], fate = True, "too"
    else:
        fate = "afresh, as that run's has other layers" if state else "afresh"
    log.info("The generator starts from %s, and the discriminator %s.", start.path, fate)


def restrict(ctx: Context[Tuning], frozen: Collection[str] = ()) -> None:
    """Applies TUNE.FREEZE and TUNE.SINGULAR to the networks that are registered and loaded.

    `frozen` names further parts to keep as they are. Call it before `ctx.optimise`.
    """
    named = {key: _parts(ctx, key) for key in ("TUNE.FREEZE", "TUNE.SINGULAR")}
    fixed, singular = [*named["TUNE.FREEZE"], *frozen], named["TUNE.SINGULAR"]
    asked = [sorted(fixed), sorted(singular)]
    if ctx.remember("restricted", lambda: [[], []] if ctx.resumed else asked) != asked:
        raise GanstackError(
            "A run keeps the parts that it trains when it resumes. For other TUNE keys, start a "
            "new run with TRAIN.NET_G set to this one."
        )
    if (fixed or singular) and not (ctx.resumed or ctx.cfg["TRAIN.NET_G"]):
        raise GanstackError(
            "The TUNE keys hold parts of a trained model still, but TRAIN.NET_G names none. "
            "Pass --set TRAIN.NET_G=MODEL."
        )
    for owner, network in ctx.networks.items():
        if owner == "D" and not ctx.memory.get("carried"):  # A new one has everything to learn.
            continue
        tensors = _tensors(owner, network)
        chosen = [name for name in tensors if _within(name, singular) and tensors[name].ndim > 1]
        for name, tensor in tensors.items():
            if chosen or _within(name, fixed):
                tensor.requires_grad_(False)
        for name in chosen:
            if name.endswith(".weight") and not _within(name, fixed):
                factorise(network.get_submodule(".".join(name.split(".")[1:-1])))
        if tensors and not any(each.requires_grad for each in network.parameters()):
            raise GanstackError(
                f"The TUNE keys leave nothing of {owner} to train. Name less of it."
            )


def _tensors(owner: str, network: nn.Module) -> dict[str, nn.Parameter]:
    """By names such as `G.mapping.layers.0.weight`, whether or not they have a spectral norm."""
    return {
        f"{owner}.{name}".replace("parametrizations.weight.original", "weight"): tensor
        for name, tensor in network.named_parameters()
    }


def _within(name: str, parts: Collection[str]) -> bool:
    """By whole words, so that `layers.1` does not take `layers.10`."""
    return any(f".{part}." in f".{name.lower()}." for part in parts)


def _parts(ctx: Context[Tuning], key: str) -> list[str]:
    parts = re.findall(r"\w+(?:\.\w+)*", ctx.cfg[key].lower())
    names = [name for each in ctx.networks.items() for name in _tensors(*each)]
    for part in parts:
        if not any(_within(name, [part]) for name in names):
            known = dict.fromkeys(".".join(name.split(".")[:2]) for name in names)
            raise GanstackError(
                f"{key}: the networks have no part {part[:80]!r}. They have {', '.join(known)}."
            )
    return parts
