"""The originals' `.pth` files, good and bad."""

import os
import pickle

import pytest
import torch
from torch import nn

from ganstack import GanstackError
from ganstack.legacy.pth import Original, load_original


def network():
    return nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3))


@pytest.mark.parametrize("prefix", ["", "module.", "_orig_mod.", "module._orig_mod."])
def test_wrappers_do_not_matter(tmp_path, prefix):
    saved, loaded = network(), network()
    torch.save({prefix + key: value for key, value in saved.state_dict().items()}, tmp_path / "g")
    load_original(loaded, tmp_path / "g")
    torch.testing.assert_close(loaded.state_dict(), saved.state_dict())


def test_our_files_load_as_the_original_loads_them(tmp_path):
    saved, wrapped = network(), nn.DataParallel(network())
    Original(saved.state_dict(), {"encoder": "é"}, "module.").write(tmp_path / "g.pth")
    wrapped.load_state_dict(torch.load(tmp_path / "g.pth"), strict=True)
    torch.testing.assert_close(wrapped.module[0].weight.cpu(), saved[0].weight)
    assert Original.read(tmp_path / "g.pth").notes == {"encoder": "é"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda state: state.pop("1.running_var"), "it lacks 1.running_var"),
        (lambda state: state.update(extra=torch.ones(1)), "the network has no extra"),
        (lambda state: state.update({"0.bias": torch.ones(4)}), "4 in the file but 3"),
        (lambda state: state.update(epoch=3), "expected one network's weights"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(tmp_path, change, message):
    state = network().state_dict()
    change(state)
    torch.save(state, tmp_path / "g.pth")
    with pytest.raises(GanstackError, match=message):
        load_original(network(), tmp_path / "g.pth")


@pytest.mark.parametrize("share", [0, 0.1, 0.9])
def test_a_cut_file_is_named(tmp_path, share):
    path = tmp_path / "g.pth"
    Original(network().state_dict()).write(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(GanstackError, match=r"g\.pth: .* cut short"):
        Original.read(path)


def test_loading_runs_no_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "g.pth").write_bytes(pickle.dumps(MakesAFolder(), protocol=2))
    with pytest.raises(GanstackError, match="could run code"):
        Original.read(tmp_path / "g.pth")
    assert not (tmp_path / "ran").exists()
