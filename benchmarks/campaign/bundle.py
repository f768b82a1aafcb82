"""Prepare the pictures, weights and packages of the GPU campaign, in small parts.

python -m benchmarks.campaign.bundle flowers
"""

import argparse
import io
import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import safetensors.torch
from huggingface_hub import snapshot_download
from PIL import Image

from benchmarks import gpu
from benchmarks.campaign.parts import Parts, split
from benchmarks.campaign.tasks import BUNDLE, PLAN, Plan
from benchmarks.quality import add_method_flags, method_of, run_command
from benchmarks.side_by_side import read_prompts
from benchmarks.time_to_quality import TIMED_RUN
from ganstack.config import Config, assignments, entries_of, find_config, read_entries
from ganstack.data.images.views import Renderer, View
from ganstack.data.record import Dataset, Record
from ganstack.data.sources import open_dataset
from ganstack.data.tools.pack import pack
from ganstack.errors import GanstackError
from ganstack.files import writing
from ganstack.recipes import configure
from ganstack.storage.model_file import ModelFile
from ganstack.text import DEFAULT_ENCODER
from ganstack.text.pretrained import from_hub

PACKAGES = ("easydict", "greenlet", "platformdirs", "tensorboardX", "torchfile")
"""Those that the campaign imports, and that a usual PyTorch image lacks."""

_PLATFORMS = ("manylinux_2_28_x86_64", "manylinux_2_24_x86_64", "manylinux2014_x86_64")
_MODEL_FILES = ("*.json", "*.txt", "*.model", "*model.safetensors")
_BUILT_IN = ("pixels", "words")
_JPEG_QUALITY = 90
_PROMPTS = Path(__file__).parents[1] / "flower_prompts.txt"


@dataclass(frozen=True)
class _Shrunk:
    """The picture of a record at the size that training stores, as a JPEG."""

    record: Record
    render: Renderer

    @property
    def name(self) -> str:
        return self.record.picture.name

    def stamp(self) -> str:
        return self.record.picture.stamp()

    def read(self) -> bytes:
        picture = Image.fromarray(self.render(self.record)[0].pixels)
        picture.save(buffer := io.BytesIO(), "JPEG", quality=_JPEG_QUALITY, optimize=True)
        return buffer.getvalue()


def write_data(data: Dataset, cfg: Config, folder: Path) -> None:
    render = Renderer((View.zoomed(cfg.IMSIZE, cfg.DATA.ZOOM),), False, "white")
    splits = {
        name: replace(
            own, records=[replace(r, picture=_Shrunk(r, render), box=None) for r in own.records]
        )
        for name, own in data.splits.items()
    }
    pack(replace(data, splits=splits), folder / "data")


def write_network(name: str, folder: Path, *, halve: bool) -> None:
    """As Hugging Face's cache keeps it. So a model that is trained there opens at home."""
    with from_hub(f"the network {name}", "A bundle takes Hugging Face names, as in OWNER/MODEL."):
        snapshot = Path(snapshot_download(name, allow_patterns=list(_MODEL_FILES)))
    if not any(snapshot.rglob("model.safetensors")):
        raise GanstackError(f"{name} has no model.safetensors. Choose another network.")
    repository = folder / "hub" / snapshot.parents[1].name
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text(snapshot.name)
    for file in (file for pattern in _MODEL_FILES for file in snapshot.rglob(pattern)):
        copy = repository / file.relative_to(snapshot.parents[1])
        copy.parent.mkdir(parents=True, exist_ok=True)
        if halve and file.suffix == ".safetensors":
            state = ModelFile({}, {}, safetensors.torch.load_file(file)).in_float16().state
            safetensors.torch.save_file(state, copy, {"format": "pt"})
        else:
            copy.symlink_to(file)


def write_packages(names: Sequence[str], python: str, folder: Path) -> None:
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
    pip += [f"--target={folder / 'packages'}", f"--python-version={python}"]
    pip += [f"--platform={platform}" for platform in _PLATFORMS]
    if subprocess.run([*pip, *names], check=False).returncode:
        raise GanstackError("pip could not get the packages, as it says above. See --packages.")


def _hub_names(*specs: str) -> list[str]:
    names = (spec.partition("@")[0] for spec in specs)
    return list(dict.fromkeys(name for name in names if name.lower() not in _BUILT_IN))


def _archive_of(network: str) -> str:
    return network.replace("/", "--")


def prepare(flags: argparse.Namespace) -> Plan:
    if (flags.out / PLAN).exists():
        raise GanstackError(f"{flags.out} already holds a bundle. Remove it, or choose another.")
    settings = {**TIMED_RUN, **assignments(flags.set)}
    cfg = configure(read_entries(find_config(flags.preset)) | entries_of(settings, "--set"))
    if cfg.RECIPE != "turbo":
        raise GanstackError(f"{flags.preset} is a {cfg.RECIPE} preset. The campaign trains turbo.")
    data, prompts, method = open_dataset(flags.data), read_prompts(flags.prompts), method_of(flags)
    encoder = DEFAULT_ENCODER if cfg.TEXT.ENCODER.lower() == "auto" else cfg.TEXT.ENCODER
    backbones = [name for name in (cfg.BACKBONE.NETWORK, cfg.BACKBONE.SECOND.NETWORK) if name]
    training = _hub_names(encoder, *backbones * cfg.BACKBONE.PRETRAINED)
    scoring = {name: _hub_names(*method.networks_of(name)) for name in flags.only}

    # What may fail for want of a connection comes before the long work.
    writers: dict[str, Callable[[Path], None]] = {}
    if flags.packages:
        writers["packages"] = partial(write_packages, flags.packages, flags.python)
    for name in (*training, *(name for names in scoring.values() for name in names)):
        writers[_archive_of(name)] = partial(write_network, name, halve=name not in training)
    writers["data"] = partial(write_data, data, cfg)
    archives: dict[str, Parts] = {}
    with writing(flags.out):
        flags.out.mkdir(parents=True, exist_ok=True)
        for name, write in writers.items():
            with TemporaryDirectory(dir=flags.out) as folder:
                write(Path(folder))
                archives[name] = split(Path(folder), name, flags.out, int(flags.part_mb * 1e6))
            size = sum((flags.out / part).stat().st_size for part in archives[name])
            print(f"{name}: {size / 1e6:.1f} MB, parts: {len(archives[name])}", flush=True)

        measure = {**asdict(method), "size": flags.size or cfg.IMSIZE}
        plan = Plan(
            archives=archives,
            preset=flags.preset,
            settings=[f"--set={key}={value}" for key, value in settings.items()],
            training=[_archive_of(name) for name in training],
            figures={key: [_archive_of(name) for name in names] for key, names in scoring.items()},
            method=[f"--{key}={value}" for key, value in measure.items()],
            prompts=prompts,
            timed=list(gpu.TABLE),
        )
        (flags.out / PLAN).write_text(json.dumps(asdict(plan), indent=1) + "\n")
    return plan


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    flag = parser.add_argument
    flag("data", help="captioned pictures with a test split")
    flag("--out", type=Path, default=BUNDLE, metavar="FOLDER", help="default: %(default)s")
    flag("--part_mb", type=float, default=30, help="the size of a part (default: 30)")
    flag("--preset", default="turbo_large", help="default: %(default)s")
    flag("--set", action="append", default=[], metavar="KEY=VALUE")
    flag("--prompts", type=Path, default=_PROMPTS, help="those of the sheet, one on each line")
    flag("--packages", nargs="*", default=PACKAGES, help="what the other machine's Python lacks")
    flag("--python", default="3.12", help="its version (default: %(default)s)")
    add_method_flags(parser)
    flags = parser.parse_args(arguments)
    parts = sum(map(len, prepare(flags).archives.values()))
    print(f"{flags.out} holds {PLAN} and {parts} parts.")


if __name__ == "__main__":
    run_command(main)
