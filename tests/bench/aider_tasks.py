"""Scores and times aider on the task set, for comparison with `tests.bench.scores`.

aider gets the `whole` edit format, a fixed window, and the files that the prompt names. Its time includes its start-up.
It runs in a namespace from which only the model server can be reached.
"""

import argparse
import json
import re
import subprocess
import sys
import time
from pathlib import Path

from tests.bench import installs, programs
from tests.bench.isolation import http_url, isolate
from tests.bench.scores.runs import CASES
from tests.bench.scores.tasks import passes, prompts_of
from tests.bench.tap import WINDOW, ask
from tests.bench.terminal import Stuck
from tests.support.driver import write


def converse(case, desk, options):
    settings = {"name": f"ollama_chat/{options.model}", "edit_format": "whole", "extra_params": {"num_ctx": WINDOW}}
    write(desk.home, {"models.yml": json.dumps([settings])})
    command, environment = programs.aider(desk.home, options.host, options.model)
    command += ["--yes-always", "--no-auto-commits", "--model-settings-file", desk.home / "models.yml"]
    command += ["--chat-history-file", desk.home / "chat.md", "--input-history-file", desk.home / "input"]
    prompts = prompts_of(case)
    for count, prompt in enumerate(prompts):
        named = [name for name in case["files"] if Path(name).name in " ".join(prompts[: count + 1])]
        if count == 1:
            command.append("--restore-chat-history")
        done = subprocess.run(
            [*command, "-m", prompt, *named],
            cwd=desk.project,
            env=desk.environment | environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=options.seconds,
        )
        if options.verbose:
            print(done.stdout, done.stderr, file=sys.stderr)
    return done.stdout


def play(case, options):
    """Whether the task was solved, and aider's time. A run that is cut off is judged by what it left."""
    with programs.scratch_desk() as desk:
        write(desk.project, case["files"])
        for step in (["add", "."], ["commit", "--quiet", "--allow-empty", "--message", "Start"]):
            git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@localhost", *step]
            subprocess.run(git, cwd=desk.project, env=desk.environment, check=True)
        start = time.monotonic()
        try:
            reply = converse(case, desk, options)
        except subprocess.TimeoutExpired:
            reply = ""
        seconds = time.monotonic() - start
        # A question must leave the files as they were, and these are not among them.
        for own in [desk.project / ".git", *desk.project.glob(".aider*")]:
            own.rename(desk.home / f"project{own.name}")
        return passes(case, desk.project, reply), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--host", type=http_url, default="http://127.0.0.1:11434")
    parser.add_argument("--model", required=True)
    parser.add_argument("--cases", type=Path, default=CASES / "tasks.jsonl")
    parser.add_argument("--only", default="", help="run the cases whose id matches this pattern")
    parser.add_argument("--seconds", type=float, default=180, help="the time limit for one prompt")
    parser.add_argument("--verbose", action="store_true", help="show what aider prints")
    options = parser.parse_args()
    installs.install("aider")
    options.host = isolate(options.host)
    try:
        ask(options.host, "/api/show", model=options.model)
    except Stuck as stuck:
        sys.exit(str(stuck))
    cases = [json.loads(line) for line in options.cases.read_bytes().splitlines() if line.strip()]
    cases = [case for case in cases if re.search(options.only, case["id"])]
    solved = 0
    spent = 0
    for case in cases:
        is_solved, seconds = play(case, options)
        spent += seconds
        verdict = "FAIL"
        if is_solved:
            solved += 1
            verdict = "ok"
        print(f"{verdict:<4} {seconds:6.1f} s  {case['kind']:<11} {case['id']}", flush=True)
    print(f"aider {installs.version('aider')}: {solved} of {len(cases)} solved in {spent:.0f} s")


if __name__ == "__main__":
    main()
