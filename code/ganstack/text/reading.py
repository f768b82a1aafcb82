"""How a model makes one vector of a text, as the files of sentence-transformers describe it.

That library is the oracle of the tests. Importing it would add seconds to every command.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from posixpath import join
from typing import Any, Self

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganstack.text.pretrained import TextModel

# From the B x T x width states of texts without padding, and the first position that counts.
POOLINGS: dict[str, Callable[[Tensor, int], Tensor]] = {
    "cls": lambda states, first: states[:, first],
    "max": lambda states, first: states[:, first:].amax(1),
    "mean": lambda states, first: states[:, first:].mean(1),
    "mean_sqrt_len_tokens": lambda s, first: s[:, first:].sum(1) / (s.shape[1] - first) ** 0.5,
    "weightedmean": lambda states, first: _by_position(states, first),
    "lasttoken": lambda states, first: states[:, -1],
}
# Older models have a switch for each pooling.
_SWITCHES = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_LAYERS = ("Dense", "LayerNorm", "Normalize")


@dataclass(frozen=True)
class Reading:
    """Stored with a generator, which must always get the vectors that it learned from."""

    folder: str = ""
    """Where in the model its transformer lies."""
    prefix: str = ""
    lower_case: bool = False
    limit: int | None = None
    """Replaces the limit on tokens that the tokeniser gives."""
    most_tokens: int | None = None
    """Lowers that limit."""
    pooling: Sequence[str] = ("mean",)
    pools_prefix: bool = True
    layers: Sequence[Sequence[str]] = ()
    """The kind and the folder of each layer after the pooling."""
    dimension: int | None = None
    """Only so many leading values are kept."""

    @classmethod
    def declared_by(cls, model: TextModel) -> Self:
        """Raises ValueError for a model that would be misread."""
        modules = [
            (m["type"].rpartition(".")[2], m["path"]) for m in model.settings("modules.json")
        ]
        if not modules:
            config = model.settings("config.json")
            causal = "".join(config.get("architectures") or ()).endswith("ForCausalLM")
            return cls(
                pooling=["lasttoken" if causal and config.get("is_causal", True) else "mean"]
            )

        (first, folder), *rest = (module for module in modules if module[0] != "Dropout")
        pooling = {}
        if rest and rest[0][0] == "Pooling":
            pooling = model.settings(join(rest.pop(0)[1], "config.json"))
        unknown = {first} - {"Transformer", "CLIPModel"} | {kind for kind, _ in rest} - {*_LAYERS}
        if unknown:
            raise ValueError(f"it has a {min(unknown)} module, which ganstack cannot run")
        transformer = model.settings(join(folder, "sentence_bert_config.json"))
        if "message" in transformer.get("modality_config", ()):
            raise ValueError("it reads texts through a chat template, which ganstack cannot do")
        whole = model.settings("config_sentence_transformers.json")
        return cls(
            folder=folder,
            prefix=whole.get("prompts", {}).get(whole.get("default_prompt_name")) or "",
            lower_case=transformer.get("do_lower_case", False),
            limit=transformer.get("max_seq_length"),
            pooling=_modes(pooling),
            pools_prefix=pooling.get("include_prompt", True),
            layers=rest,
            dimension=whole.get("truncate_dim"),
        )

    def head(self, model: TextModel) -> nn.Module:
        """The layers after the pooling."""
        return nn.Sequential(*(_layer(model, kind, folder) for kind, folder in self.layers))


def _modes(pooling: dict[str, Any]) -> list[str]:
    modes = pooling.get("pooling_mode") or [m for key, m in _SWITCHES.items() if pooling.get(key)]
    modes = [modes] if isinstance(modes, str) else modes or ["mean"]
    if unknown := set(modes) - set(POOLINGS):
        raise ValueError(f"it pools by {min(unknown)}, which ganstack cannot do")
    return modes


def _by_position(states: Tensor, first: int) -> Tensor:
    weights = torch.arange(first + 1, states.shape[1] + 1).to(states)
    return weights / weights.sum() @ states[:, first:]


def _layer(model: TextModel, kind: str, folder: str) -> nn.Module:
    if kind == "Normalize":
        return _Normalise()
    config = model.settings(join(folder, "config.json"))
    if not config:
        raise ValueError(f"it lacks {join(folder, 'config.json')}")
    layer = _Dense(config) if kind == "Dense" else _LayerNorm(config)
    if path := model.find(join(folder, "model.safetensors")):
        layer.load_state_dict(safetensors.torch.load_file(path))
    elif path := model.find(join(folder, "pytorch_model.bin"), required=True):
        layer.load_state_dict(torch.load(path, "cpu", weights_only=True))
    return layer


class _Normalise(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return F.normalize(x)


class _LayerNorm(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config["dimension"])

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(x)


class _Dense(nn.Module):
    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__()
        sizes = config["in_features"], config["out_features"]
        self.linear = nn.Linear(*sizes, bias=config.get("bias", True))
        name = config.get("activation_function", "Tanh").rpartition(".")[2]
        if name not in (*nn.modules.activation.__all__, "Identity"):
            raise ValueError(f"it has the activation {name}, which PyTorch lacks")
        self.activation = getattr(nn, name)()
        self.residual: nn.Module | None = None
        if config.get("use_residual"):
            self.residual = nn.Identity() if sizes[0] == sizes[1] else nn.Linear(*sizes, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        y = self.activation(self.linear(x))
        return y + self.residual(x) if self.residual else y
