"""What the tests show, added to the results of a reply's calls so that the model need not ask for it.

A failed run of tests ends with the definitions that are most suspect. A change that passed the project's check ends
with the tests that run it. If there are none, the user is told too.
"""

import shlex
from collections.abc import Callable
from dataclasses import replace

from treadle.agent.calls import Batch
from treadle.agent.review import Reviewed
from treadle.changes.changeset import ChangeSet
from treadle.events import Activity, Event, Notice, describe_untested
from treadle.project.evidence.findings import describe_covering, describe_suspects, find_covering_tests, investigate
from treadle.project.project import Project
from treadle.project.runners import only_runs_tests
from treadle.tools.result import CheckOutcome, CommandRun

_Emit = Callable[[Event], None]


async def add_evidence(batch: Batch, project: Project, emit: _Emit) -> Batch:
    results = []
    for result in batch.results:
        evidence = ""
        if result.check and batch.reviewed:
            evidence = await _about_check(result.check, batch.reviewed, project, emit)
        elif result.run and result.run.started and result.status == "failed":
            evidence = await _about_command(result.run, project, emit)
        results.append(replace(result, evidence=evidence))
    return replace(batch, results=results)


async def _about_command(run: CommandRun, project: Project, emit: _Emit) -> str:
    if run.command != project.checks.command and not only_runs_tests(run.command):
        return ""
    command = run.command
    if run.folder and run.folder != project.checks.workspace.root:
        command = f"cd {shlex.quote(str(run.folder))} && {command}"
    emit(Activity("Finding what the failing test ran"))
    return describe_suspects(await investigate(project, command, run.output, ChangeSet()))


async def _about_check(check: CheckOutcome, reviewed: Reviewed, project: Project, emit: _Emit) -> str:
    if not check.passed:
        emit(Activity("Finding what the failing test ran"))
        changes = reviewed.applied or reviewed.last_tried
        blamed = [] if check.failed_before else changes.paths
        return describe_suspects(await investigate(project, check.command, check.output, changes, blamed))
    if reviewed.verdict:
        return describe_covering(reviewed.verdict.functions)
    emit(Activity("Finding the tests that run the change"))
    functions = await find_covering_tests(project, reviewed.applied)
    if untested := describe_untested(functions):
        emit(Notice(f"`{check.command}` passes, but {untested}.", "warning"))
    return describe_covering(functions)
