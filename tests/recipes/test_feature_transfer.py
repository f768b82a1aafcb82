"""The feature-transfer WGAN-GP: what it learns, what it writes, and what it refuses."""

import re
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

import ganstack
from ganstack import GanstackError
from ganstack.cli import main
from ganstack.losses.penalties import one_centred
from ganstack.recipes.feature_transfer import relations
from ganstack.recipes.feature_transfer.made_up import made_up
from ganstack.recipes.loading import load_trained
from tests.support.relations import rivals, vectors, write_arrays
from tests.support.runs import ROOT, dry_run, last_checkpoint, metrics, take_steps, tiny_run

NAME = "feature_transfer"
ITEMS = 200


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """Rare and common predicates in no order. The first ten items are skipped."""
    arrays = made_up(ITEMS)
    arrays["pre_label"] = np.random.default_rng(0).permutation(np.repeat([0, 2, 5], [190, 7, 3]))
    arrays["ref_ind"][:10] = -1
    return write_arrays(tmp_path_factory.mktemp("data") / "relations.h5", arrays)


@pytest.fixture(scope="module")
def run(file, tmp_path_factory):
    return tiny_run(tmp_path_factory.mktemp("run"), NAME, {"DATA_DIR": file})


def evaluate(run, out, **settings):
    overrides = {"TRAIN.FLAG": False, "TRAIN.NET_G": run, "TEST": settings}
    return ganstack.train(run / "config.yml", overrides=overrides, output_dir=out)


def arrays_in(path):
    with h5py.File(path) as file:
        return {name: array[()] for name, array in file.items()}


def transferred(run, a, b):
    return load_trained(run)(torch.from_numpy(a), torch.from_numpy(b)).numpy()


QUICK = {"TRAIN.CRITIC_STEPS": 1, "TRAIN.MAX_EPOCH": 16, "TRAIN.LR_DECAY_EPOCH": 4}


@pytest.mark.parametrize("settings", [QUICK, pytest.param({}, marks=pytest.mark.slow)])
def test_on_new_items_its_error_is_under_half_that_of_simpler_guesses(settings, tmp_path):
    run = ganstack.train(f"demo_{NAME}", output_dir=tmp_path / "run", seed=1, overrides=settings)
    a, b, c = vectors(test := made_up(400, seed=1))
    error, others = np.abs(transferred(run, a, b) - c).mean(), rivals(made_up(4000), test)
    assert error < min(others[name] for name in ("a", "b", "linear", "nearest")) / 2
    scored = ganstack.score(run, write_arrays(tmp_path / "test.h5", test), gpu=-1)
    assert (scored["L1"], scored["L1_of_b"]) == pytest.approx((error, others["b"]), rel=1e-4)


def test_held_out_items_pick_the_best_snapshot_and_are_no_targets(run, file, capsys):
    scored = ganstack.score(run, file, gpu=-1)
    assert scored["L1"] == metrics(run)[-1]["L1"]
    assert (run / "Model" / "best.safetensors").exists()
    held = scored["protocol"]["real"]["count"]
    assert held == len(last_checkpoint(run)["memory"]["held_out"]) == (ITEMS - 10) // 8
    assert main(["score", str(run), "--real", str(file)]) == 0
    assert f"{held} from relations.h5 (held-out)" in capsys.readouterr().out

    targets, arrays = set(), arrays_in(file)
    whole = {"DATA_DIR": file, "TRAIN.BATCH_SIZE": ITEMS, "TRAIN.MAX_STEPS": 1}
    a, b, c = vectors(arrays)
    known = {(*map(np.ndarray.tobytes, each),) for each in zip(a[50:], b[50:], c[50:], strict=True)}

    def step(trainer, batch):
        rows = zip(*(batch[name].numpy() for name in "abc"), strict=True)
        targets.update((*map(np.ndarray.tobytes, each),) for each in rows)
        return {}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(f"ganstack.recipes.{NAME}.recipe.TransferTrainer.step", step)
        tiny_run(file.with_name("whole"), NAME, whole)
    assert targets < known and len(targets) == ITEMS - 10 - held


def test_only_epochs_move_the_rate_and_the_classifier_learns():
    settings = {"TRAIN.LR": 3e-6, "TRAIN.LR_DECAY_EPOCH": 1, "TRAIN.CRITIC_STEPS": 5}
    dry, rates = dry_run(NAME, settings), []
    for _ in range(7):
        take_steps(dry, 1)
        rates.append({each.optimiser.param_groups[0]["lr"] for each in dry.ctx.updates.values()})
    assert rates == [{3e-6}] * 3 + [{1.5e-6}] * 3 + [{1e-6}]
    counts = {
        name: int(update.optimiser.state[update.parameters[0]]["step"])
        for name, update in dry.ctx.updates.items()
    }
    assert counts == {"D": 35, "G": 7, "C": 7}


def test_each_row_has_its_own_mix_and_dropout_spares_the_output():
    seen = []
    one_centred(lambda x: seen.append(x) or x.sum(1), torch.zeros(9, 4), torch.ones(9, 4))
    assert len(seen[0][:, 0].unique()) == 9 and (seen[0] == seen[0][:, :1]).all()
    generator, x = dry_run(NAME).trainer.G, torch.randn(9, 32)
    assert (y := generator(x, x)).all() and not torch.equal(y, generator(x, x))


def test_wholedata_has_a_new_row_for_each_item_and_then_the_items(run, file, tmp_path, monkeypatch):
    monkeypatch.setattr(f"ganstack.recipes.{NAME}.evaluate.ROWS_AT_ONCE", 64)
    (mine := tmp_path / "wholedata.h5").write_text("mine")
    written, given = arrays_in(evaluate(run, tmp_path) / "wholedata~2.h5"), arrays_in(file)
    a, _, c = vectors(given)
    assert mine.read_text() == "mine"
    assert written["pre_label"].tolist() == given["pre_label"].tolist() * 2
    assert np.array_equal(written["feature"][ITEMS:], c[::5])
    options = transferred(run, a, c).reshape(ITEMS, 5, -1)
    gaps = np.abs(options - written["feature"][:ITEMS, None]).max(2)
    assert gaps.min(1).max() < 1e-6 < gaps.max(1).min()


@pytest.mark.parametrize("pairs", ["own", "any"])
def test_lowshot_has_15_rows_for_each_of_a_predicates_first_items(run, file, tmp_path, pairs):
    folder, given = evaluate(run, tmp_path, SETTING="lowshot", PAIRS=pairs), arrays_in(file)
    labels, c = given["pre_label"].tolist(), vectors(given)[2][::5]
    for shots, count in {20: 30, 10: 20, 5: 13, 1: 3}.items():
        written = arrays_in(folder / f"lowshot_{shots}.h5")
        items = [n for n, label in enumerate(labels) if labels[:n].count(label) < shots]
        assert written["pre_label"].tolist() == [labels[n] for n in items] * 16
        assert np.array_equal(written["feature"][15 * count :], c[items])

    item, made = items[-1], written["feature"][count - 1 : 15 * count : count]
    subjects, objects = given["ran_sub_fea"], given["ran_obj_fea"]
    own = range(5 * item, 5 * item + 5)
    a = np.array([[*subjects[i], *objects[j]] for i in own for j in own])
    a = a if pairs == "own" else np.hstack([subjects, objects])
    gaps = np.abs(transferred(run, a, c[[item] * len(a)]) - made[:, None]).max(2)
    assert gaps.min(1).max() < 1e-6
    assert len({*gaps.argmin(1)}) == 15


def test_other_types_shapes_and_chunks_give_the_same_items(tmp_path, monkeypatch):
    monkeypatch.setattr("ganstack.data.sources.layouts.hdf5_rows._BLOCK_BYTES", 1000)
    arrays = made_up(40)
    a, _, c = vectors(arrays)
    with h5py.File(path := tmp_path / "other.h5", "w") as file:
        file["pre_label"], file["ref_ind"] = arrays["pre_label"][:, None] * 1.0, arrays["ref_ind"]
        file.create_dataset("sub_fea", data=c[::5, :20], dtype=">f8", chunks=(40, 3))
        file.create_dataset("obj_fea", data=c[::5, 20:], compression="gzip", chunks=(1, 12))
        file["ran_sub_fea"], file["ran_obj_fea"] = a[:, :20].reshape(40, 5, 20), a[:, 20:]
    read = relations.read_relations(str(path))
    assert np.array_equal(read.real(np.arange(40)), c[::5])
    assert np.array_equal(read.random(np.arange(200)), a)
    assert read.labels.tolist() == arrays["pre_label"].tolist()


def test_the_features_are_never_all_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr("ganstack.data.sources.layouts.hdf5_rows._BLOCK_BYTES", 2**16)
    monkeypatch.setattr(relations, "_BLOCK_VALUES", 2**14)
    wide = {n: np.tile(x, 60) if x.ndim == 2 else x for n, x in made_up(100).items()}
    path = write_arrays(tmp_path / "wide.h5", wide)
    tracemalloc.start()
    try:
        relations.read_items(str(path))
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 5
    finally:
        tracemalloc.stop()


def changed(name, row, value):
    array = made_up(12)[name].astype(float)
    array[row] = value
    return name, array


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("ref_ind", None, "has no array ref_ind"),
        ("sub_fea", np.zeros(12), r"sub_fea has the shape \(12,\)"),
        ("sub_fea", np.zeros((0, 16)), "1 to 5,000,000 items"),
        ("obj_fea", np.zeros((11, 16)), "obj_fea .* each of the 12 items"),
        ("pre_label", np.eye(12), "pre_label has the shape"),
        ("pre_label", np.array([b"on"] * 12), "pre_label does not hold plain numbers"),
        ("ran_sub_fea", h5py.Empty("f"), "ran_sub_fea has the shape"),
        ("ran_obj_fea", np.zeros((48, 16)), "ran_obj_fea .* the same k"),
        (*changed("ref_ind", 3, 12), r"ref_ind\[3\] is 12.0, .* from -1 to 11"),
        (*changed("ref_ind", 3, -2), r"ref_ind\[3\] is -2"),
        (*changed("ref_ind", slice(None), -1), "2 or more items whose ref_ind"),
        (*changed("pre_label", 4, 0.5), r"pre_label\[4\] is 0.5"),
        (*changed("pre_label", 4, -1), r"pre_label\[4\] is -1"),
        (*changed("obj_fea", (5, 2), np.nan), r"obj_fea\[5\] has a value that is not finite"),
        (*changed("ran_obj_fea", (59, 0), 1e300), r"ran_obj_fea\[59\] .* too large"),
        ("obj_fea", h5py.ExternalLink("other.h5", "obj_fea"), "obj_fea is a link"),
        ("obj_fea", h5py.SoftLink("/sub_fea"), "obj_fea is a link"),
        ("obj_fea", "virtual", "obj_fea lies in other files"),
        ("obj_fea", "external", "obj_fea lies in other files"),
        ("obj_fea", "unfilled", "obj_fea was never filled"),
    ],
)
def test_a_bad_file_is_refused_before_a_folder_is_made(name, value, cause, tmp_path):
    other = write_arrays(tmp_path / "other.h5", arrays := made_up(12))
    with h5py.File(path := write_arrays(tmp_path / "bad.h5", arrays), "a") as file:
        del file[name]
        if not isinstance(value, str):
            file.update({} if value is None else {name: value})
        elif value == "virtual":
            layout = h5py.VirtualLayout((12, 16), "f4")
            layout[:] = h5py.VirtualSource(other, name, (12, 16))
            file.create_virtual_dataset(name, layout)
        else:
            external = [(other, 0, 12 * 16 * 4)] if value == "external" else None
            file.create_dataset(name, (12, 16), "f4", external=external)
    with pytest.raises(GanstackError, match=f"bad.h5: .*{cause}"):
        tiny_run(tmp_path / "run", NAME, {"DATA_DIR": path})
    assert not (tmp_path / "run").exists()


def test_other_data_is_refused(run, file, tmp_path):
    (cut := tmp_path / "cut.h5").write_bytes(file.read_bytes()[:5000])
    for data, cause in {cut: "damaged", tmp_path: "takes no pictures", "": "No features"}.items():
        with pytest.raises(GanstackError, match=cause):
            tiny_run(tmp_path / "run", NAME, {"DATA_DIR": data})
    narrow = {n: x[:, :4] if x.ndim == 2 else x for n, x in made_up(12).items()}
    with pytest.raises(GanstackError, match="has 8 values, but the model takes 32"):
        ganstack.score(run, write_arrays(tmp_path / "narrow.h5", narrow))


@pytest.mark.parametrize(
    "command",
    [
        "generate RUN",
        "traverse RUN",
        "serve RUN",
        "export RUN --out model.onnx",
        "score RUN --real builtin:birds:8 --metrics fid",
        "cluster RUN builtin:birds:8",
        "caption RUN PICTURE",
        "label RUN PICTURE --out labels.csv",
        *(f"{name} RUN PICTURE --out out" for name in ("project", "encode", "colourise")),
        f"data show builtin:birds:8 --cfg {NAME}",
    ],
)
def test_a_command_that_wants_pictures_refuses_it(command, run, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    words = {"RUN": run, "PICTURE": ROOT / "tests" / "formats" / "latent_v1.png"}
    assert main([str(words.get(word, word)) for word in command.split()]) == 1
    last = capsys.readouterr().err.splitlines()[-1]
    assert re.search(f"{NAME} (model (has no|draws no|cannot)|trains on no pictures)", last)
    assert not any(tmp_path.iterdir())


def test_the_manual_makes_a_file_that_trains(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "recipes" / f"{NAME}.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    run = tiny_run("run", NAME, {"DATA_DIR": "relations.h5"})
    assert "another predicate" not in caplog.text

    with h5py.File("relations.h5", "a") as file:
        file["pre_label"][...] = file["pre_label"][()][::-1]
    ganstack.train(resume=Path(run), overrides={"TRAIN.MAX_STEPS": 3})
    assert "another predicate" in caplog.text and "have changed" in caplog.text
