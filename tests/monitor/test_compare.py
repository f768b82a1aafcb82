"""Several runs: their scores, their table and their figure."""

import csv
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from markdown_it import MarkdownIt
from PIL import Image

import ganstack
from ganstack import GanstackError
from ganstack.cli import main

BIRDS = "builtin:birds:40"
QUICK = {"features": "pixels", "metrics": "kid", "gpu": -1}
TRICKY = "=1+1 | <b>$x$ *y*"


def variant(run, folder, kid, **keys):
    """A copy of a run, with other keys and another KID."""
    shutil.copytree(run, folder)
    config = yaml.safe_load((run / "config.yml").read_text())
    (folder / "config.yml").write_text(yaml.safe_dump(config | keys))
    row = json.loads((run / "scores.jsonl").read_text())
    (folder / "scores.jsonl").write_text(json.dumps(row | {"kid": kid}))
    return folder


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_seeds_share_a_row_and_text_stays_text(runs, tmp_path, capsys):
    kids, out = [0.1, 0.2, 0.6], tmp_path / "out"
    folders = [variant(runs[1], tmp_path / f"s{n}", kid, SEED=n) for n, kid in enumerate(kids)]
    folders.append(
        variant(runs[1], tmp_path / "@b", -0.5, DATASET_NAME=TRICKY, DATA_DIR="/alice/x")
    )
    assert main(["compare", *map(str, [*folders, folders[0]]), "--out", str(out)]) == 0

    seeds, other = rows_of(out / "summary.csv")
    assert list(seeds)[:5] == ["runs", "seeds", "DATASET_NAME", "DATA_DIR", "KID/pixels mean"]
    assert float(seeds["KID/pixels mean"]) == pytest.approx(np.mean(kids))
    assert float(seeds["KID/pixels std"]) == pytest.approx(np.std(kids, ddof=1))
    assert list(other.values())[:6] == ["'@b", "1", f"'{TRICKY}", "x", "-0.5", ""]
    assert [row["SEED"] for row in rows_of(out / "runs.csv")] == ["0", "1", "2", "7"]

    text = (out / "summary.md").read_text("utf-8")
    page = ElementTree.fromstring(f"<p>{MarkdownIt().enable('table').render(text)}</p>")
    assert {TRICKY, "0.3 ± 0.26", "s0, s1, s2"} <= {cell.text for cell in page.iter("td")}
    assert text in capsys.readouterr().out and "do not compare" not in text

    drawn = "".join(ElementTree.parse(out / "figure.svg").getroot().itertext())
    assert TRICKY in drawn and "lower is better" in drawn
    with Image.open(out / "figure.png") as picture:
        assert (31, 119, 180, 255) in {colour for _, colour in picture.getcolors(2**20)}
    assert not any(b"alice" in file.read_bytes() for file in out.iterdir())


def test_runs_that_were_scored_differently_are_marked(runs, denoiser, caplog):
    comparison = ganstack.compare([runs[0], denoiser])
    assert "do not compare" in str(comparison) and "do not compare" in caplog.text
    assert "L1 ↓" in str(comparison) and "PSNR ↑" in comparison._repr_html_()
    assert comparison.runs[1]["step"] == 15 and comparison.summary[0]["L1 mean"] is None


def test_several_runs_score_as_each_does_alone(runs, capsys):
    alone = [ganstack.score(run, BIRDS, **QUICK) for run in runs]
    together = ganstack.score(runs, BIRDS, **QUICK)["runs"]
    assert together == [{"run": run.name, **own} for run, own in zip(runs, alone, strict=True)]
    table = ganstack.compare(runs, real=BIRDS, **QUICK).runs
    assert [(row["step"], row["KID/pixels"]) for row in table] == [
        (6, alone[0]["kid"]),
        (2, alone[1]["kid"]),
    ]

    flags = ["--real", BIRDS, "--features", "pixels", "--metrics", "kid", "--all"]
    assert main(["score", *map(str, runs), *flags]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["second", "2", f"{alone[1]['kid']:.4g}"] in lines and ["run", "step", "KID"] in lines


def test_bad_input_is_refused_before_anything_is_written(runs, tmp_path):
    unscored = shutil.copytree(runs[1], tmp_path / "new", ignore=shutil.ignore_patterns("scores*"))
    for folders, options, cause in (
        ([], {}, "No run is named"),
        ([runs[0], tmp_path], {}, "not a run folder"),
        ([runs[0], unscored], {}, "no scored snapshot"),
        (runs, {"metrics": "fid"}, "Give --real"),
        (runs, {"out": tmp_path / "out.csv"}, "writes a folder"),
    ):
        with pytest.raises(GanstackError, match=cause):
            ganstack.compare(folders, **{"out": tmp_path / "out"} | options)
    assert not list(tmp_path.glob("out*"))
