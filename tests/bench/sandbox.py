"""What the sandbox and a trial add to a command's start: `python -m tests.bench.sandbox [--runs N]`."""

import argparse
import asyncio
import os
import statistics
import tempfile
import time
from pathlib import Path

from tests.bench.figures import table
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.config import Config
from treadle.project.project import Project
from treadle.shell.bash import run_bash, unconfined
from treadle.shell.sandbox import Sandbox
from treadle.workspace.secrets import is_secret

SIZES = (100, 5_000, 50_000)
FILES_IN_A_FOLDER = 10
# The command reads the clock, so that only its start is timed.
CLOCK = "echo $EPOCHREALTIME"


def report(runs=15):
    """A Markdown table, or a sentence saying why there is none."""
    return asyncio.run(_report(runs))


async def _report(runs):
    rows = []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            root, config = Path(folder).resolve(), Config()
            checks = Project(config, root).checks
            if why := await checks.unavailable():
                return f"The sandbox was not measured. {why}"
            _fill(root, size)
            # The sandbox lists again every folder that changed in the last two seconds.
            await asyncio.sleep(2.1)
            rows.append([f"{size:,}", *(f"{ms:,.0f}" for ms in await _starts(root, config, checks, runs))])
    heads = ["Milliseconds to a command's start; files", "bare", "sandboxed", "trial", "first sandboxed"]
    return table(heads, rows)


def _fill(root, size):
    for at in range(size):
        folder = root / f"{at // 1000}" / f"{at // FILES_IN_A_FOLDER}"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{at}.py").touch()
    (root / ".git").mkdir()
    (root / ".env").touch()
    os.sync()


async def _starts(root, config, checks, runs):
    sandbox = Sandbox(config, root, is_secret)

    async def command(confine):
        said, began = bytearray(), time.time()
        await run_bash(CLOCK, root, 60, said.extend, confine)
        return _since(began, said.decode())

    async def trial(number):
        began = time.time()
        verdict = await checks.trial(ChangeSet((FileEdit("0/0/0.py", b"", b"%d" % number),)), CLOCK)
        return _since(began, verdict.output)

    try:
        first = await command(sandbox.confine())
        samples = [(await command(unconfined), await command(sandbox.confine()), await trial(n)) for n in range(runs)]
    finally:
        await sandbox.close()
    return [*map(statistics.median, zip(*samples, strict=True)), first]


def _since(began, clock):
    return (float(clock.replace(",", ".")) - began) * 1000


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15, metavar="N")
    print(report(parser.parse_args().runs))
