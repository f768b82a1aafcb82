"""Feature networks from timm and from Hugging Face's transformers."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ganstack.metrics.networks.network import Network, Seen, label_of, weights_hash
from ganstack.text.towers import tower_tokens


@dataclass(frozen=True)
class Pretrained:
    """A model as its library gives it, and the pictures that it expects."""

    model: nn.Module
    architecture: str
    run: Callable[[Tensor], Seen]
    size: int
    mean: Sequence[float]
    std: Sequence[float]
    read: Callable[[Sequence[str]], Tensor] | None = None

    def network(self, name: str, size: int | None, device: torch.device) -> Network:
        weights, side = weights_hash(self.model.float()), size or self.size
        self.model.to(device).eval().requires_grad_(False)
        mean, std = (torch.tensor(v, device=device).view(-1, 1, 1) for v in (self.mean, self.std))

        def see(pictures: Tensor) -> Seen:
            resized = F.interpolate(pictures / 255, side, mode="bicubic", antialias=True)
            return self.run((resized.clamp_(0, 1) - mean) / std)

        # A size that it cannot take fails here, before any long work.
        classifies = "logits" in see(torch.zeros(1, 3, side, side, device=device))
        label = label_of(name, None if side == self.size else side)
        resizing = f"antialiased bicubic to {side} px"
        normalising = f"mean {list(self.mean)}, std {list(self.std)}"
        kind = classifies, self.read, self.architecture, normalising
        return Network(name, label, weights, resizing, device, see, *kind)


def from_timm(
    source: str, size: int | None, state: Mapping[str, Tensor] | None = None
) -> Pretrained:
    """`source` is whatever `timm.create_model` takes. With `state`, nothing is downloaded."""
    import timm

    model = timm.create_model(source, pretrained=state is None)
    if state is not None:
        if (head := state.get(f"{model.pretrained_cfg.get('classifier')}.weight")) is not None:
            model.reset_classifier(len(head))
        model.load_state_dict(state)
    settings = timm.data.resolve_model_data_config(model)
    if size and hasattr(model, "set_input_size"):
        model.set_input_size(img_size=(size, size))

    def run(images: Tensor) -> Seen:
        maps = model.forward_features(images)
        logits = {"logits": model.forward_head(maps)} if model.num_classes > 1 else {}
        return {"features": model.forward_head(maps, pre_logits=True), **logits}

    kind, side = model.pretrained_cfg["architecture"], settings["input_size"][-1]
    return Pretrained(model, kind, run, side, settings["mean"], settings["std"])


def from_transformers(source: str, config: Mapping[str, Any]) -> Pretrained:
    import transformers

    classifies = any("ForImageClassification" in name for name in config.get("architectures", ()))
    kind = transformers.AutoModelForImageClassification if classifies else transformers.AutoModel
    processor = transformers.AutoImageProcessor.from_pretrained(source, trust_remote_code=False)
    model, report = kind.from_pretrained(source, trust_remote_code=False, output_loading_info=True)
    # What the file lacks is drawn at random, and would give other figures each time.
    if missing := sorted(report["missing_keys"]):
        if not all(key.startswith("pooler.") for key in missing):
            raise ValueError(f"its weights lack {missing[0]}")
        model.pooler = None
    has_towers = hasattr(model, "get_image_features") and hasattr(model, "get_text_features")
    call = model.get_image_features if has_towers else model.forward
    sides = getattr(processor, "crop_size", None) or processor.size
    size = sides.get("height") or sides.get("shortest_edge")
    can_stretch = "interpolate_pos_encoding" in inspect.signature(call).parameters

    pooled: Seen = {}
    if classifies:
        model.classifier.register_forward_pre_hook(
            lambda _, inputs: pooled.update(features=inputs[0].flatten(1))
        )

    def run(images: Tensor) -> Seen:
        stretch = can_stretch and images.shape[-1] != size
        output = call(pixel_values=images, **{"interpolate_pos_encoding": True} if stretch else {})
        return {**pooled, "logits": output.logits} if classifies else {"features": _pooled(output)}

    read = _text_tower(source, model) if has_towers else None
    mean, std = processor.image_mean, processor.image_std
    return Pretrained(model, model.config.model_type, run, size, mean, std, read)


def _text_tower(source: str, model: Any) -> Callable[[Sequence[str]], Tensor]:
    from transformers import AutoTokenizer

    tokeniser = AutoTokenizer.from_pretrained(source, trust_remote_code=False)

    def read(texts: Sequence[str]) -> Tensor:
        tokens = tower_tokens(tokeniser, model.config, texts)
        return _pooled(model.get_text_features(**tokens.to(model.device)))

    return read


def _pooled(output: Any) -> Tensor:
    if isinstance(output, Tensor):  # The towers' output before transformers 5.
        return output
    if (pooled := getattr(output, "pooler_output", None)) is not None:
        return pooled.flatten(1)
    states = output.last_hidden_state
    return states.mean(1) if states.dim() == 3 else states.mean((2, 3))
