"""The figures of `benchmarks.quality` as a table."""

from typing import Any

Rows = dict[str, dict[str, Any]]

TRAINING, TEST = "Training photos", "Test photos"
COLUMNS = {
    "fid": ("FID", "{:.1f}".format),
    "kid": ("KID", "{:.1f}".format),
    "precision": ("Precision", "{:.2f}".format),
    "recall": ("Recall", "{:.2f}".format),
    "r_precision": ("R-precision", "{:.1%}".format),
    "spread": ("Spread", "{:.2f}".format),
    "copies": ("Nearest: least, 5%, median", lambda three: ", ".join(f"{d:.1f}" for d in three)),
    "grid": ("Grid", "{:.2f}".format),
}


def table(rows: Rows) -> str:
    """In Markdown, with the photos last."""
    shown = {key: COLUMNS[key] for key in COLUMNS if any(key in row for row in rows.values())}
    lines = [["", *(title for title, _ in shown.values())], ["---"] * (1 + len(shown))]
    for label in sorted(rows, key=lambda label: (label == TEST, label == TRAINING)):
        values = ((rows[label].get(key), form) for key, (_, form) in shown.items())
        lines.append([label, *("" if value is None else form(value) for value, form in values)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
