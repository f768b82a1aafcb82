"""`ganstack.load` and `Model`."""

import re
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import ganstack
from ganstack import GanstackError
from ganstack.api.model import ModelSource
from ganstack.inference.sampler import Prompt
from ganstack.inference.shots import Shot
from ganstack.recipes.loading import load_trained
from ganstack.recipes.stackgan2.sampler import StackGAN2Sampler
from tests.support.models import EMBEDDING_SIZE, alike, pixels, with_weights
from tests.support.runs import ROOT

RED, BLUE = "a red bird with black wings", "a blue bird"


def levels(pictures):
    return np.stack([np.asarray(picture) for picture in pictures]).astype(int)


def test_pictures_come_flat_in_the_order_of_their_prompts(model):
    pictures = model.generate([RED, BLUE], n=2, seed=5)
    labels = [(p.info["prompt"], p.info["seed"], p.info["index"]) for p in pictures]
    assert labels == [(RED, "5", "0"), (RED, "5", "1"), (BLUE, "5", "0"), (BLUE, "5", "1")]
    assert {(p.mode, p.size) for p in pictures} == {("RGB", (32, 32))}
    assert len(set(pixels(pictures))) == 4


@settings(max_examples=8)
@given(st.lists(st.sampled_from([RED, BLUE]), max_size=2), st.integers(0, 2**63 - 1), st.data())
def test_a_picture_depends_only_on_prompt_seed_and_index(model, others, seed, data):
    n, place = data.draw(st.integers(2, 3)), data.draw(st.integers(0, len(others)))
    alone = model.generate(RED, n=2, seed=seed)
    torch.manual_seed(n)
    crowd = model.generate([*others[:place], RED, *others[place:]], n=n, seed=seed)
    assert alike(crowd[place * n : place * n + 2], alone)


def test_the_seed_covers_the_conditioning_noise_too(model):
    first, again, other = (model.inputs(RED, seed=seed) for seed in (1, 1, 2))
    for name in ("z", "eps"):
        assert np.array_equal(first[name], again[name])
        assert not np.array_equal(first[name], other[name])
    assert pixels(model.generate(RED, seed=1)) != pixels(model.generate(RED, seed=2))


def test_folded_norms_draw_what_the_plain_network_draws(run, model):
    inputs = {name: torch.from_numpy(array) for name, array in model.inputs(RED, n=4).items()}
    plain = (load_trained(run)(inputs).permute(0, 2, 3, 1).numpy() + 1) * 127.5
    assert np.abs(levels(model.generate(RED, n=4)) - np.floor(plain)).max() <= 1
    parts = ModelSource(run, gpu=-1).pipeline().sampler.modules()
    assert not any(isinstance(part, torch.nn.BatchNorm2d) for part in parts)


def test_truncation_scales_the_noise_and_nothing_else(model):
    full, half = (model.inputs(RED, truncation=amount) for amount in (1, 0.5))
    assert np.array_equal(half["z"], full["z"] / 2) and np.array_equal(half["eps"], full["eps"] / 2)
    assert np.array_equal(half["embedding"], full["embedding"])
    assert alike(model.generate(RED, n=3, truncation=0), model.generate(RED, truncation=0) * 3)


def test_noise_between_two_seeds_keeps_its_spread(run):
    pipeline = ModelSource(run, gpu=-1).pipeline()
    start, end = (
        {"z": torch.randn(1, 20_000, generator=torch.Generator().manual_seed(seed))}
        | {"eps": torch.ones(1, 3)}
        for seed in (1, 2)
    )
    middle = pipeline.between(start, end, 0.5)
    assert middle["z"].std() == pytest.approx(1, abs=0.03)
    assert torch.equal(middle["eps"], start["eps"])
    start, end = (pipeline.inputs(Shot(Prompt(t), s, 0, 1)) for t, s in ((RED, 1), (BLUE, 2)))
    for share, expected in ((0, start), (1, end)):
        torch.testing.assert_close(pipeline.between(start, end, share), expected, rtol=0, atol=0)


def test_two_models_in_one_process_leave_each_other_and_the_globals_alone(run_of, model):
    before = pixels(model.generate(RED))
    config, state = dict(ganstack.cfg), torch.get_rng_state()
    assert pixels(model.generate(RED)) == before and torch.equal(torch.get_rng_state(), state)
    other = ganstack.load(run_of("unconditional"), gpu=-1)
    theirs = pixels(other.generate())
    assert pixels(model.generate(RED)) == before != theirs == pixels(other.generate())
    assert (model.takes, other.takes, dict(ganstack.cfg)) == ("text", "nothing", config)


def test_unknown_words_and_long_prompts_share_one_warning(model, caplog):
    numbers = ".".join(map(str, range(300)))
    assert len(model.generate(["a zebra", "a red okapi", numbers], n=2)) == 6
    (warning,) = caplog.records
    assert re.search("zebra, okapi.* over the limit", warning.getMessage())


@pytest.mark.parametrize(
    ("prompt", "is_lost"), [("zebra okapi", True), ("???", True), ("a red okapi", False)]
)
def test_a_prompt_without_a_known_word_is_called_out(model, caplog, prompt, is_lost):
    model.generate([RED, prompt])
    assert (f"No word of {prompt!r} is known" in caplog.text) == is_lost


def test_an_unconditional_model_says_that_it_ignores_text(run_of, caplog):
    model = ganstack.load(run_of("unconditional"), gpu=-1)
    assert pixels(model.generate(RED, n=2)) == pixels(model.generate(n=2))
    assert caplog.text.count("ignores the prompt") == 1


def test_a_model_of_precomputed_embeddings_takes_them_and_no_text(run_of):
    model = ganstack.load(run_of("precomputed"), gpu=-1)
    rows = np.random.default_rng(0).standard_normal((2, EMBEDDING_SIZE))
    both = model.generate(rows)
    assert both[0] != both[1] and alike(model.generate(torch.tensor(rows[1])), both[1:])
    for wrong, cause in (
        (RED, "trained on precomputed embeddings"),
        (None, "--embeddings"),
        (rows[:, :5], "5 values each, but the model takes 12"),
        (rows * [[1], [np.nan]], "Embedding 2 holds values that are not finite"),
    ):
        with pytest.raises(GanstackError, match=cause):
            model.generate(wrong)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"prompts": None}, "Give it a prompt"),
        ({"prompts": [RED, " "]}, "Prompt 2 is empty"),
        ({"prompts": [RED, 3]}, "Prompt 2 is of type int"),
        ({"prompts": "a " * 20_000}, "over the limit of 20,000"),
        ({"prompts": np.ones(4)}, "does not take embeddings"),
        ({"strength": 0.5}, "with --like"),
        ({"like": "absent.png"}, "no PNG picture"),
        ({"like": Image.new("RGB", (8, 8))}, "does not say how it was drawn"),
        ({"n": 0}, "n is 0"),
        ({"n": 2.5}, "whole number"),
        ({"seed": -1}, "seed is -1"),
        ({"truncation": float("nan")}, "from 0 to 2"),
        ({"codes": {"parent": 1}}, "no parent code"),
    ],
)
def test_bad_arguments_are_named(model, arguments, cause):
    with pytest.raises(GanstackError, match=cause):
        model.generate(**{"prompts": RED, **arguments})


def test_an_array_of_strings_is_a_list_of_prompts(model):
    assert pixels(model.generate(np.array([RED, BLUE]))) == pixels(model.generate([RED, BLUE]))


def test_an_absent_gpu_is_refused_and_none_is_needed(run, model, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert pixels(ganstack.load(run).generate(RED)) == pixels(model.generate(RED))
    with pytest.raises(GanstackError, match=r"\A[^\n]*GPU 0 is absent[^\n]*\Z"):
        ganstack.load(run, gpu=0)


def test_weights_kept_in_half_precision_draw_the_same_within_tolerance(run, model, tmp_path):
    half = ganstack.load(with_weights(run, tmp_path / "half.safetensors", torch.Tensor.half))
    assert np.abs(levels(half.generate(RED, n=4)) - levels(model.generate(RED, n=4))).max() <= 3


def test_a_callers_autocast_changes_nothing(model):
    with torch.autocast("cpu", torch.bfloat16):
        inside = model.generate(RED)
    assert pixels(inside) == pixels(model.generate(RED))


def test_output_that_is_not_finite_is_an_error(run, tmp_path):
    broken = with_weights(run, tmp_path / "nan.safetensors", lambda tensor: tensor * torch.nan)
    with pytest.raises(GanstackError, match="not finite"):
        ganstack.load(broken).generate(RED)


def test_many_pictures_need_the_tensors_of_one_batch(model, monkeypatch):
    forward, outputs = StackGAN2Sampler.forward, []

    def watched(self, inputs):
        assert len(inputs["z"]) <= 8 and not torch.is_grad_enabled()
        assert all(earlier() is None for earlier in outputs[:-1])
        images = forward(self, inputs)
        outputs.append(weakref.ref(images))
        return images

    monkeypatch.setattr(StackGAN2Sampler, "forward", watched)
    assert [len(batch) for batch in model.stream(RED, n=50, batch_size=8)] == [8] * 6 + [2]


def full_gpu(self, inputs):
    raise torch.OutOfMemoryError("CUDA out of memory")


@pytest.mark.parametrize(
    ("forward", "remedy"), [(full_gpu, "--gpu -1"), (lambda *_: torch.empty(2**58), "lower n")]
)
def test_running_out_of_memory_names_the_remedy(model, monkeypatch, forward, remedy):
    monkeypatch.setattr(StackGAN2Sampler, "forward", forward)
    with pytest.raises(GanstackError, match=remedy):
        model.generate(RED)


def test_the_manual_lists_the_whole_public_surface():
    manual = (ROOT / "docs" / "python.md").read_text()
    assert set(re.findall(r"^\| `ganstack\.(\w+)", manual, re.M)) == set(ganstack.__all__)
    members = {name for name in dir(ganstack.Model) if not name.startswith("_")}
    assert set(re.findall(r"^\| `model\.(\w+)", manual, re.M)) == members
    assert all(getattr(ganstack, name) is not None for name in ganstack.__all__)


def test_threads_that_draw_together_keep_the_librarys_switches(model, monkeypatch):
    forward, seen = StackGAN2Sampler.forward, set()

    def slowly(*arguments):
        time.sleep(0.01)
        seen.add(torch.backends.cudnn.allow_tf32)
        return forward(*arguments)

    monkeypatch.setattr(StackGAN2Sampler, "forward", slowly)
    with ThreadPoolExecutor(4) as pool:
        [*pool.map(lambda n: model.generate(RED, n=n), range(1, 5))]
    assert seen == {False}
    assert torch.backends.cudnn.allow_tf32
