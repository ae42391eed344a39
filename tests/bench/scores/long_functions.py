"""Small changes by a real model to functions of 30 lines or more.

A case names a `file` in tests/cases/long-functions, and has a `prompt` and the `edits` that carry it out. Beside each
file stands a probe, which prints what the function gives for many inputs. A result is right if the probe prints the
same as it does after the case's own edits.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.bench.scores.runs import CASES, TIMED_OUT, WINDOW, Result, scratch_project

FOLDER = CASES / "long-functions"
WRONG = "wrong"
_INTERPRETERS = {".py": sys.executable, ".js": "node"}
_PROBE_SECONDS = 20


def source_of(case):
    return (FOLDER / f"{case['file']}.txt").read_text(encoding="utf-8")


def fault_of(case, written):
    original = source_of(case)
    if written == original:
        return "unchanged"
    expected = original
    for old, new in case["edits"]:
        expected = expected.replace(old, new)
    if _behaviour(case, written) != _behaviour(case, expected):
        return WRONG
    return ""


def play(case, options, seconds):
    with scratch_project({case["file"]: source_of(case)}, options) as project:
        project.configure(num_ctx=WINDOW)
        run = project.ask(case["prompt"], ["--approve", "edits"], seconds)
        written = (project.root / case["file"]).read_text(encoding="utf-8")
    if run.timed_out:
        return Result(TIMED_OUT, run.seconds)
    return Result(fault_of(case, written), run.seconds)


def _behaviour(case, source):
    name = Path(case["file"])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_text(source, encoding="utf-8")
        probe = Path(folder, f"probe{name.suffix}")
        probe.write_bytes((FOLDER / f"{name.stem}.probe.txt").read_bytes())
        try:
            done = subprocess.run([_INTERPRETERS[name.suffix], probe], capture_output=True, timeout=_PROBE_SECONDS)
        except subprocess.TimeoutExpired:
            return None
    return done.returncode, done.stdout
