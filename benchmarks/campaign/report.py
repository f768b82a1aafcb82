"""What the campaign has found so far, and whether that meets its aims."""

import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from benchmarks.campaign.tasks import MODEL, QUALITY, SHEET, Plan
from benchmarks.table import TRAINING, Rows, table

STEP_AIM, MINUTES_AIM = 4, 15
_UNMEASURED = "not measured"


def step_verdict(printed: str) -> str:
    """From what `benchmarks.gpu` printed. The aim is for the default settings."""
    if not (found := re.search(r"^ +default .* ([\d.]+) x plain", printed, re.MULTILINE)):
        return _UNMEASURED
    return f"{'met' if float(found[1]) >= STEP_AIM else 'missed'}, with {found[1]} times"


def fid_verdict(rows: Rows) -> str:
    model, photos = rows.get(MODEL, {}), rows.get(TRAINING, {})
    if "fid" not in model or "fid" not in photos:
        return _UNMEASURED
    minutes = model["budget_minutes"]
    met = model["fid"] <= photos["fid"] and minutes <= MINUTES_AIM
    figures = f"{model['fid']:.1f} against {photos['fid']:.1f} after {minutes:g} minutes"
    return f"{'met' if met else 'missed'}, with {figures}"


def write_report(
    plan: Plan, states: Mapping[str, str], logs: Mapping[str, str], work: Path, out: Path
) -> str:
    """Fill `out` with at most five files. Returns the text of the report."""
    rows = json.loads((work / QUALITY).read_bytes())["rows"] if (work / QUALITY).exists() else {}
    steps = {name: log for name, log in logs.items() if name.startswith("steps")}
    aimed = plan.timed[0]
    sections = [
        "# GPU campaign",
        _last_line(logs.get("device", "")),
        f"- {STEP_AIM} times the plain step of {aimed}: "
        f"{step_verdict(steps.get(f'steps of {aimed}', ''))}.\n"
        f"- The training photos' FID in {MINUTES_AIM} minutes: {fid_verdict(rows)}.\n"
        f"- The GPU tests: {_last_line(logs.get('tests', '')) or 'not run'}.",
    ]
    if rows:
        sections += [f"## {plan.preset}", table(rows), "This FID does not compare with papers'."]
    if (work / SHEET).exists():
        sections.append(f"![Uncurated samples]({SHEET})")
    if timed := [log for name, log in steps.items() if states.get(name) == "done"]:
        sections += ["## Steps", f"```\n{''.join(timed)}```"]
    sections += ["## Tasks", "\n".join(f"- {name}: {state}" for name, state in states.items())]
    report = "\n\n".join(filter(None, sections)) + "\n"

    out.mkdir(parents=True, exist_ok=True)
    (out / "report.md").write_text(report, "utf-8")
    (out / "log.txt").write_text("".join(f"## {n}\n{log}\n" for n, log in logs.items()), "utf-8")
    for name in (QUALITY, SHEET, MODEL):
        if (work / name).exists():
            shutil.copyfile(work / name, out / name)
    return report


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
