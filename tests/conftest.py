import os

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

# Tests run side by side, and tiny networks gain nothing from more threads.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the tests out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GANSTACK_CACHE", str(tmp_path_factory.mktemp("cache")))
        # A config that scores with Inception neither finds its weights nor downloads them.
        patch.setenv("TORCH_HOME", str(tmp_path_factory.mktemp("torch")))
        patch.setenv("GANSTACK_INCEPTION_URL", "")
        yield


@pytest.fixture(scope="module", autouse=True)
def small_sheets(request):
    """A full sheet costs more than the steps of a tiny run, and only the monitors look at it."""
    with pytest.MonkeyPatch.context() as patch:
        if request.path.parent.name != "monitor":
            patch.setattr("ganstack.training.scores.scoring._SHEET_SIDE", 2)
        yield


@pytest.fixture(autouse=True)
def no_default_scoring_network(request, monkeypatch):
    """Only a test marked `hub` downloads the network that scores real data by default."""
    if not request.node.get_closest_marker("hub"):
        monkeypatch.setattr("ganstack.training.scores.networks.DINO", "./absent")
