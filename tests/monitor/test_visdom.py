"""The live windows, on a real visdom server."""

import base64
import http.client
import io
import json
import signal
import socket
import subprocess
import sys
import time

import pytest
from PIL import Image

from ganstack.monitor import visdom
from ganstack.monitor.events import Preview
from ganstack.training import loop
from tests.support.runs import assert_same_state, metrics, tiny_run

pytest.importorskip("tornado", reason="the visdom extra is not installed")


class Server:
    """Started as docs/watching.md says."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self._folder = folder
        self.start()

    def start(self):
        script = "from visdom.server.run_server import main; main()"
        flags = ["-port", str(self.port), "-bind_local", "-env_path", self._folder]
        self.process = subprocess.Popen([sys.executable, "-c", script, *flags])
        self.wait_for("main", set())

    def kill(self):
        self.process.kill()
        self.process.wait()

    def wait_for(self, environment, names):
        for _ in range(1200):
            connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)
            try:
                connection.request(
                    "POST", "/win_data", json.dumps({"eid": environment, "win": None})
                )
                windows = json.load(connection.getresponse())
                if names <= windows.keys():
                    return {name: window["content"] for name, window in windows.items()}
            except (ConnectionError, json.JSONDecodeError):
                pass
            finally:
                connection.close()
            time.sleep(0.1)
        pytest.fail(f"{names} never appeared")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("visdom"))
    yield server
    server.kill()


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    monkeypatch.setattr(visdom, "SECONDS_BETWEEN_SENDS", 0.05)


WINDOWS = {"real_im", "fake_im", "captions", "G_loss", "D_loss", "KL_loss"}


def test_training_outlives_its_server_and_the_windows_come_back(server, tmp_path, monkeypatch):
    take_step, seen = loop.take_step, []

    def with_accidents(ctx, *args):
        if ctx.step in (2, 6):
            seen.append(server.wait_for("watched", WINDOWS))
        if ctx.step == 2:
            server.process.send_signal(signal.SIGSTOP)  # It accepts, and never answers.
        if ctx.step == 4:
            server.kill()
        if ctx.step == 5:
            server.start()
        return take_step(ctx, *args)

    settings = {"TRAIN.MAX_STEPS": 7, "TRAIN.SNAPSHOT_INTERVAL": 2, "TRAIN.LOG_INTERVAL": 1}
    unwatched = tiny_run(tmp_path / "unwatched", overrides=settings)
    monkeypatch.setattr(loop, "take_step", with_accidents)
    monkeypatch.setenv("VISDOM_PORT", str(server.port))
    run = tiny_run(tmp_path / "watched", overrides=settings)

    assert_same_state(run, unwatched)
    [curve] = [trace for trace in seen[1]["G_loss"]["data"] if trace["name"] == "G_loss"]
    logged = [row["G_loss"] for row in metrics(run) if "G_loss" in row]
    assert (curve["x"][:5], curve["y"][:5]) == ([1, 2, 3, 4, 5], logged[:5])
    shown = Image.open(io.BytesIO(base64.b64decode(seen[0]["real_im"]["src"].split(",")[1])))
    assert shown.tobytes() == Image.open(run / "Image" / "real_samples.png").tobytes()


def test_the_cycle_shows_its_series_and_both_kinds_of_caption(server, tmp_path):
    run = tiny_run(tmp_path / "cycle", "cycle", {"VISDOM_PORT": server.port})
    windows = server.wait_for(run.name, WINDOWS | {"real_captions", "genr_captions", "r_precision"})
    series = [trace["name"].removeprefix("KL_loss/") for trace in windows["KL_loss"]["data"]]
    assert series == ["kl", "img", "txt", "fakeimg"]
    given, written = (windows[f"{kind}_captions"].split("<br>") for kind in ("real", "genr"))
    assert len(given) == len(written) == 4
    assert all(written) and given != written
    shown = Image.open(io.BytesIO(base64.b64decode(windows["fake_im"]["src"].split(",")[1])))
    assert shown.tobytes() == Image.open(run / "Image" / "fake_samples_epoch_001.png").tobytes()


def test_scores_have_windows_and_captions_stay_text(server):
    history = {"Inception_mean": [(5, 1.5)]}
    sink = visdom.Visdom(visdom.server_address("127.0.0.1", server.port), "a/b_c", history)
    sink.scalars(10, {"Inception_mean": 2.5, "R_precision/siglip": 0.4, "G_loss": float("nan")})
    sink.previews(10, [Preview("samples", "", Image.new("RGB", (4, 4)), ["<img src=x> & co"])])
    sink.close()
    windows = server.wait_for("a-b-c", {"inception_score", "r_precision", "captions"})
    assert windows["inception_score"]["data"][0]["y"] == [1.5, 2.5]
    assert windows["r_precision"]["data"][0]["name"] == "R_precision/siglip"
    assert windows["captions"] == "&lt;img src=x&gt; &amp; co"
    assert "G_loss" not in windows


@pytest.mark.parametrize(
    ("host", "port", "address"),
    [
        ("", 0, "http://127.0.0.1:8097"),
        ("localhost", 9000, "http://localhost:9000"),
        ("localhost:9000", 0, "http://localhost:9000"),
        ("https://localhost/plots/", 443, "https://localhost:443/plots"),
    ],
)
def test_addresses_as_people_write_them(host, port, address):
    assert visdom.server_address(host, port) == address
