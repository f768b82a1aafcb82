"""Evaluate mode for a recipe that has no original to follow."""

from pathlib import Path

from ganstack.conditioning.sentences import all_prompts
from ganstack.config import Config
from ganstack.data.loader import stream
from ganstack.data.splits import evaluation_split
from ganstack.inference.sampler import Prompt, Sampler
from ganstack.progress import counted
from ganstack.sheets import save_png, to_picture
from ganstack.storage.shipped import is_shipped
from ganstack.training.run import open_data


def numbered_pictures(cfg: Config, sampler: Sampler, weights: Path, out: Path | None) -> Path:
    """TEST.SAMPLE_NUM of them, for the captions of the test split if the model takes any."""
    home = Path("output") if is_shipped(weights) else weights.parent
    folder, prompts = out or home / f"samples_{weights.stem}", [Prompt()]
    if sampler.takes != "nothing":
        prompts = [own[0] for own in all_prompts(sampler, evaluation_split(open_data(cfg)))]
    for index in counted(range(cfg["TEST.SAMPLE_NUM"]), "Drawing"):
        prompt = prompts[index % len(prompts)]
        [image] = sampler.draw([prompt], stream(cfg.SEED, "evaluate", index))
        save_png(to_picture(image), folder / f"{index:06d}.png", prompt=prompt.text)
    return folder
