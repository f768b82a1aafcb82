"""Loading feature networks. Inception's weights are random here, since its own are a download."""

import hashlib
import shutil
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest
import torch
from PIL import Image

import ganstack
from ganstack.errors import GanstackError
from ganstack.metrics.catalogue import tagged
from ganstack.metrics.networks import inception
from ganstack.metrics.networks.loading import load_network

CPU = torch.device("cpu")


def pictures(count=2, size=40):
    generator = torch.Generator().manual_seed(0)
    return torch.randint(256, (count, 3, size, size), dtype=torch.uint8, generator=generator)


@pytest.fixture(scope="module")
def inception_file(tmp_path_factory):
    from torch_fidelity import feature_extractor_inceptionv3 as module

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, "load_state_dict_from_url", lambda *_, **__: None)
        patch.setattr(module.FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
        model = module.FeatureExtractorInceptionV3("random", ["2048"])
    for weight in model.parameters():
        if weight.dim() == 4:
            weight *= 6**0.5  # He's scale, at which the picture still shows in the last layer.
    path = tmp_path_factory.mktemp("served") / "random.pth"
    torch.save(model.state_dict(), path)
    return path


@pytest.fixture
def mirror(inception_file, tmp_path, monkeypatch):
    """A server on loopback stands in for the weights' host."""
    handler = partial(SimpleHTTPRequestHandler, directory=inception_file.parent)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/random.pth"
        monkeypatch.setenv("GANSTACK_INCEPTION_URL", address)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
        yield tmp_path / "torch" / "hub" / "checkpoints"
        server.shutdown()


def test_scores_with_inception_equal_torch_fidelitys(inception_file, mirror, tmp_path, monkeypatch):
    from torch_fidelity import calculate_metrics
    from torch_fidelity.feature_extractor_inceptionv3 import URL_INCEPTION_V3

    assert inception.URL == URL_INCEPTION_V3
    digest = hashlib.sha256(inception_file.read_bytes()).hexdigest()
    monkeypatch.setattr(inception, "SHA256", digest)
    for side, images in zip("ab", (pictures(), pictures(4)[2:] // 2), strict=True):
        (tmp_path / side).mkdir()
        for number, image in enumerate(images):
            Image.fromarray(image.permute(1, 2, 0).numpy()).save(tmp_path / side / f"{number}.png")

    ours = ganstack.score(tmp_path / "a", tmp_path / "b", metrics="kid,is,nlpp", gpu=-1)
    theirs = calculate_metrics(
        input1=str(tmp_path / "a"),
        input2=str(tmp_path / "b"),
        feature_extractor_weights_path=str(mirror / inception.FILE_NAME),
        kid=True,
        kid_subset_size=2,
        kid_subsets=1,
        isc=True,
        isc_splits=1,
        cuda=False,
        cache=False,
        verbose=False,
        save_cpu_ram=True,
    )
    assert ours["kid"] == pytest.approx(theirs["kernel_inception_distance_mean"], rel=1e-4)
    assert ours["is"] == pytest.approx(theirs["inception_score_mean"], rel=1e-6)
    assert list(tagged(ours)) == ["KID", "Inception_mean", "NLPP_mean"]
    assert ours["protocol"]["features"]["weights_sha256"] == digest


def test_other_inception_weights_are_named(inception_file):
    network = load_network(str(inception_file), CPU)
    assert (network.label, network.classifies) == ("random", True)


def test_a_wrong_download_is_not_kept(mirror):
    with pytest.raises(GanstackError, match="another file"):
        load_network("Inception-v3", CPU)
    assert not list(mirror.iterdir())


def test_a_silent_host_is_given_up_and_the_choices_are_named(monkeypatch):
    monkeypatch.setattr(inception, "_TIMEOUT_SECONDS", 0.05)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("GANSTACK_INCEPTION_URL", f"http://127.0.0.1:{silent.getsockname()[1]}/")
        with pytest.raises(GanstackError, match=r"timed out.*--features.*dinov2-small.*pixels"):
            ganstack.score("builtin:birds:20", "builtin:birds:20", gpu=-1)


def test_a_file_of_weights_runs_no_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save({"fc.bias": Trap()}, tmp_path / "weights.pth")
    with pytest.raises(GanstackError, match="not a whole file of plain weights"):
        load_network(str(tmp_path / "weights.pth"), CPU)
    assert not (tmp_path / "ran").exists()


def test_names_that_are_no_network(classifier, tmp_path):
    misnamed = shutil.copy(classifier.partition("@")[0], tmp_path / "mine.safetensors")
    for name, cause in {
        "inceptoin": "Did you mean inception",
        "models/absent.pth": "no such file",
        "inception@112": "only 299",
        "pixels@0": "1 to 64",
        "facebook/dinov2-small@100000": "14 to 1024",
        str(tmp_path): "config.json",
        str(misnamed): "named after",
    }.items():
        with pytest.raises(GanstackError, match=cause):
            load_network(name, CPU)


@pytest.mark.parametrize("head", ["ViTModel", "ViTForImageClassification"])
def test_a_transformers_folder_gives_its_own_features(head, tmp_path):
    import transformers

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_labels": 5}
    config = transformers.ViTConfig(image_size=40, patch_size=8, num_attention_heads=2, **sizes)
    options = {"add_pooling_layer": False} if head == "ViTModel" else {}
    model = getattr(transformers, head)(config, **options).eval()
    processor = transformers.ViTImageProcessor(size=40, image_mean=[0.1, 0.2, 0.3])
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    inputs = processor(pictures(), return_tensors="pt")
    states = model.base_model(**inputs).last_hidden_state

    network = load_network(str(tmp_path), CPU)
    seen = network.see(pictures())
    if head == "ViTModel":
        torch.testing.assert_close(seen, {"features": states.mean(1)})
    else:
        torch.testing.assert_close(seen, {"features": states[:, 0], "logits": model(**inputs)[0]})
    smaller = load_network(f"{tmp_path / 'model.safetensors'}@16", CPU)
    assert smaller.see(pictures())["features"].shape == (2, 8)
    assert (smaller.weights, smaller.label) == (network.weights, f"{network.label}_16px")


@pytest.mark.hub
@pytest.mark.parametrize(
    ("name", "label", "shapes"),
    [
        ("facebook/dinov2-small@56", "dinov2-small_56px", {"features": 384}),
        ("timm/resnet18.a1_in1k", "resnet18.a1_in1k", {"features": 512, "logits": 1000}),
    ],
)
def test_networks_by_name(name, label, shapes):
    network = load_network(name, CPU)
    assert network.label == label
    assert {part: rows.shape[1] for part, rows in network.see(pictures()).items()} == shapes


@pytest.mark.hub
def test_siglip_matches_colours_with_their_captions(tmp_path):
    for side, colours in (("real", ("red", "blue")), ("swapped", ("blue", "red"))):
        (tmp_path / side).mkdir()
        for colour, said in zip(colours, ("red", "blue"), strict=True):
            Image.new("RGB", (32, 32), colour).save(tmp_path / side / f"{said}.png")
            (tmp_path / side / f"{said}.txt").write_text(f"a plain {said} square")
    name = "google/siglip-base-patch16-224@96"
    result = ganstack.score(tmp_path / "swapped", tmp_path / "real", features=name, gpu=-1)
    assert (result["r_precision"], result["r_precision_real"]) == (0, 1)
    assert result["similarity"] < result["similarity_real"]
