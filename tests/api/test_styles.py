"""Drawing with StyleGAN2: truncation, interpolation, style mixing, classes and path length."""

import base64
import io
import json
from itertools import product

import numpy as np
import pytest
import torch
from PIL import Image

import ganstack
from ganstack import GanstackError
from ganstack.api.model import ModelSource
from ganstack.data.loader import stream
from ganstack.inference.path_length import measure_paths
from ganstack.inference.sampler import Prompt
from ganstack.inference.shots import Shot
from ganstack.metrics.path_length import path_length
from tests.support.models import opened, pixels
from tests.support.runs import ROOT, tiny_run
from tests.support.serving import serving

MODEL = ROOT / "tests" / "formats" / "stylegan2_v1.safetensors"
SNAPSHOT = ROOT / "tests" / "golden" / "nvidia" / "plain.pkl"
RED, BLUE = "a red bird", "a blue bird"


@pytest.fixture(scope="module")
def pipeline():
    return ModelSource(MODEL, gpu=-1).pipeline()


@pytest.fixture(scope="module")
def classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    for number, name in enumerate(["Owl"] * 6 + ["wren"] * 2):
        (folder / "data" / name).mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (16, 16), (30 * number, 0, 0)).save(
            folder / "data" / name / f"{number}.png"
        )
    return tiny_run(
        folder / "run", "stylegan2", {"DATA_DIR": folder / "data", "GAN.CONDITION": "auto"}
    )


def inputs(pipeline, text=RED, index=0, truncation=1.0, cutoff=None):
    return pipeline.inputs(Shot(Prompt(text), 0, index, truncation, cutoff=cutoff))


def test_truncation_moves_the_style_towards_the_mean_of_its_prompt(pipeline):
    styles = pipeline.sampler.styles
    mean, half, full = (inputs(pipeline, truncation=amount) for amount in (0, 0.5, 1))
    torch.testing.assert_close(styles(half), (styles(mean) + styles(full)) / 2)
    torch.testing.assert_close(styles(mean), styles(inputs(pipeline, index=1, truncation=0)))
    assert torch.equal(mean["noise"], full["noise"])
    many = styles(pipeline.sampler.inputs([Prompt(RED)] * 500, stream(0)))
    other = styles(inputs(pipeline, BLUE, truncation=0))
    assert (styles(mean) - many.mean(0)).norm() < 0.3 * (other - many.mean(0)).norm()


@pytest.mark.parametrize("model", [MODEL, SNAPSHOT])
def test_at_zero_styles_agree_below_the_cutoff_and_are_untouched_above(model):
    pipeline = ModelSource(model, gpu=-1).pipeline()

    def styles(index, *truncation):
        return pipeline.sampler.styles(inputs(pipeline, RED, index, *truncation))[0]

    assert (styles(0) - styles(1)).norm(dim=1).min() > 0.01
    for cutoff, index in product(range(7), range(2)):
        found = styles(index, 0, cutoff)
        torch.testing.assert_close(found[:cutoff], styles(2, 0)[:cutoff])
        assert torch.equal(found[cutoff:], styles(index)[cutoff:])


def test_the_cutoff_is_recorded_and_variations_keep_it(command, tmp_path):
    command("generate", MODEL, RED, "--truncation", 0, "--truncation_cutoff", 3, "--out", tmp_path)
    model, [file] = ganstack.load(MODEL), tmp_path.glob("*.png")
    cut, whole = (pixels(model.generate(RED, truncation=0, truncation_cutoff=n)) for n in (3, None))
    assert pixels(opened(tmp_path)) == cut != whole
    assert json.loads((tmp_path / "manifest.jsonl").read_text())["truncation_cutoff"] == 3
    assert pixels(model.generate(like=file, strength=0)) == cut
    assert pixels(model.generate(like=file, strength=0, truncation_cutoff=6)) == whole


def test_a_cutoff_is_refused_where_it_cannot_act(command, run, tmp_path):
    for source, cause in ((MODEL, "from 0 to 6"), (run, "has no styles")):
        flags = ["--truncation_cutoff", 7, "--out", tmp_path / "no"]
        assert cause in command("generate", source, RED, *flags, status=1).err
    assert not (tmp_path / "no").exists()
    model = ganstack.load(MODEL)
    with pytest.raises(GanstackError, match="ONNX"):
        model.inputs(RED, truncation_cutoff=3)
    assert model.inputs(RED, 2, truncation_cutoff=6)["truncation"].shape == (2, 1)


def test_controls_still_act_under_a_cutoff():
    coded = ModelSource(MODEL.with_name("infogan_v1.safetensors"), gpu=-1).pipeline()
    cut, whole = (
        coded.sampler.styles(coded.sampler.steered(each, {0: 2}))
        for each in (inputs(coded, truncation=0.5, cutoff=3), inputs(coded, truncation=0.5))
    )
    assert torch.equal(cut[:, :3], whole[:, :3]) and not torch.equal(cut, whole)


def test_interpolation_is_straight_in_the_styles_and_ends_on_the_pictures(pipeline):
    start, end, styles = inputs(pipeline), inputs(pipeline, BLUE, 1, 0.7), pipeline.sampler.styles
    quarter = styles(pipeline.between(start, end, 0.25))
    torch.testing.assert_close(quarter, 0.75 * styles(start) + 0.25 * styles(end))
    ends = [pipeline.picture(pipeline.between(start, end, share)) for share in (0, 1)]
    assert pixels(ends) == pixels(map(pipeline.picture, (start, end)))


def test_the_mixing_sheet_takes_each_band_from_the_top_row(pipeline, command, run, tmp_path):
    command("generate", MODEL, RED, BLUE, "--mix_styles", "--out", tmp_path)
    [page] = opened(tmp_path, "*mixing.png")

    def cell(row, column):
        left, top = page.width - 68 * (6 - column), 4 + 68 * row
        return page.crop((left, top, left + 64, top + 64)).resize(
            (16, 16), Image.Resampling.NEAREST
        )

    taker, donor = inputs(pipeline), inputs(pipeline, BLUE, 2)
    assert pixels([cell(1, 0), cell(0, 1)]) == pixels(map(pipeline.picture, (taker, donor)))
    for row, slots in ((1, [0]), (3, [1, 2]), (5, [3, 4, 5])):
        styles = pipeline.sampler.styles(taker).clone()
        styles[:, slots] = pipeline.sampler.styles(donor)[:, slots]
        assert cell(row, 1).tobytes() == pipeline.picture(taker | {"styles": styles}).tobytes()
    refused = command("generate", run, RED, "--mix_styles", "--out", tmp_path / "no", status=1)
    assert "no styles to mix" in refused.err
    assert not (tmp_path / "no").exists()


def test_a_class_is_named_or_drawn_as_often_as_the_data_has_it(classes, command, tmp_path):
    model = ganstack.load(classes)
    assert model.codes == {"class": 2}
    assert model.inputs(n=200)["class"].mean(0) == pytest.approx([0.75, 0.25], abs=0.1)
    command("generate", classes, "--class", "WREN", "--no-sheet", "--out", tmp_path)
    owl, wren = (pixels(model.generate(codes={"class": number})) for number in (0, 1))
    assert pixels(opened(tmp_path)) == wren != owl
    with pytest.raises(GanstackError, match=r"no class 'wran'.*It has Owl, wren"):
        model.generate(codes={"class": "wran"})


def test_the_playground_lists_the_classes_and_truncates(page, classes):
    with serving(classes) as url:
        page.goto(url)
        page.get_by_label("class").select_option(label="wren")
        page.get_by_label("Truncation").fill("0.5")
        page.get_by_label("Cutoff").fill("3")
        page.wait_for_url("**truncation=0.5&truncation_cutoff=3*")
        source = page.locator("#samples img").first.get_attribute("src")
    shown = Image.open(io.BytesIO(base64.b64decode(source.partition(",")[2])))
    choices = {"truncation": 0.5, "truncation_cutoff": 3, "codes": {"class": "wren"}}
    [expected] = ganstack.load(classes).generate(**choices)
    assert (shown.tobytes(), shown.info) == (expected.tobytes(), expected.info)


def test_path_length_is_the_squared_speed_along_a_line_of_styles(pipeline):
    sampler, prompts, rng = pipeline.sampler, [Prompt(RED)] * 8, stream(3, "paths", 0)
    first, second = (sampler.inputs(prompts, rng) for _ in range(2))
    start, end = sampler.styles(first), sampler.styles(second)
    _, speed = torch.autograd.functional.jvp(
        lambda styles: sampler(first | {"styles": styles}), start.clone(), end - start
    )
    found = measure_paths(sampler, prompts, lambda a, b: (a - b).square().sum((1, 2, 3)), 3)
    assert found == pytest.approx(speed.square().sum((1, 2, 3)).mean().item(), rel=0.03)
    assert path_length(1e-8 * torch.tensor([0, *np.ones(200), 1e6])) == pytest.approx(1)


def test_score_measures_path_length_only_when_asked(command, run, tmp_path):
    import timm

    timm.models.save_for_hf(timm.create_model("test_resnet"), tmp_path, safe_serialization=True)
    flags = ["--real", "builtin:birds:24", "--features", "pixels", "--samples", 4]
    asked = [*flags, "--metrics", "ppl,kid", "--perceptual", f"local-dir:{tmp_path}"]
    result = json.loads(command("score", MODEL, *asked, "--json").out)
    assert result["ppl"] > 0 and "kid" in result
    assert result["protocol"]["perceptual"]["network"].startswith("local-dir:")
    assert str(tmp_path) not in result["protocol"]["perceptual"]["network"]
    assert "PPL" not in command("score", MODEL, *flags).out
    assert "for a stylegan2 model" in command("score", run, *asked, status=1).err
