"""What `train` and `score` return: a path and a dict that a notebook can display."""

import sys
from html import escape
from pathlib import PosixPath, WindowsPath
from typing import Any

from ganstack.monitor.report import summary
from ganstack.monitor.tables import as_html, protocol_table, score_table
from ganstack.storage.run_folder import RunFolder
from ganstack.training.sinks import run_files

# Path itself can be derived from only since Python 3.12.
if sys.platform == "win32":
    _Path = WindowsPath
else:
    _Path = PosixPath


class RunPath(_Path):
    def _repr_html_(self) -> str | None:
        """Paths made from this one have its class, and most of them are no run."""
        run = RunFolder(self)
        return summary(run_files(run)) if run.config.is_file() else None


class Scores(dict[str, Any]):
    def _repr_html_(self) -> str:
        notes = (escape(": ".join(row)) for row in protocol_table(self))
        return f"{as_html(score_table(self))}<small>{'<br>'.join(notes)}</small>"
