"""What a notebook's cell shows, through IPython's own shell and formatters."""

import json
import pickle
import sys
from pathlib import Path

import pytest
from IPython.core.formatters import DisplayFormatter
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

import ganstack
from tests.support.runs import tiny_run


def shown(thing):
    return DisplayFormatter().format(thing)[0]


def test_a_run_is_a_path_that_shows_its_answers_and_samples(runs, denoiser):
    run = runs[0]
    assert isinstance(run, Path) and pickle.loads(pickle.dumps(run)) == Path(str(run))
    page = shown(run)["text/html"]
    assert "Is it learning?" in page and "data:image/" in page and str(run.parent) not in page
    assert "text/html" not in shown(run / "Model")
    assert "Step 15" in (page := shown(denoiser)["text/html"]) and "<img" not in page


def test_scores_are_a_dict_that_shows_as_a_table(runs):
    scores = ganstack.score(runs[1], "builtin:birds:40", features="pixels", metrics="kid")
    assert isinstance(scores, dict) and json.loads(json.dumps(scores)) == scores
    assert f"<td>{scores['kid']:.4g}</td><td>lower is better</td>" in shown(scores)["text/html"]


@pytest.fixture
def cell(monkeypatch, tmp_path):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # The shell replaces it.
    shell = InteractiveShell.instance()
    yield capture_output()
    shell.cleanup()
    InteractiveShell.clear_instance()


def test_training_updates_one_output_of_a_cell(cell, tmp_path):
    with cell as captured:
        run = tiny_run(tmp_path / "run", overrides={"TRAIN.MAX_STEPS": 5, "TRAIN.LOG_INTERVAL": 1})
    assert captured.stdout == f"Report: {run / 'report.html'}\n"
    assert [output.update for output in captured.outputs].count(False) == 1
    last = captured.outputs[-1].data["text/plain"]
    assert "100%" in last and "step 5  D_loss" in last and "KID" in last
