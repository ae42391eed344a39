"""The project's check command: proposing one, and trying changes with it before they are approved."""

import asyncio
import hashlib
import os
import time
from contextlib import suppress
from dataclasses import dataclass, replace

from treadle.changes.changeset import ChangeSet
from treadle.config import Config, save_setting
from treadle.errors import TreadleError
from treadle.events import Verdict
from treadle.printable import without_key
from treadle.project.check_suggestion import suggested_check
from treadle.shell.output import closing_line, telling_lines
from treadle.shell.sandbox import Sandbox
from treadle.shell.trial import Replacement, run_trial
from treadle.workspace.folder import Workspace
from treadle.workspace.secrets import is_secret

REMEMBERED_SECONDS = 120
"""A verdict also rests on what is installed, which no look at the workspace can show."""

_PROPOSED = "check_proposed"


@dataclass(frozen=True, slots=True)
class _Tried:
    verdict: Verdict
    files: int
    """The workspace's fingerprint at the time."""
    until: float
    allowed_seconds: float | None
    """The time limit, if it ran into it."""


class Checks:
    def __init__(self, config: Config, workspace: Workspace) -> None:
        self.config = config
        self.workspace = workspace
        self.command = config.check_command
        self._sandbox = Sandbox(config, workspace.root, is_secret)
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
            why = (await self._sandbox.confiner()).no_overlays
        except TreadleError as error:
            return f"Changes cannot be tried before you approve them. {error}"
        return why and f"Changes cannot be tried before you approve them: {why}."

    async def trial(
        self, changes: ChangeSet, command: str | None = None, seconds: float | None = None
    ) -> Verdict | None:
        """How `command`, or the check command, does with `changes`. None if that cannot be tried.

        An empty set tries the workspace as it is. A run that takes more than `seconds` fails. Cancelling ends it.
        """
        command, seconds = command or self.command, seconds or self.config.command_timeout
        if not command or await self.unavailable():
            return None
        async with self._one_at_a_time:
            verdict = await self._verdict(changes, command, seconds)
            if verdict is None:
                return None
            if not changes:
                return replace(verdict, failed_before=not verdict.passed)
            # A pass is not kept waiting for a second run.
            unchanged = ChangeSet()
            before = await (self._known if verdict.passed else self._verdict)(unchanged, command, seconds)
            return replace(verdict, failed_before=not before.passed if before else None)

    def forget(self) -> None:
        """Something may have changed that the workspace's files do not show, as when a command installs a package."""
        self._tried.clear()

    async def close(self) -> None:
        await self._sandbox.close()

    @property
    def _proposed_key(self) -> str:
        return f"{_PROPOSED} {self.workspace.root}"

    async def _known(self, changes: ChangeSet, command: str, seconds: float) -> Verdict | None:
        self._tried = {key: tried for key, tried in self._tried.items() if tried.until > time.monotonic()}
        tried = self._tried.get(_key(changes, command))
        if tried is None or seconds > (tried.allowed_seconds or seconds):
            return None
        return tried.verdict if tried.files == await asyncio.to_thread(self._fingerprint, time.time_ns()) else None

    async def _verdict(self, changes: ChangeSet, command: str, seconds: float) -> Verdict | None:
        if known := await self._known(changes, command, seconds):
            return known
        began = time.time_ns()
        try:
            ran = await run_trial(self._sandbox, _replacements(changes), command, seconds)
        except (OSError, ValueError, TreadleError):
            return None
        if ran is None:
            return None
        outcome, output = ran[0], without_key(ran[1], self.config.api_key)
        if outcome.timed_out:
            output = f"{output}\nTimed out after {seconds:g} s.".lstrip()
        lines = telling_lines(output) if outcome.failed else tuple(filter(None, [closing_line(output)]))
        verdict = Verdict(command, not outcome.failed, outcome.seconds, lines, output=output)
        files = await asyncio.to_thread(self._fingerprint, began)
        limit = seconds if outcome.timed_out else None
        self._tried[_key(changes, command)] = _Tried(verdict, files, time.monotonic() + REMEMBERED_SECONDS, limit)
        return verdict

    def _fingerprint(self, since_ns: int) -> int:
        """Of the files that are not ignored. If one changed after `since_ns`, it matches no other fingerprint."""
        total, root = 0, str(self.workspace.root)
        for name in self.workspace.files():
            with suppress(OSError):
                info = os.lstat(f"{root}/{name}")
                total += hash((name, info.st_size, info.st_ctime_ns, since_ns * (info.st_ctime_ns >= since_ns)))
        return total


def _replacements(changes: ChangeSet) -> list[Replacement]:
    left = [Replacement(edit.moved_from, None, edit.moved_from) for edit in changes if edit.moved_from]
    return left + [
        Replacement(each.path, None if each.deleted else each.new, each.source, each.link) for each in changes
    ]


def _key(changes: ChangeSet, command: str) -> bytes:
    edits = [(each.path, each.source, each.deleted, hashlib.sha256(each.new).digest()) for each in changes]
    return hashlib.sha256(ascii((command, sorted(edits))).encode()).digest()
