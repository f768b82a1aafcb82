"""The cached loader beside the original's per-item pipeline, and its cost on large sets.

    python benchmarks/loader.py [--data_dir data/birds] [--counts 10000 100000]

Both loaders run on one thread and give batches of 24 pictures at 64, 128 and 256 px. They take
turns, and the median turn counts. The original also loads a second, "wrong" picture for each item;
that is left out here. The "host's share" is what stays on the CPU when a GPU does the flip and
the pyramid. Memory is read with `resource`, which Windows lacks.
"""

import argparse
import io
import multiprocessing
import os
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from ganstack.data.images.store import PictureOptions, prepare
from ganstack.data.images.views import View
from ganstack.data.loader import Loader, stream
from ganstack.data.pictures import Pictures
from ganstack.data.record import Record, Split
from ganstack.data.sources import open_dataset
from ganstack.runtime.allocator import keep_large_blocks

BATCH = 24
SCALES = (64, 128, 256)
TURNS = 9
CPU = torch.device("cpu")


def original_batch(records: list[Record]) -> list[torch.Tensor]:
    from torchvision import transforms

    augment = transforms.Compose(
        [transforms.Resize(304), transforms.RandomCrop(256), transforms.RandomHorizontalFlip()]
    )
    normalise = transforms.Compose([transforms.ToTensor(), transforms.Normalize(0.5, 0.5)])
    items = []
    for record in records:
        picture = Image.open(io.BytesIO(record.picture.read())).convert("RGB")
        if record.box:
            x, y, width, height = record.box
            reach, cx, cy = int(0.75 * max(width, height)), x + width // 2, y + height // 2
            right, bottom = min(picture.width, cx + reach), min(picture.height, cy + reach)
            picture = picture.crop((max(0, cx - reach), max(0, cy - reach), right, bottom))
        crop = augment(picture)
        smaller = [transforms.Resize(scale)(crop) for scale in SCALES[:-1]]
        items.append([normalise(picture) for picture in (*smaller, crop)])
    return torch.utils.data.default_collate(items)


def race(title: str, split: Split) -> None:
    split, (store,) = prepare(split, [View(SCALES[-1])], PictureOptions())
    batch = min(BATCH, len(split))
    field = Pictures(store, SCALES)
    loader = Loader({"real": field}, len(split), batch, 0, CPU)
    contenders = {
        "original": (2, lambda at: original_batch([split.records[i] for i in loader.indices(at)])),
        "cached": (20, loader.batch),
        "host": (20, lambda at: field.read(loader.indices(at), stream(0, at))),
    }
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for turn in range(1 + TURNS):
        for name, (batches, load) in contenders.items():
            start = time.perf_counter()
            for position in range(turn * batches, (turn + 1) * batches):
                load(position)
            rates[name].append(batches * batch / (time.perf_counter() - start))
    medians = [statistics.median(rates[name][1:]) for name in contenders]
    cells = " | ".join(f"{rate:,.0f} ({rate / medians[0]:.1f}x)" for rate in medians)
    print(f"| {title} | {cells} |", flush=True)


def write_photos(folder: Path, count: int, size: tuple[int, int]) -> Path:
    """JPEG files of blotches and grain. Past 96 different ones they repeat, which saves time."""
    rng = np.random.default_rng(0)
    photos = []
    for _ in range(96):
        blotches = Image.fromarray(rng.integers(20, 236, (12, 16, 3), np.uint8)).resize(size)
        grainy = np.asarray(blotches) + rng.normal(0, 5, (*size[::-1], 1))
        file = io.BytesIO()
        Image.fromarray(grainy.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=85)
        photos.append(file.getvalue())
    folder.mkdir()
    for number in range(count):
        (folder / f"{number:06d}.jpg").write_bytes(photos[number % len(photos)])
    return folder


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def start_and_read(folder: Path, whole_epoch: bool) -> tuple[float, float, float, float]:
    """Seconds to the first batch; peak memory before, after that batch, and at the end."""
    torch.set_num_threads(1)
    before, start = peak_megabytes(), time.perf_counter()
    split, (store,) = prepare(open_dataset(folder).splits["train"], [View(64)], PictureOptions())
    loader = Loader({"real": Pictures(store)}, len(split), BATCH, 0, CPU)
    loader.batch(0)
    seconds, started = time.perf_counter() - start, peak_megabytes()
    for position in range(loader.steps_per_epoch if whole_epoch else 0):
        loader.batch(position)
    return seconds, before, started, peak_megabytes()


def scale_up(counts: list[int], scratch: Path) -> None:
    print(
        "| Pictures | Cache | First start | Later starts | Peak MB: imports | first start |", end=""
    )
    print(" later start | after an epoch |\n" + "|---" * 8 + "|")
    spawn = multiprocessing.get_context("spawn")
    for count in counts:
        cache = scratch / f"cache{count}"
        os.environ["GANSTACK_CACHE"] = str(cache)
        folder = write_photos(scratch / str(count), count, (100, 76))
        with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as fresh_process:
            cold, imports, _, building = fresh_process.submit(
                start_and_read, folder, False
            ).result()
            warm, _, started, read = fresh_process.submit(start_and_read, folder, True).result()
        size = sum(path.stat().st_size for path in cache.rglob("*.pictures")) / 1e6
        memory = " | ".join(f"{peak:.0f}" for peak in (imports, building, started, read))
        print(
            f"| {count:,} | {size:,.0f} MB | {cold:.1f} s | {warm:.2f} s | {memory} |", flush=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data_dir", help="real pictures to time as well as generated ones")
    parser.add_argument("--counts", type=int, nargs="*", default=[10_000, 100_000])
    args = parser.parse_args()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # First, since a child process starts with the peak memory of its parent.
        if args.counts:
            scale_up(args.counts, scratch)
        os.environ["GANSTACK_CACHE"] = str(scratch / "cache")
        keep_large_blocks()  # As the training command does. Both loaders get it.
        print(
            "\n| Pictures a second | Original | Cached | Cached, host's share |\n"
            + "|---" * 4
            + "|"
        )
        if args.data_dir:
            race(Path(args.data_dir).name, open_dataset(args.data_dir).splits["train"])
        generated = write_photos(scratch / "photos", 480, (500, 375))
        race("Generated, 500 x 375", open_dataset(generated).splits["train"])


if __name__ == "__main__":
    main()
