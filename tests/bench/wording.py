"""Scores whether a guided model takes each prompt for what it is: a question, a change or a repair.

A case has `files`, a `prompt` and its `intent`, and may have a `check`, which becomes the project's check command.
A question must get an answer and change no file, and a change must change one. A repair must take the route of that
name, run the check, and leave the tests alone. Whether the model then finds the fault is not this set's concern.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.driver import TREADLE, contents, write

CASES = Path(__file__).parents[1] / "cases" / "wording.jsonl"


def events_of(case, project, home, options):
    """The events of the turn. One that is cut off gives those that it had."""
    flags = ["--host", options.host, "--model", options.model, "--protocol", "plain", "--num-ctx", "8192"]
    flags += ["--approve", "edits", "--json"]
    if check := case.get("check"):
        home.mkdir()
        quoted = json.dumps(check)
        (home / "config.toml").write_text(f"check_command = {quoted}\nallow_commands = [{quoted}]\n")
    try:
        printed = subprocess.run(
            [TREADLE, "run", *flags, "--", case["prompt"]],
            cwd=project,
            env=os.environ | {"TREADLE_HOME": str(home)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=options.seconds,
        ).stdout
    except subprocess.TimeoutExpired as cut_off:
        printed = cut_off.stdout or b""
    return [json.loads(line) for line in printed.split(b"\n")[:-1]]


def fault_of(case, events, changed):
    """What went wrong, or an empty text."""
    routes = [event["route"] for event in events if event["type"] == "routed"]
    if case["intent"] == "repair":
        if routes != ["repair"]:
            return f"taken as {' and '.join(routes) or 'nothing'}"
        if not any(event["type"] == "call_finished" and event["status"] == "failed" for event in events):
            return "the check did not run"
        return "a test changed" if any("test" in path for path in changed) else ""
    if case["intent"] == "change":
        return "" if changed else "no file changed"
    if changed:
        return "a file changed"
    answered = any(event["type"] == "replied" and event["message"].get("content", "").strip() for event in events)
    return "" if answered else "no answer"


def play(case, options):
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "project")
        project.mkdir()
        write(project, case["files"])
        before = contents(project)
        events = events_of(case, project, Path(folder, "home"), options)
        after = contents(project)
    changed = [path for path in before | after if before.get(path) != after.get(path)]
    return fault_of(case, events, changed)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--host", default="http://127.0.0.1:11434")
    parser.add_argument("--model", required=True)
    parser.add_argument("--cases", type=Path, default=CASES)
    parser.add_argument("--only", default="", help="run the cases whose id matches this pattern")
    parser.add_argument("--seconds", type=float, default=180, help="the time limit for one prompt")
    parser.add_argument("--at-least", type=int, default=0, help="exit 1 if fewer are right")
    options = parser.parse_args(arguments)
    cases = [json.loads(line) for line in options.cases.read_bytes().splitlines() if line.strip()]
    cases = [case for case in cases if re.search(options.only, case["id"])]
    began = time.monotonic()
    right = 0
    for case in cases:
        fault = play(case, options)
        if not fault:
            right += 1
        print(f"{'FAIL' if fault else 'ok  '} {case['intent']:<8} {case['id']} {fault}", flush=True)
    print(f"{right} of {len(cases)} right in {time.monotonic() - began:.0f} s")
    return int(right < options.at_least)


if __name__ == "__main__":
    sys.exit(main())
