"""`ganstack score` and `ganstack.score`."""

import json
import math
import shutil
import tarfile
import weakref

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

import ganstack
from ganstack.cli import main
from ganstack.errors import GanstackError
from ganstack.metrics.features import look
from ganstack.metrics.networks.network import from_matcher, pixels
from ganstack.metrics.pictures import PictureSet
from ganstack.metrics.scorer import Scorer
from ganstack.metrics.text_match import Caption
from tests.support.runs import tiny_run, write_stackgan_layout

BIRDS = "builtin:birds:120"  # Twelve of them are for testing.
CPU = torch.device("cpu")


def folder_of(path, count, seed=0, size=(24, 24)):
    path.mkdir()
    for number, colour in enumerate(np.random.default_rng(seed).integers(256, size=(count, 3))):
        Image.new("RGB", size, tuple(colour.tolist())).save(path / f"{number}.png")
    return path


def score(*args, **options):
    return ganstack.score(*args, **{"features": "pixels", "gpu": -1, **options})


def command(capsys, *args):
    status = main(["score", *map(str, args), "--gpu", "-1"])
    return status, *capsys.readouterr()


def test_fid_on_50_pictures_is_finite_and_comes_with_a_warning(tmp_path, capsys):
    a, b = folder_of(tmp_path / "a", 50), folder_of(tmp_path / "b", 50, seed=1)
    flags = ("--metrics", "FID, kid", "--features", "pixels", "--json")  # 768 dimensions.
    status, out, err = command(capsys, a, "--real", b, *flags)
    result = json.loads(out)
    assert (status, list(result)) == (0, ["fid", "kid", "kid_std", "protocol"])
    assert 0 < result["fid"] < math.inf
    assert "cannot be compared with published figures" in err


def test_both_sides_get_the_same_resizing(tmp_path):
    small, large = folder_of(tmp_path / "a", 9), folder_of(tmp_path / "b", 9, size=(90, 60))
    result = score(small, large)
    assert result["fid"] == pytest.approx(0, abs=1e-6)
    assert (result["precision"], result["recall"], result["diversity"]) == (1, 1, 1)
    sides = [result["protocol"][side]["resizing"] for side in ("samples", "real")]
    assert sides == ["bilinear to 24 px, centre crop"] * 2


def test_each_result_records_how_it_was_taken(run, classifier, tmp_path):
    first = score(run, BIRDS, features=classifier)
    assert score(run, BIRDS, features=classifier) == first
    assert score(run, BIRDS, features=classifier, seed=1)["fid"] != first["fid"]
    protocol = first["protocol"]
    assert (protocol["samples"]["count"], protocol["real"]["count"], protocol["seed"]) == (
        12,
        12,
        0,
    )
    assert protocol["real"]["split"] == "test"
    assert protocol["features"]["resizing"] == "antialiased bicubic to 32 px"
    assert {"is", "nlpp", "caption_diversity"} < first.keys()

    retrained = shutil.copy(classifier.partition("@")[0], tmp_path)
    with open(retrained, "rb+") as file:  # noqa: PTH123
        file.seek(-4, 2)
        file.write(np.float32(0.5).tobytes())
    other = score(run, BIRDS, features=f"{retrained}@32", samples=5, seed=3)["protocol"]
    assert other["features"]["weights_sha256"] != protocol["features"]["weights_sha256"]
    assert (other["samples"]["count"], other["real"]["count"], other["seed"]) == (5, 5, 3)
    more = score(run, BIRDS, samples=40)["protocol"]
    assert (more["samples"]["count"], more["real"]["count"]) == (40, 12)


def test_one_shard_is_all_reference(tmp_path):
    folder = folder_of(tmp_path / "a", 6)
    with tarfile.open(tmp_path / "train.tar.gz", "w:gz") as shard:
        for path in folder.iterdir():
            shard.add(path, path.name)
    result = score(folder, tmp_path / "train.tar.gz")
    assert result["fid"] == pytest.approx(0, abs=1e-6)
    assert (result["protocol"]["real"]["split"], result["protocol"]["real"]["count"]) == ("all", 6)


def test_real_features_are_cached_and_never_stale(classifier, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("GANSTACK_CACHE", str(tmp_path / "cache"))
    a, b = folder_of(tmp_path / "a", 6), folder_of(tmp_path / "b", 6, seed=1)
    caplog.set_level("INFO", "ganstack")

    def fid(features=classifier):
        caplog.clear()
        return score(a, b, features=features, metrics="fid")["fid"], "the cache" in caplog.text

    first, _ = fid()
    assert fid() == (first, True)
    [ours] = (tmp_path / "cache" / "features").iterdir()
    assert not fid(classifier.replace("@32", "@48"))[1]
    [theirs] = set(ours.parent.iterdir()) - {ours}
    shutil.copy(theirs, ours)
    assert fid() == (first, False)
    assert "from another network" in caplog.text
    ours.write_bytes(ours.read_bytes()[:100])
    assert fid() == (first, False)
    Image.new("RGB", (30, 30), "white").save(b / "0.png")
    assert fid()[0] != first


def test_all_prints_a_row_for_each_snapshot_and_names_the_network(run, capsys):
    flags = (run, "--real", BIRDS, "--features", "pixels", "--metrics", "fid", "--all")
    lines = [line.split() for line in command(capsys, *flags)[1].splitlines()]
    snapshots = json.loads(command(capsys, *flags, "--json")[1])["snapshots"]
    assert lines[:4] == [
        ["pixels"],
        ["step", "FID"],
        *([str(step), f"{snapshots[step - 1]['fid']:.4g}"] for step in (1, 2)),
    ]
    assert snapshots[0]["fid"] == score(run / "Model" / "model_1.safetensors", BIRDS)["fid"]
    assert command(capsys, *flags[:-1])[1].startswith("FID/pixels ")


def test_a_pth_generator_scores_as_its_model_file(run):
    original = score(run / "Model" / "netG_2.pth", BIRDS, cfg=run / "config.yml")
    assert original["fid"] == score(run, BIRDS)["fid"]


def test_a_model_of_precomputed_embeddings(tmp_path):
    data = write_stackgan_layout(tmp_path / "data", dimension=5)
    run = tiny_run(tmp_path / "run", overrides={"DATA_DIR": data, "TEXT.ENCODER": "auto"})
    assert score(run, data)["protocol"]["real"]["resizing"].startswith("crop around the box")
    with pytest.raises(GanstackError, match="precomputed embeddings"):
        score(run, BIRDS)


def test_a_broken_picture_is_named_and_skipped_only_on_request(tmp_path, caplog):
    a, b = folder_of(tmp_path / "a", 4), folder_of(tmp_path / "b", 4)
    (b / "2.png").write_bytes((b / "2.png").read_bytes()[:50])
    with pytest.raises(GanstackError, match=r"2\.png[\s\S]*--skip_bad"):
        score(a, b)
    assert score(a, b, skip_bad=True, samples=3)["protocol"]["real"]["count"] == 3
    assert score(a, b, skip_bad=True)["protocol"]["real"]["count"] == 3
    assert "leave out 1 unusable" in caplog.text


def test_bad_requests_get_one_line(run, tmp_path, capsys):
    plain, lone = folder_of(tmp_path / "plain", 3), folder_of(tmp_path / "lone", 1)
    np.savez(tmp_path / "val.npz", mu=np.zeros(3), sigma=np.eye(3))
    for flags, cause in [
        ((run, "--real", tmp_path / "val.npz"), "another network"),
        ((run, "--real", plain), "no captions"),
        ((run, "--real", tmp_path / "absent"), "no such folder"),
        ((tmp_path / "absent", "--real", plain), "no such model"),
        ((lone, "--real", plain), "at least 2 pictures"),
        ((plain, "--real", plain, "--all"), "not a run folder"),
        ((plain, "--real", plain, "--metrics", "is"), "no classifier"),
        ((plain, "--real", plain, "--metrics", "caption_diversity"), "draws from text"),
        ((run, "--real", BIRDS, "--matcher", "pixels"), "cannot read text"),
        ((run, "--real", BIRDS, "--matcher", run), "cannot judge"),
        ((run, "--real", BIRDS, "--samples", 10**9), "2 to 200,000"),
        ((run, "--real", BIRDS, "--seed", -1), "0 or more"),
    ]:
        status, out, err = command(capsys, *flags, "--features", "pixels")
        assert (status, out) == (1, "")
        assert cause in err.splitlines()[-1]


def test_a_damsm_run_is_a_matcher(run, tmp_path, capsys):
    damsm = tiny_run(tmp_path / "damsm", "damsm")
    capsys.readouterr()
    flags = (run, "--real", "builtin:birds:900", "--metrics", "r-precision", "--matcher", damsm)
    status, out, _ = command(capsys, *flags)  # Inception, which is not to be had, is not needed.
    assert status == 0
    assert [line.split()[0] for line in out.splitlines()[:2]] == [
        "R_precision/damsm",
        "R_precision_real/damsm",
    ]
    assert "matcher  damsm;" in out
    assert "99 distractors" in out
    assert command(capsys, *flags)[1] == out
    with pytest.raises(GanstackError, match="draws no pictures"):
        score(damsm, BIRDS)


class ColourReader(nn.Module):
    """A perfect matcher of plain pictures with captions such as "255 0 17"."""

    def embed_pictures(self, images):
        return images.double().mean((2, 3)).float()

    def embed_texts(self, texts):
        return torch.tensor([list(map(int, text.split())) for text in texts]) / 127.5 - 1


def test_shuffled_captions_score_chance_beside_the_real_pictures():
    rng = np.random.default_rng(0)
    colours = torch.from_numpy(rng.integers(256, size=(1500, 3), dtype=np.uint8))
    texts = [" ".join(map(str, colour)) for colour in colours.tolist()]

    def side(order):
        captions = [Caption(texts[number], [texts[number]]) for number in order]
        return PictureSet(1500, 1, lambda: iter(colours[..., None, None].split(500)), {}, captions)

    scorer = Scorer(side(range(1500)), None, from_matcher("ours", "ours", ColourReader(), CPU), 0)
    result = scorer.score(["r_precision", "similarity"], side(rng.permutation(1500)))
    assert result["r_precision"] == pytest.approx(0.01, abs=0.008)  # Three deviations.
    assert result["r_precision_real"] > 0.99
    assert (result["similarity"], result["similarity_real"]) == pytest.approx((0, 1), abs=0.05)


def test_pictures_are_held_a_chunk_at_a_time():
    alive, most = weakref.WeakSet(), []

    def chunks():
        for _ in range(500):
            alive.add(chunk := torch.zeros(100, 3, 2, 2, dtype=torch.uint8))
            most.append(len(alive))
            yield chunk

    network = pixels(CPU, 1)
    seen = look(PictureSet(50_000, 2, chunks, {}), [network])[network]
    assert torch.equal(seen["features"], torch.full((50_000, 3), -1.0))
    assert max(most) <= 2
