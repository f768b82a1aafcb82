"""The sheets of Excel's and LibreOffice's files, as tables. No formula or macro is run."""

import csv
import io
from typing import Any

from ganstack.data.reading.storage import Zip
from ganstack.data.reading.tree import Tree
from ganstack.data.sources.rows import Row, delimited_table
from ganstack.errors import GanstackError

ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_sheets(tree: Tree, name: str) -> dict[str, list[Row]]:
    from python_calamine import CalamineError, CalamineWorkbook

    if tree.head(name, 2) == b"PK":
        Zip(tree.file(name))  # Refuses one that expands beyond the limit.
    try:
        with tree.file(name).open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            merging = not name.lower().endswith(".ods")  # The library cannot for that format.
            texts = {
                title: _as_text(book.get_sheet_by_name(title, load_merged_cells=merging), merging)
                for title in book.sheet_names
            }
    except CalamineError as error:
        raise GanstackError(
            f"{tree.place(name)}: it is damaged or has a password ({error}). Save it again."
        ) from error
    return {
        title: delimited_table(text, "\t", f"{name} {title}", f"{tree.place(name)}, sheet {title}")
        for title, text in texts.items()
    }


def _as_text(sheet: Any, merging: bool) -> str:
    """With tabs, and a line for each row, so that messages give the sheet's own numbers."""
    grid = sheet.to_python(skip_empty_area=False)
    merged = sheet.merged_cell_ranges if merging else []
    for (top, left), (bottom, _) in merged:  # Such as one name beside several captions.
        for row in grid[top + 1 : bottom + 1]:
            row[left : left + 1] = grid[top][left : left + 1]
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(map(_cell, row) for row in grid)
    return text.getvalue()


def _cell(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return " ".join(str(value).split())
