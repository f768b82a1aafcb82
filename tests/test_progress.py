import logging
from itertools import count

from ganstack import progress
from ganstack.data.images.scan import scan


def test_a_long_job_writes_a_line_now_and_then_where_there_is_no_terminal(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(progress, "monotonic", count(step=2).__next__)
    assert list(progress.counted(range(4), "Short")) == [0, 1, 2, 3]
    list(progress.counted(range(10), "Encoding"))
    list(scan(str, range(80), "Decoding"))
    assert [line.rstrip(".").partition(",")[0] for line in caplog.messages] == [
        *("Encoding: 50%", "Encoding: 100%", "Decoding: 50%", "Decoding: 100%")
    ]
