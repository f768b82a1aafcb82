"""Videos, as a decoder sees them."""

import av
import numpy as np
import pytest

from ganstack import GanstackError
from ganstack.api.drawing import video

PROMPTS = ["a red bird", "a blue bird", "a bird with black wings"]


def frames(path):
    with av.open(str(path)) as file:
        track = file.streams.video[0].codec_context
        assert (track.name, track.pix_fmt) == ("h264", "yuv420p")
        return [frame.to_image() for frame in file.decode(video=0)]


def test_it_stops_at_each_prompt_and_seed(command, run, model, tmp_path):
    flags = ("--video", "--seeds", "5,6", "--seconds", 0.1, "--size", 128, "--out", tmp_path)
    command("generate", run, *PROMPTS, *flags)
    found = np.stack([frame.resize((32, 32)) for frame in frames(next(tmp_path.glob("*.mp4")))])
    stops = [
        model.generate(text, seed=seed)[0] for text, seed in zip(PROMPTS, (5, 6, 5), strict=True)
    ]
    errors = np.abs(found[:, None].astype(int) - np.stack(stops)).mean((2, 3, 4))
    assert len(found) == 9 and errors.argmin(0).tolist() == [0, 3, 6]


@pytest.mark.parametrize(
    ("n", "size", "expected"), [(1, None, (512, 512)), (2, 45, (90, 46)), (4, (101, 60), (102, 60))]
)
def test_any_size_gets_even_sides(model, tmp_path, n, size, expected):
    file = model.video(tmp_path / "a.mp4", PROMPTS[0], n, seconds=0, size=size)
    assert [frame.size for frame in frames(file)] == [expected] * 2


def test_a_missing_library_is_named(model, tmp_path, monkeypatch):
    monkeypatch.setattr(video, "find_spec", lambda _: None)
    with pytest.raises(GanstackError, match="pip install av"):
        model.video(tmp_path / "a.mp4", PROMPTS)
