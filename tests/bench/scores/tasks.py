"""Small coding tasks for a real model, each in a fresh folder.

A case has `files`, a `prompt` (or a list of them, for one conversation) and a shell `check` that must succeed.
A question has `answer` instead, a pattern that the reply must match, and must leave the files as they were.
A task that is not over within its time limit fails, whatever it left.
"""

import re
import subprocess

from tests.bench.scores.runs import TIMED_OUT, WINDOW, Result, scratch_project
from tests.support.driver import contents

TOOL_LOOP = {"protocol": "native", "think": "off", "temperature": 0}
CHECK_SECONDS = 20


def prompts_of(case):
    if isinstance(case["prompt"], str):
        return [case["prompt"]]
    return case["prompt"]


def passes(case, folder, reply, environment=None):
    if "answer" in case:
        original = {name: text.encode() for name, text in case["files"].items()}
        return contents(folder) == original and bool(re.search(case["answer"], reply, re.IGNORECASE))
    command = ["bash", "-c", case["check"]]
    try:
        check = subprocess.run(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=CHECK_SECONDS
        )
    except subprocess.TimeoutExpired:
        return False
    return check.returncode == 0


def play(case, options, seconds, **settings):
    with scratch_project(case["files"], options) as project:
        project.configure(num_ctx=WINDOW, **settings)
        flags = ["--approve", "edits"]
        spent = 0
        for prompt in prompts_of(case):
            run = project.ask(prompt, flags, seconds)
            spent += run.seconds
            if run.timed_out:
                return Result(TIMED_OUT, spent)
            flags = ["--approve", "edits", "--continue"]
        if passes(case, project.root, run.output, project.environment):
            return Result("", spent)
        return Result("the check fails", spent)


def play_in_tool_loop(case, options, seconds):
    return play(case, options, seconds, **TOOL_LOOP)
