"""The notebook of the docs, in a real kernel."""

import os

import nbformat
from nbclient import NotebookClient

from tests.support.runs import ROOT, tiny_config, write_pictures

LONG_JOB = """
from itertools import count
from ganstack import progress
progress.monotonic = count(step=100).__next__
for number in progress.counted(range(20), "Counting"):
    pass
"""


def test_it_goes_from_a_folder_to_pictures(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    write_pictures(tmp_path / "my_pictures", range(8))
    notebook = nbformat.read(ROOT / "docs" / "examples" / "folder_to_prompt.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_code_cell(LONG_JOB, id="long"))
    cells = {cell.id: cell for cell in notebook.cells}
    cells["settings"].source += f"\npreset = {tiny_config()!r}\nprompts[1] = 'some <b>noise'"
    NotebookClient(notebook, timeout=300).execute(cwd=os.fspath(tmp_path))

    model, pictures, varied = (
        cells[name].outputs[-1].data["text/html"] for name in ("train", "draw", "vary")
    )
    assert "step 2" in model and str(tmp_path) not in model
    assert (pictures.count("<img"), varied.count("<img")) == (12, 6)
    assert "some &lt;b&gt;noise" in pictures
    assert [output.output_type for output in cells["long"].outputs] == ["display_data"]


def test_a_long_list_shows_its_start(model):
    shown = model.generate("a red bird", n=70)._repr_html_()
    assert shown.count("<img") == 64 and "64 of 70" in shown
