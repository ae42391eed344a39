"""The sets whose scores are published, in the order of the table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tests.bench.scores import bugs, commits, intent, long_functions, repairs, tasks, wording
from tests.bench.scores.runs import TIMED_OUT, read_cases

TASK_PROGRAMS = ("bash", "node", "gcc")


@dataclass(frozen=True)
class CaseSet:
    name: str
    title: str
    cases: list
    play: Callable  # Given a case, the options and the time limit, it returns a Result.
    seconds: int  # The time limit for one case.
    needs_model: bool = True
    runs_the_command: bool = True
    is_published: bool = True  # One that is not runs only when --only names it.
    programs: tuple = ("bash",)
    noted_faults: tuple = (TIMED_OUT,)  # The table counts these.


def _tasks(name, title, file, play=tasks.play, seconds=180, is_published=True):
    return CaseSet(name, title, read_cases(file), play, seconds, is_published=is_published, programs=TASK_PROGRAMS)


def _long_functions(name, title):
    return CaseSet(
        name,
        title,
        read_cases(f"{name}.jsonl"),
        long_functions.play,
        seconds=240,
        is_published=False,
        programs=("node",),
        noted_faults=(long_functions.WRONG, TIMED_OUT),
    )


def _commits(hint, title):
    return CaseSet(
        f"commits-{hint}",
        title,
        read_cases("commits.jsonl"),
        partial(commits.play, hint=hint),
        seconds=60,
        needs_model=False,
        noted_faults=(commits.WRONG, TIMED_OUT),
    )


SETS = (
    _tasks("held-out", "Small tasks, held out", "tasks-held-out.jsonl"),
    _tasks("tasks", "Small tasks", "tasks.jsonl"),
    _tasks("tool-loop", "Small tasks in the tool loop", "tasks.jsonl", tasks.play_in_tool_loop, seconds=120),
    _tasks("more-tasks", "More small tasks", "tasks-more.jsonl", is_published=False),
    _long_functions("one-line", "One-line changes in long functions"),
    _long_functions("several-lines", "Changes to several lines of long functions"),
    CaseSet(
        "wording", "Telling a question, a change and a repair apart", read_cases("wording.jsonl"), wording.play, 180
    ),
    CaseSet("intent", "Saying whether a call was meant", intent.cases(), intent.play, 120, runs_the_command=False),
    CaseSet("repairs", "Repairs of QuixBugs programs", repairs.cases(), repairs.play, 120),
    _commits("definition", "Real commits, from the message, the file and the definition"),
    _commits("file", "Real commits, from the message and the file"),
    _commits("none", "Real commits, from the message alone"),
    CaseSet(
        "bugs",
        "Real bugs whose faulty lines are shown first",
        read_cases("bugs.jsonl"),
        bugs.play,
        seconds=300,
        needs_model=False,
        noted_faults=(bugs.SHOWN_SOON, TIMED_OUT),
    ),
)
