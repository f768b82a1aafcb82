"""Where `ganstack data caption` gets its words: from a pretrained model, or from names."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import regex
import torch
from PIL import Image

from ganstack.data.images.views import Renderer, View
from ganstack.data.record import Dataset, Record
from ganstack.text.pretrained import from_hub

log = logging.getLogger(__name__)

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-500M-Instruct"
_PROMPT = "Describe the main subject and its colors in one short sentence."
_LEAD = "The main subject is"
"""The answer starts so anyway. Said for the model, it stays out of the caption."""
_SIDE = 384
"""At 256 px the default model takes a flower for an umbrella, and its own 512 px are slower."""
_MOST_TOKENS = 40

_WORD = regex.compile(r"\p{Lu}+(?!\p{Ll})|\p{Lu}?[\p{Ll}\p{M}]+|[\p{L}\p{M}]+")
_HASH = regex.compile(r"(?i)(?<![a-z0-9])(?=[a-f-]{0,40}[0-9])[0-9a-f-]{12,}(?![a-z0-9])")
_FILLER = regex.compile(
    r"[a-z]|(img|image|photo|pic|picture|frame|file|sample|screenshot|scan)s?|class|copy|untitled|"
    r"dsc[fn]?|dcim|pxl|jpe?g|png"
)


class Captioner(Protocol):
    name: str
    """Its captions are marked with this."""
    remedy: str
    """For the pictures of which it says nothing."""

    def look(self, dataset: Dataset, record: Record) -> Any:
        """What `describe` needs of a record. Runs in any thread, and may raise `BadPicture`."""

    def describe(self, seen: Sequence[Any]) -> list[str]:
        """A caption for each, or an empty text."""


class FromNames:
    name = "names"
    remedy = "Their names hold no words. To let a model caption them, leave out --from_names."

    def look(self, dataset: Dataset, record: Record) -> list[str]:
        kind = "" if record.label is None else dataset.class_names.get(record.label, "")
        return [kind, *record.key.split("/")]

    def describe(self, seen: Sequence[list[str]]) -> list[str]:
        return [_from_names(names) for names in seen]


def _from_names(names: list[str]) -> str:
    """`Roses/dark_red-IMG_0412` gives "roses, dark red". What another name repeats is dropped."""
    phrases = []
    for name in names:
        words = (word.lower() for word in _WORD.findall(_HASH.sub(" ", name)))
        phrases.append(" ".join(word for word in words if not _FILLER.fullmatch(word)))
    distinct = list(dict.fromkeys(filter(None, phrases)))
    return ", ".join(p for p in distinct if sum(f" {p} " in f" {q} " for q in distinct) == 1)


class VisionLanguageModel:
    """It is loaded only once a picture needs it."""

    remedy = "Write theirs by hand, or try another --prompt."

    def __init__(self, model: str | None, prompt: str | None, device: torch.device) -> None:
        self._source, self._device = model or DEFAULT_MODEL, device
        # Data gets shared, so it does not say where a model lay.
        self.name = Path(model).resolve().name if model and Path(model).is_dir() else self._source
        self._prompt, self._lead = prompt or _PROMPT, "" if prompt else _LEAD

    def look(self, dataset: Dataset, record: Record) -> Image.Image:
        """As training does, it sees only the surroundings of a box."""
        [seen] = Renderer([View(_SIDE, _SIDE)], pad=False, background="white")(record)
        return Image.fromarray(seen.pixels)

    def describe(self, seen: Sequence[Image.Image]) -> list[str]:
        model, processor, question, sizes = self._loaded
        inputs = processor(
            text=[question] * len(seen),
            images=[[picture] for picture in seen],
            padding=True,
            return_tensors="pt",
            **sizes,
        ).to(self._device)
        answers = model.generate(**inputs, max_new_tokens=_MOST_TOKENS, do_sample=False)
        texts = processor.batch_decode(
            answers[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True
        )
        return [regex.split(r"\.(?:\s|$)|\n", text.strip())[0] for text in texts]

    @cached_property
    def _loaded(self) -> tuple[Any, Any, str, dict[str, Any]]:
        log.info("Loading %s.", self.name)
        remedy = (
            "--model takes the Hugging Face name or the folder of a vision-language chat model, "
            "and --from_names needs no download."
        )
        with from_hub(f"the captioning model {self._source}", remedy):
            model, processor = _open(self._source)
            asked = [{"type": "image"}, {"type": "text", "text": self._prompt}]
            chat = [{"role": "user", "content": asked}]
            if self._lead:
                chat += [{"role": "assistant", "content": [{"type": "text", "text": self._lead}]}]
            question = processor.apply_chat_template(
                chat, add_generation_prompt=not self._lead, continue_final_message=bool(self._lead)
            )
        processor.tokenizer.padding_side = "left"
        ends = model.generation_config.eos_token_id
        ends = [*ends] if isinstance(ends, list) else [ends]
        ends.append(processor.tokenizer.get_vocab().get("."))  # One sentence is enough.
        model.generation_config.eos_token_id = [end for end in ends if end is not None]
        return model.to(self._device, torch.float32), processor, question, _one_tile(processor)


def _open(source: str) -> tuple[Any, Any]:
    """Once the model is on this machine, no server is asked."""
    from transformers import AutoModelForImageTextToText, AutoProcessor

    def load(*, local: bool) -> tuple[Any, Any]:
        options = {"local_files_only": local, "trust_remote_code": False}
        model = AutoModelForImageTextToText.from_pretrained(source, use_safetensors=True, **options)
        return model, AutoProcessor.from_pretrained(source, **options)

    with suppress(OSError, ValueError, TypeError):
        return load(local=True)
    return load(local=False)


def _one_tile(processor: Any) -> dict[str, Any]:
    """Left alone, SmolVLM enlarges a picture and reads it as up to 17 tiles."""
    if not (tile := getattr(processor.image_processor, "max_image_size", None)):
        return {}
    own = tile["longest_edge"]
    side = min(_SIDE, own)
    processor.image_seq_len = processor.image_seq_len * side**2 // own**2
    size = {"longest_edge": side}
    return {"do_image_splitting": False, "size": size, "max_image_size": size}
