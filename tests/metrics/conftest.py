import pytest
import safetensors.torch
import torch

from tests.support.runs import tiny_run


@pytest.fixture(scope="session")
def classifier(tmp_path_factory):
    """The name of a tiny timm network with random weights and 7 classes, in a local file."""
    import timm

    torch.manual_seed(0)
    path = tmp_path_factory.mktemp("networks") / "test_resnet.safetensors"
    safetensors.torch.save_file(timm.create_model("test_resnet", num_classes=7).state_dict(), path)
    return f"{path}@32"


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """A text model with snapshots at steps 1 and 2."""
    folder = tmp_path_factory.mktemp("scored") / "run"
    return tiny_run(folder, overrides={"TRAIN.SNAPSHOT_INTERVAL": 1})
