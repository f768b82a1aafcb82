"""report.html, in a real browser."""

import pytest
from PIL import Image

from ganstack.cli import main
from ganstack.monitor.curves import thinned
from tests.support.browser import browser, page  # noqa: F401
from tests.support.runs import metrics, tiny_run

HOSTILE = "<script>window.ran = true</script>"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    settings = {"TRAIN.MAX_STEPS": 6, "TRAIN.SNAPSHOT_INTERVAL": 2, "TRAIN.LOG_INTERVAL": 1}
    first = tiny_run(folder / "first", overrides=settings | {"CONFIG_NAME": HOSTILE})
    return first, tiny_run(folder / "second", overrides={"TRAIN.GENERATOR_LR": 0.01})


def test_a_runs_report_stands_alone(runs, page, tmp_path):  # noqa: F811
    moved = tmp_path / "elsewhere.html"
    moved.write_bytes((runs[0] / "report.html").read_bytes())
    page.goto(moved.as_uri())

    shown = page.locator(".film img:visible")
    assert shown.get_attribute("data-step") == "6"
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowLeft")
    assert shown.get_attribute("data-step") == "4"
    assert shown.evaluate("picture => picture.naturalWidth") > 500
    assert page.locator("output").inner_text() == "step 4"

    curve = page.get_by_label("G_loss against the step").locator("polyline")
    heights = [float(point.split(",")[1]) for point in curve.get_attribute("points").split()]
    losses = [row["G_loss"] for row in metrics(runs[0]) if "G_loss" in row]
    spread = max(losses) - min(losses)
    assert heights == pytest.approx([130 * (max(losses) - y) / spread for y in losses], abs=0.1)

    assert f"{metrics(runs[0])[-1]['KID_train/pixels']:.4g}" in page.locator("#scores").inner_text()
    assert HOSTILE in page.locator("#config").inner_text()
    assert page.evaluate("window.ran") is None
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_runs_are_compared(runs, page, tmp_path):  # noqa: F811
    assert main(["report", *map(str, runs), "--out", str(tmp_path / "both.html")]) == 0
    page.goto((tmp_path / "both.html").as_uri())
    assert page.get_by_label("D_loss against the step").locator("polyline").count() == 2
    assert page.locator(".film").count() == 2
    differences = page.locator("#differences").inner_text()
    assert "TRAIN.GENERATOR_LR\t0.0002\t0.01" in differences
    assert "GAN.GF_DIM" not in differences


def test_a_folder_that_is_no_run_is_refused(tmp_path, capsys):
    assert main(["report", str(tmp_path), "--out", str(tmp_path / "page.html")]) == 1
    assert "not a run folder" in capsys.readouterr().err


def test_a_long_curve_keeps_its_end_and_its_mean():
    points = thinned([(step, step % 2) for step in range(1, 4001)])
    assert len(points) == 400
    assert points[-1] == (4000, 0.5)


def test_a_topic_models_report_shows_its_topics(page, tmp_path):  # noqa: F811
    run = tiny_run(tmp_path, "vhe")
    page.goto((run / "report.html").as_uri())
    shown = page.get_by_alt_text("The topics")
    with Image.open(run / "Image" / "panel_topics.png") as sheet:
        assert shown.evaluate("picture => picture.naturalWidth") == sheet.width
