"""Measures the published scores, and prints them as a Markdown table.

    make scores ARGS="--host http://127.0.0.1:11434 --model NAME"

The host is an Ollama server. The table goes to standard output, and each case's result to standard error as it comes.
Results are kept by commit, model and set, so the same command goes on where it was stopped. To measure afresh, name a
new file with --results. Without --model, only the sets that need none are run.

The public repositories that the cases come from are cloned from GitHub into .cache/bench, unless --repos has them.
The tasks' checks need bash, node and gcc. Code that the model writes is run on this machine, and in the repairs so is
any command that it asks for. Use a machine or a container where that can do no harm.
"""

import argparse
import os
import re
import shutil
import statistics
import sys
from pathlib import Path

from tests.bench.figures import table
from tests.bench.installs import CACHE, require
from tests.bench.scores import ollama
from tests.bench.scores.conditions import hardware, subject_of
from tests.bench.scores.repositories import clone_of
from tests.bench.scores.results import Results
from tests.bench.scores.runs import CannotMeasure
from tests.bench.scores.sets import SETS
from tests.support.driver import TREADLE

NAMES = [case_set.name for case_set in SETS]
HEADS = ["Set", "Model", "Score", "Of the rest", "Limit a case", "Median time"]


def set_names(text):
    """An argparse type. `commits` stands for every set whose name begins with `commits-`."""
    names = []
    for word in text.lower().replace(",", " ").split():
        matching = [name for name in NAMES if name == word or name.startswith(f"{word}-")]
        if not matching:
            raise argparse.ArgumentTypeError(f"there is no set {word}. Choose from {', '.join(NAMES)}")
        names += matching
    return names


def url(text):
    if "://" not in text:
        text = f"http://{text}"
    return text.rstrip("/")


def command_path(text):
    """The command is run in other folders, so a relative path would not find it."""
    return str(Path(shutil.which(text) or text).absolute())


def parse(arguments):
    parser = argparse.ArgumentParser(
        prog="python -m tests.bench.scores", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--host", metavar="URL", type=url, default="http://127.0.0.1:11434", help="default: %(default)s")
    add("--model", metavar="NAME", help="a model on that server")
    add("--only", metavar="SET,…", type=set_names, help=", ".join(NAMES))
    add("--cases", metavar="PATTERN", default="", help="run only the cases whose id matches")
    add("--repos", metavar="DIR", type=Path, help="holds clones as owner+name/repo, owner+name or name")
    add("--results", metavar="FILE", type=Path, default=CACHE / "scores.jsonl", help="default: %(default)s")
    add("--treadle", metavar="PATH", type=command_path, default=TREADLE, help="measure another installed version")
    add("--hardware", metavar="TEXT", help="what to say of the hardware, if the model runs on another machine")
    add("--verbose", action="store_true", help="show what treadle prints")
    return parser.parse_args(arguments)


def say(text):
    print(text, file=sys.stderr, flush=True)


def obstacle_to(case_set, options):
    """Why the set cannot be measured with these options, or an empty text."""
    if case_set.needs_model and not options.model:
        return "it needs --model"
    if not case_set.runs_the_command and options.treadle != TREADLE:
        return "it measures only this checkout, and not --treadle"
    return ""


def plan(options):
    """Each set to measure, with its cases."""
    names = options.only or [case_set.name for case_set in SETS if case_set.is_published]
    chosen = []
    for case_set in SETS:
        cases = [case for case in case_set.cases if re.search(options.cases, case["id"])]
        if case_set.name not in names or not cases:
            continue
        obstacle = obstacle_to(case_set, options)
        if obstacle:
            say(f"Leaving out {case_set.name}: {obstacle}.")
        else:
            chosen.append((case_set, cases))
    if not chosen:
        raise CannotMeasure("There is no case to run. See --model, --only and --cases.")
    return chosen


def prepare(chosen, options, results):
    """Find out now what is missing, and not after an hour."""
    require("git")
    needs_model = False
    for case_set, cases in chosen:
        for case in cases:
            if results.find(case_set, case):
                continue
            require(*case_set.programs)
            needs_model |= case_set.needs_model
            if "repo" in case:
                clone_of(case["repo"], options.repos)
    if needs_model:
        say(f"Loading {options.model}")
        ollama.load(options.host, options.model)


def measure(case_set, cases, options, results):
    """The results of the cases. Those that were not kept from before are run."""
    found = []
    for number, case in enumerate(cases, 1):
        result = results.find(case_set, case)
        origin = " (kept)"
        if result is None:
            origin = ""
            result = case_set.play(case, options, case_set.seconds)
            # Neither a server that went away nor other code must be kept as this commit's failure.
            if result.fault and case_set.needs_model:
                ollama.version(options.host)
            results.subject.require_unchanged()
            results.add(case_set, case, result)
        place = f"{case_set.name} {number}/{len(cases)}"
        say(f"{place:<25} {result.seconds:6.1f} s  {case['id']}: {result.fault or 'right'}{origin}")
        found.append(result)
    return found


def row_of(case_set, results, options):
    faults = [result.fault for result in results]
    title = case_set.title
    if len(results) < len(case_set.cases):
        title += f" (part of {len(case_set.cases)})"
    model = "simulated"
    if case_set.needs_model:
        model = options.model
    score = f"{faults.count('')} of {len(results)}"
    notes = [f"{faults.count(fault)} {fault}" for fault in case_set.noted_faults if fault in faults]
    median = statistics.median(result.seconds for result in results)
    return [title, model, score, ", ".join(notes), f"{case_set.seconds} s", f"{median:.1f} s"]


def conditions_of(subject, chosen, options):
    lines = [f"Measured: {subject}."]
    if any(case_set.needs_model for case_set, _ in chosen):
        lines.append(f"Model: {ollama.describe(options.host, options.model)}.")
    lines.append(f"Hardware: {options.hardware or hardware()}.")
    if sys.platform == "linux" and not shutil.which("bwrap"):
        lines.append("bubblewrap was not on the PATH, so there was no sandbox.")
    return "\n".join(lines)


def main(arguments=None):
    options = parse(arguments)
    chosen = plan(options)
    subject = subject_of(options.treadle)
    conditions = conditions_of(subject, chosen, options)
    say(f"{conditions}\nLoad average: {os.getloadavg()[0]:.1f}. Results are kept in {options.results}.")
    results = Results(options.results, subject, options.model)
    prepare(chosen, options, results)
    rows = []
    for case_set, cases in chosen:
        row = row_of(case_set, measure(case_set, cases, options, results), options)
        say(" | ".join(row))
        rows.append(row)
    print(table(HEADS, rows), conditions, sep="\n\n")


if __name__ == "__main__":
    try:
        main()
    except CannotMeasure as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        say("Stopped. The same command goes on from here.")
        sys.exit(130)
