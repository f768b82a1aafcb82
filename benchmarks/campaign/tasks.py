"""What the campaign does, as commands that run in its working folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.campaign.parts import Parts

ROOT = Path(__file__).resolve().parents[2]
BUNDLE, PLAN = Path("output/bundle"), "plan.json"
MODEL, QUALITY, SHEET, PROMPTS = "model.safetensors", "quality.json", "sheet.jpg", "prompts.txt"
GROUPS = ("tests", "turbo", "steps")

_NAME_THE_GPU = (
    "import torch; print(f'{torch.cuda.get_device_name()}, PyTorch {torch.__version__}')"
)


@dataclass(frozen=True)
class Plan:
    """What a bundle holds, and what it was made for."""

    archives: Mapping[str, Parts]
    preset: str
    settings: Sequence[str]
    """Flags of the training command."""
    training: Sequence[str]
    """The archives of the networks that take part in training."""
    figures: Mapping[str, Sequence[str]]
    """Each figure to measure, with the archives of its networks."""
    method: Sequence[str]
    """Flags of `benchmarks.quality`."""
    prompts: Sequence[str]
    timed: Sequence[str]
    """The presets of `benchmarks.gpu`. The aim for the step is that of the first."""


@dataclass(frozen=True)
class Task:
    name: str
    group: str
    arguments: Sequence[str]
    """Python's."""
    archives: Sequence[str] = ()
    after: str = "device"
    """The task that must have succeeded."""
    resumes: bool = False
    """Whether it keeps its work when it is stopped."""


def tasks_of(plan: Plan, work: Path, minutes: float, *, rehearsal: bool) -> list[Task]:
    """The aims come first, since a machine may be taken away before the end."""
    device = ["-c", "print('A rehearsal on the CPU')" if rehearsal else _NAME_THE_GPU]
    tests = ["-m", "pytest", "-q", *([] if rehearsal else ["-n", "4"]), str(ROOT / "tests/gpu")]
    steps = [
        Task(f"steps of {preset}", "steps", ["-m", "benchmarks.gpu", preset])
        for preset in ([] if rehearsal else plan.timed)
    ]
    return [
        Task("device", "", device, after=""),
        Task("tests", "tests", tests),
        *steps[:1],
        *_turbo(plan, work, minutes),
        *steps[1:],
    ]


def _turbo(plan: Plan, work: Path, minutes: float) -> list[Task]:
    train = ["--cfg", plan.preset, "--data_dir", "data", "--output_dir", "run", *plan.settings]
    train.append(f"--set=TRAIN.MAX_MINUTES={minutes}")
    if (work / "run" / "config.yml").exists():
        train = ["--resume", "run"]
    export = ["-m", "ganstack", "export", "run", "--float16", "--overwrite", "--out", MODEL]
    sheet = ["-m", "benchmarks.side_by_side", "sheet", MODEL, "--prompts", PROMPTS, "--out", SHEET]
    sheet.append(f"--title={Path(plan.preset).stem}: the first samples of each prompt")
    measure = ["-m", "benchmarks.quality", "data", MODEL, "--out", QUALITY, *plan.method, "--only"]
    tasks = [
        Task("train", "turbo", ["-m", "ganstack", *train], ["data", *plan.training], resumes=True),
        Task("export", "turbo", export, after="train"),
        Task("sheet", "turbo", sheet, after="export"),
    ]
    # R-precision's network is half of the bundle, so the other figures do not wait for it.
    for name, matching in (("measure", False), ("match", True)):
        if figures := [figure for figure in plan.figures if (figure == "r_precision") == matching]:
            archives = [archive for figure in figures for archive in plan.figures[figure]]
            tasks.append(Task(name, "turbo", [*measure, *figures], archives, "export", True))
    return tasks
