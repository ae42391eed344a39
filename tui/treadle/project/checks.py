"""The project's check command: proposing one, and trying changes with it before they are approved.

A *trial* runs the command on a throwaway view of the workspace that has the changes in it. When it fails, the workspace
is tried as it is too, so that the verdict can say whether the changes are to blame. Verdicts are remembered for a short
while, as long as no file changes.

A trial also watches the functions that its changes touch, so that the verdict can say which tests ran them.
"""

import asyncio
import hashlib
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from treadle.changes.changeset import ChangeSet
from treadle.config import Config, save_setting
from treadle.errors import TreadleError
from treadle.events import Verdict
from treadle.printable import without_key
from treadle.project.check_suggestion import suggested_check
from treadle.project.evidence.covering import changed_functions, tests_of, watch_for
from treadle.shell.bash import unconfined
from treadle.shell.coverage import Coverage, Watch
from treadle.shell.denials import needs_in
from treadle.shell.output import closing_line, telling_lines
from treadle.shell.sandbox import Sandbox
from treadle.shell.trial import Replacement, TrialEnd, run_trial
from treadle.tools.command import run_command
from treadle.tools.result import Result
from treadle.workspace.folder import Workspace
from treadle.workspace.stamps import CHANGED, stamp_of

REMEMBERED_SECONDS = 120
"""A verdict also rests on what is installed, which no look at the workspace can show."""
WATCHED_SECONDS = 30
"""The limit on a run that only gathers coverage. What its tests have run by then still counts."""

_PROPOSED = "check_proposed"


@dataclass(frozen=True, slots=True)
class _Tried:
    verdict: Verdict
    files: int
    """The workspace's fingerprint at the time."""
    until: float
    allowed_seconds: float | None
    """The time limit, if it ran into it."""
    coverage: Coverage | None
    """What each test ran, if every file was watched."""
    was_watched: bool = False


class Checks:
    def __init__(self, config: Config, workspace: Workspace, sandbox: Sandbox) -> None:
        self.config = config
        self.workspace = workspace
        self.command = config.check_command
        self.sandbox = sandbox
        self.is_slow = False
        """Whether a trial of the check has once taken too long to be waited for before a review."""
        self._told_unavailable = ""
        self._tried: dict[bytes, _Tried] = {}
        self._one_at_a_time = asyncio.Lock()

    def suggestion(self) -> str | None:
        """A command to propose, until the user has accepted or declined one for this project."""
        if self.command or self.config.state.get(self._proposed_key):
            return None
        return suggested_check(self.workspace)

    def accept(self, command: str) -> None:
        self.command = command.strip()
        save_setting(self.config.folders, "check_command", self.command, project=self.workspace.root)
        self.decline()

    def decline(self) -> None:
        self.config.state.set(self._proposed_key, True)

    async def unavailable(self) -> str:
        """Why no change can be tried here, as whole sentences. Empty if one can."""
        try:
            why = (await self.sandbox.confiner()).no_overlays
        except TreadleError as error:
            return f"Changes cannot be tried before you approve them. {error}"
        if why:
            return f"Changes cannot be tried before you approve them: {why}."
        return ""

    def can_view(self, changes: ChangeSet) -> bool:
        """The throwaway view is of the workspace's own folder, so it cannot hold a change to an added one."""
        return not any(path.startswith("/") for path in changes.paths)

    async def take_unavailable(self) -> str:
        """Like `unavailable`, but each cause is given only once."""
        cause = await self.unavailable()
        if cause == self._told_unavailable:
            return ""
        self._told_unavailable = cause
        return cause

    async def trial(
        self, changes: ChangeSet, command: str | None = None, seconds: float | None = None, watch_all: bool = False
    ) -> Verdict | None:
        """How `command`, or the check command, does with `changes`. None if that cannot be tried.

        An empty set tries the workspace as it is. A run that takes more than `seconds` fails. Cancelling ends it.
        With `watch_all`, a call of `coverage` that follows needs no run of its own.
        """
        command = command or self.command
        seconds = seconds or self.config.command_timeout
        if not command or await self.unavailable():
            return None
        async with self._one_at_a_time:
            verdict = await self._verdict(changes, command, seconds, watch_all)
            if verdict is None:
                return None
            if not changes:
                return replace(verdict, failed_before=not verdict.passed)
            if verdict.passed:
                # A pass is not kept waiting for a second run.
                remembered = await self._remembered(ChangeSet(), command, seconds)
                before = remembered.verdict if remembered else None
            else:
                before = await self._verdict(ChangeSet(), command, seconds)
            if before is None:
                return replace(verdict, failed_before=None)
            if before.passed and not verdict.passed:
                verdict = await self._confirm_unwatched(verdict, changes, seconds)
            verdict = replace(verdict, failed_before=not before.passed)
            if verdict.passed or before.passed:
                return verdict
            return await self._with_need(verdict, before)

    def open_for_trials(self, name: str) -> None:
        """Let trials read a likely secret of the workspace. The model's commands still cannot."""
        self.sandbox.opened_for_trials.append(self.sandbox.root / name)
        self.forget()

    async def coverage(self, changes: ChangeSet, command: str, watch: Watch) -> Coverage:
        """What each test of `command` runs with `changes`. Empty where that cannot be had."""
        if await self.unavailable():
            return Coverage()
        async with self._one_at_a_time:
            remembered = await self._remembered(changes, command, WATCHED_SECONDS)
            if remembered and remembered.coverage:
                return remembered.coverage
            ran = await self._run_trial(changes, command, WATCHED_SECONDS, watch)
        if ran is None:
            return Coverage()
        return ran.coverage

    def forget(self) -> None:
        """Something may have changed that the workspace's files do not show, as when a command installs a package."""
        self._tried.clear()

    async def run(self, budget: int, show: Callable[[str], None], sandboxed: bool) -> Result:
        """Run the check in the workspace itself. In the sandbox, it never offers to leave it."""
        confine = self.sandbox.confine() if sandboxed else unconfined
        return await run_command(self.command, self.config, self.workspace.root, budget, show, confine)

    @property
    def _proposed_key(self) -> str:
        return f"{_PROPOSED} {self.workspace.root}"

    async def _confirm_unwatched(self, failure: Verdict, changes: ChangeSet, seconds: float) -> Verdict:
        """A test may notice the probe that gathers coverage, so a change is blamed only by a run without one."""
        key = _key(changes, failure.command)
        tried = self._tried.get(key)
        if tried is None or not tried.was_watched or tried.allowed_seconds is not None:
            return failure
        ran = await self._run_trial(changes, failure.command, seconds, None)
        verdict = failure
        if ran and not ran.end.failed:
            verdict = self._verdict_of(ran, failure.command, seconds)
        self._tried[key] = replace(tried, verdict=verdict, was_watched=False)
        return verdict

    async def _with_need(self, verdict: Verdict, before: Verdict) -> Verdict:
        """Add what the sandbox kept from both runs. What only the change asks for is never offered to it."""
        root = self.sandbox.root
        view = await self.sandbox.view("trial")
        needs = needs_in(verdict.output, view, root)
        for need in needs_in(before.output, view, root):
            if need.kind == "path" and need in needs and need.path:
                if need.path.is_relative_to(root) and need.path.is_file():
                    name = str(need.path.relative_to(root))
                    return replace(verdict, needs=name, needed_file=name)
                return replace(verdict, needs=need.words)
        for need in needs_in("\n".join(before.lines), view, root):
            if need.kind == "network" and need in needs:
                return replace(verdict, needs=need.words)
        return verdict

    async def _remembered(self, changes: ChangeSet, command: str, seconds: float) -> _Tried | None:
        self._tried = {key: tried for key, tried in self._tried.items() if tried.until > time.monotonic()}
        tried = self._tried.get(_key(changes, command))
        if tried is None:
            return None
        has_more_time_now = tried.allowed_seconds is not None and seconds > tried.allowed_seconds
        if has_more_time_now:
            return None
        if tried.files != await asyncio.to_thread(self._fingerprint, time.time_ns()):
            return None
        return tried

    async def _run_trial(
        self, changes: ChangeSet, command: str, seconds: float, watch: Watch | None
    ) -> TrialEnd | None:
        if not self.can_view(changes):
            return None
        try:
            return await run_trial(self.sandbox, _replacements(changes), command, seconds, watch)
        except (OSError, ValueError, TreadleError):
            return None

    async def _verdict(
        self, changes: ChangeSet, command: str, seconds: float, watch_all: bool = False
    ) -> Verdict | None:
        if remembered := await self._remembered(changes, command, seconds):
            return remembered.verdict
        began = time.time_ns()
        functions = await asyncio.to_thread(changed_functions, changes)
        watch = Watch() if watch_all else watch_for(functions)
        ran = await self._run_trial(changes, command, seconds, watch)
        if ran is None:
            return None
        verdict = replace(self._verdict_of(ran, command, seconds), functions=tests_of(functions, ran.coverage))
        files = await asyncio.to_thread(self._fingerprint, began)
        limit = seconds if ran.end.timed_out else None
        coverage = ran.coverage if watch_all else None
        until = time.monotonic() + REMEMBERED_SECONDS
        self._tried[_key(changes, command)] = _Tried(
            verdict, files, until, limit, coverage, was_watched=watch is not None
        )
        return verdict

    def _verdict_of(self, ran: TrialEnd, command: str, seconds: float) -> Verdict:
        outcome, output = ran.end, ran.output
        output = without_key(output, self.config.api_key)
        if outcome.timed_out:
            output = f"{output}\nTimed out after {seconds:g} s.".lstrip()
        lines: tuple[str, ...] = ()
        if outcome.failed:
            lines = telling_lines(output)
        elif last_line := closing_line(output):
            lines = (last_line,)
        return Verdict(command, not outcome.failed, outcome.seconds, lines, output=output)

    def _fingerprint(self, since_ns: int) -> int:
        """A hash of the files that are not ignored. If one changed after `since_ns`, it matches no other."""
        total, root = 0, str(self.workspace.root)
        for name in self.workspace.files():
            with suppress(OSError):
                stamp = stamp_of(os.lstat(f"{root}/{name}"))
                total += hash((name, stamp))
                if stamp[CHANGED] >= since_ns:
                    total += since_ns
        return total


def _replacements(changes: ChangeSet) -> list[Replacement]:
    # A path that a file moves away from is emptied first, since another file may move to it.
    replacements = [Replacement(edit.moved_from, None, edit.moved_from) for edit in changes if edit.moved_from]
    for edit in changes:
        data = None if edit.deleted else edit.new
        replacements.append(Replacement(edit.path, data, edit.source, edit.link, edit.with_folder))
    return replacements


def _key(changes: ChangeSet, command: str) -> bytes:
    edits = [(e.path, e.source, e.deleted, e.with_folder, hashlib.sha256(e.new).digest()) for e in changes]
    return hashlib.sha256(ascii((command, sorted(edits))).encode()).digest()
