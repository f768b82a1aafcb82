import pytest

import ganstack
from ganstack.recipes import FILES
from tests.support.runs import ROOT, tiny_run

HOSTILE = "<script>window.ran = true</script>"


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """The first has three snapshots. The second has other settings."""
    folder = tmp_path_factory.mktemp("runs")
    settings = {"TRAIN.MAX_STEPS": 6, "TRAIN.SNAPSHOT_INTERVAL": 2, "TRAIN.LOG_INTERVAL": 1}
    first = tiny_run(folder / "first", overrides=settings | {"CONFIG_NAME": HOSTILE})
    return first, tiny_run(folder / "second", overrides={"TRAIN.GENERATOR_LR": 0.01})


@pytest.fixture(scope="session")
def denoiser(tmp_path_factory):
    """A Translator's run. Its file is forgotten afterwards, as in another process."""
    config = {"RECIPE": ROOT / "docs/examples/denoiser.py", "DATA_DIR": "builtin:birds:40"}
    config |= {"IMSIZE": 16, "SEED": 1, "CUDA": False, "WORKERS": 0}
    config |= {"TRAIN": {"SNAPSHOT_INTERVAL": 5, "MAX_STEPS": 15}}
    run = ganstack.train(config, output_dir=tmp_path_factory.mktemp("runs") / "denoiser")
    FILES.clear()
    return run
