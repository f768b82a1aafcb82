"""Run one piece of the GPU campaign, offline. Repeat the command until it is finished.

python -m benchmarks.campaign.run
"""

import argparse
import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from time import monotonic

from benchmarks.campaign.parts import join, lacking
from benchmarks.campaign.report import MINUTES_AIM, write_report
from benchmarks.campaign.tasks import BUNDLE, GROUPS, PLAN, PROMPTS, ROOT, Plan, Task, tasks_of

DONE, FAILED, STOPPED, TO_DO = "done", "failed", "stopped at the end of a piece", "to do"

_SECONDS_TO_SAVE = 30
_LEAST_SHARE = 0.1
"""Of a piece. With less left, a task would spend it on starting up."""


class Campaign:
    """Its whole state is in `work`."""

    def __init__(self, plan: Plan, bundle: Path, work: Path, *, rehearsal: bool = False) -> None:
        self._plan, self._bundle, self._work, self._rehearsal = plan, bundle, work, rehearsal
        self._file = work / "state.json"
        (work / "logs").mkdir(parents=True, exist_ok=True)
        state = json.loads(self._file.read_bytes()) if self._file.exists() else {}
        self._identity = {"archives": plan.archives, "rehearsal": rehearsal}
        if state and state["of"] != self._identity:
            sys.exit(f"{work} holds another campaign, or a rehearsal. Choose another --work.")
        (work / PROMPTS).write_text("\n".join(plan.prompts), "utf-8")
        self.states: dict[str, str] = state.get("tasks", {})
        self._unpacked: list[str] = state.get("unpacked", [])

    def run_piece(self, tasks: Sequence[Task], seconds: float) -> None:
        """Stops what is running after `seconds`. A task that lacks parts waits for a later one."""
        end = monotonic() + seconds
        self.states |= {task.name: self.states.get(task.name, TO_DO) for task in tasks}
        for task in sorted(tasks, key=lambda task: self.states[task.name] != STOPPED):
            if not self.is_due(task):
                continue
            if end - monotonic() < _LEAST_SHARE * seconds:
                return
            if absent := self._unpack(["packages", *task.archives]):
                self._note(task, f"waits for {', '.join(absent)}")
                continue
            print(f"Running: {task.name}", flush=True)
            if (status := self._run(task, end - monotonic())) is not None:
                self._note(task, FAILED if status else DONE)
                continue
            # Stopped once, it opened this piece, and so it has had a whole one.
            hopeless = self.states[task.name] == STOPPED and not task.resumes
            self._note(task, FAILED if hopeless else STOPPED)
            return

    def is_due(self, task: Task) -> bool:
        ended = self.states[task.name] in (DONE, FAILED)
        return not ended and (not task.after or self.states[task.after] == DONE)

    def logs(self) -> dict[str, str]:
        files = {name: self._log(name) for name in self.states}
        return {n: file.read_text("utf-8", "replace") for n, file in files.items() if file.exists()}

    def _unpack(self, archives: Sequence[str]) -> list[str]:
        """Returns the parts that have not come whole."""
        absent = []
        for name, parts in self._plan.archives.items():
            if name in archives and name not in self._unpacked:
                absent += (own := lacking(parts, self._bundle))
                if not own:
                    join(parts, self._bundle, self._work)
                    self._unpacked.append(name)
        return absent

    def _run(self, task: Task, seconds: float) -> int | None:
        """Its exit status, or None if its time ran out."""
        paths = (ROOT / "code", ROOT, os.environ.get("PYTHONPATH"), self._work / "packages")
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(str(path) for path in paths if path),
            "PYTHONUNBUFFERED": "1",
            "GANSTACK_CACHE": str(self._work / "cache"),
            "HF_HUB_CACHE": str(self._work / "hub"),
            "HF_HUB_OFFLINE": "1",
            **({"CUDA_VISIBLE_DEVICES": ""} if self._rehearsal else {}),
        }
        with self._log(task.name).open("a" if task.resumes else "w") as log:
            process = subprocess.Popen(
                [sys.executable, *task.arguments],
                cwd=self._work,
                env=environment,
                stdout=log,
                stderr=log,
                process_group=0,
            )
            try:
                return process.wait(seconds)
            except subprocess.TimeoutExpired:
                print(f"\nStopped after {seconds:.0f} seconds.", file=log, flush=True)
                return None
            finally:
                _stop(process)

    def _log(self, name: str) -> Path:
        return self._work / "logs" / f"{name.replace('/', '-')}.txt"

    def _note(self, task: Task, state: str) -> None:
        self.states[task.name] = state
        stored = {"of": self._identity, "unpacked": self._unpacked, "tasks": self.states}
        (partial := self._file.with_suffix(".partial")).write_text(json.dumps(stored))
        partial.replace(self._file)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """With its own children. Training saves on the first signal."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(_SECONDS_TO_SAVE)


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__.splitlines()[0], formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    flag = parser.add_argument
    flag("--bundle", type=Path, default=BUNDLE, help="the folder where the parts arrive")
    flag("--work", type=Path, default="output/campaign", help="one that lasts from piece to piece")
    flag("--out", type=Path, default="output/report", help="the one for the results")
    flag("--piece_minutes", type=float, default=8, help="saving may take half a minute more")
    flag("--minutes", type=float, default=MINUTES_AIM, help="those of training, over all pieces")
    flag("--only", nargs="+", choices=GROUPS, default=GROUPS, help="the tasks to run")
    flag("--retry", action="store_true", help="run the tasks that failed again")
    flag("--rehearse", action="store_true", help="do without a GPU, and so time no steps")
    return parser.parse_args(arguments)


def main(arguments: Sequence[str] | None = None) -> int:
    flags = parse(arguments)
    try:
        plan = Plan(**json.loads((flags.bundle / PLAN).read_bytes()))
    except (OSError, ValueError, TypeError):
        sys.exit(f"{flags.bundle} has no whole {PLAN}. Copy it from benchmarks.campaign.bundle's.")
    work = flags.work.resolve()
    campaign = Campaign(plan, flags.bundle, work, rehearsal=flags.rehearse)
    tasks = tasks_of(plan, work, flags.minutes, rehearsal=flags.rehearse)
    tasks = [task for task in tasks if task.group in ("", *flags.only)]
    if flags.retry:
        campaign.states |= {n: TO_DO for n, state in campaign.states.items() if state == FAILED}
    campaign.run_piece(tasks, 60 * flags.piece_minutes)

    states, logs = campaign.states, campaign.logs()
    print(write_report(plan, states, logs, work, flags.out))
    failed = [task.name for task in tasks if states[task.name] == FAILED]
    for name in failed:
        print(f"{name} failed. Once that is mended, add --retry.\n{logs[name][-600:]}")
    if any(map(campaign.is_due, tasks)):
        print("Not finished. Repeat the command, with any parts that a task waits for.")
    elif not failed:
        print(f"Finished. The results are in {flags.out}.")
    return bool(failed)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # So that the running task saves.
    sys.exit(main())
