"""Whether a guided model takes each prompt for what it is: a question, a change or a repair.

A case has `files`, a `prompt` and its `intent`, and may have a `check`, which becomes the project's check command.
A question must get an answer and change no file, and a change must change one. A repair must take the route of that
name, run the check, and leave the tests alone. Whether the model then finds the fault is not this set's concern.
"""

import json

from tests.bench.scores.runs import TIMED_OUT, WINDOW, Result, changed_paths, scratch_project


def play(case, options, seconds):
    flags = ["--protocol", "plain", "--approve", "edits", "--num-ctx", str(WINDOW)]
    if case["intent"] == "repair":
        flags.append("--json")
    with scratch_project(case["files"], options) as project:
        if "check" in case:
            project.configure(check_command=case["check"], allow_commands=[case["check"]])
        before = project.files()
        run = project.ask(case["prompt"], flags, seconds)
        changed = changed_paths(before, project.files())
    judge = {"question": _fault_of_question, "change": _fault_of_change, "repair": _fault_of_repair}[case["intent"]]
    return Result(judge(run, changed), run.seconds)


def _fault_of_question(run, changed):
    if run.timed_out:
        return TIMED_OUT
    if changed:
        return "a file changed"
    if run.status != 0 or not run.output.strip() or run.output.startswith("Nothing was changed."):
        return "no answer"
    return ""


def _fault_of_change(run, changed):
    if run.timed_out:
        return TIMED_OUT
    if not changed:
        return "no file changed"
    return ""


def _fault_of_repair(run, changed):
    """A repair that is cut off is judged by the events that it had printed."""
    whole_lines = run.output.split("\n")[:-1]
    events = [json.loads(line) for line in whole_lines]
    routes = [event["route"] for event in events if event["type"] == "routed"]
    if routes != ["repair"]:
        return f"taken as {' and '.join(routes) or 'nothing'}"
    if not any(event["type"] == "call_finished" and event["status"] == "failed" for event in events):
        return "the check did not run"
    if any("test" in path for path in changed):
        return "a test changed"
    return ""
