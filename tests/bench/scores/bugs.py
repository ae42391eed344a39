"""Real bugs, put back into real repositories: does treadle find the faulty lines? No real model takes part.

A case is a real fix with its test. The project is that commit with the fix taken out, and has no history. The prompt
names only the failing command, and the simulated model knows nothing. A case is right if the first request for code
shows the faulty lines.
"""

import json

from tests.bench.scores.repositories import clone_of, file_at, files_at, git, lines_of, track
from tests.bench.scores.runs import PYTEST_ENVIRONMENT, WINDOW, Result, scratch_project
from tests.bench.scores.sight import sight_of, span_of
from tests.bench.scores.simulated import GUIDED, MODEL, simulated_model, text_of

SHOWN_SOON = "shown second or third"
ENVIRONMENT = PYTEST_ENVIRONMENT | {"PYTHONPATH": "src:.", "PYTEST_ADDOPTS": "-p no:cacheprovider"}
AUTHOR = ("-c", "user.name=case", "-c", "user.email=case@localhost", "-c", "commit.gpgsign=false")


def play(case, options, seconds):
    clone = clone_of(case["repo"], options.repos)
    files = files_at(clone, case["commit"])
    files[case["path"]] = file_at(clone, f"{case['commit']}^", case["path"])
    prompt = f"`python3 -m pytest -q {case['tests']}` fails. Find the bug and fix it."
    flags = [*GUIDED, "--approve", "all", "--num-ctx", str(WINDOW)]
    with scratch_project(files, options, **ENVIRONMENT) as project, simulated_model(_clueless_reply) as server:
        track(project.root)
        git(project.root, *AUTHOR, "commit", "--quiet", "--no-verify", "--message", "Start")
        run = project.ask(prompt, flags, seconds, server.url, MODEL)
    lines = lines_of(files[case["path"]])
    shown = [_shows_the_fault(text_of(chat), case, lines) for chat in server.chats if not chat.get("format")]
    if any(shown[:1]):
        fault = ""
    elif any(shown[:3]):
        fault = SHOWN_SOON
    elif any(shown):
        fault = "shown later"
    else:
        fault = run.fault_or("never shown")
    return Result(fault, run.seconds)


def _shows_the_fault(request, case, lines):
    faulty = {number - 1 for number in case["lines"] if lines[number - 1].strip()}
    seen = sight_of(request, lines, span_of(*case["span"]), loosely=True).sure
    return bool(seen) and faulty <= seen


def _clueless_reply(body):
    """Ask for a repair where that is offered, take the first option elsewhere, and never write code."""
    schema = body.get("format")
    if isinstance(schema, dict):
        return json.dumps(_fill(schema))
    return "I do not know."


def _fill(schema):
    if "properties" in schema:
        return {key: _fill(part) for key, part in schema["properties"].items()}
    if "items" in schema:
        return [_fill(schema["items"])]
    if not schema.get("enum"):
        return {"string": "", "boolean": True}.get(str(schema.get("type")), 1)
    for wanted in ("repair", "change"):
        if wanted in schema["enum"]:
            return wanted
    return schema["enum"][0]
