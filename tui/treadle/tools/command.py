"""`execute_command`: a shell command in the workspace, bare or in the sandbox, waited for or in the background."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from msgspec import Struct, structs

from treadle.changes.overlay import read_overlay
from treadle.config import Config
from treadle.errors import Refusal, TreadleError
from treadle.events import CommandProposal, Decision
from treadle.messages import Spellings
from treadle.printable import without_key
from treadle.shell.allowlist import prefix_of
from treadle.shell.bash import CommandEnd, Confine, run_bash, unconfined
from treadle.shell.denials import denied
from treadle.shell.feed import OutputFeed
from treadle.shell.jobs import Jobs
from treadle.shell.output import Printout
from treadle.shell.process import shortened
from treadle.shell.reading import as_reading
from treadle.shell.sandbox import Sandbox
from treadle.shell.whole_output import WholeOutput
from treadle.tools.base import Caption, DryRun, DryRunner, Pending, Scope, Tool
from treadle.tools.jobs import job_report, job_tools
from treadle.tools.read_only import names_something_hidden, was_hindered, with_hidden_files_named
from treadle.tools.result import CommandRun, Result
from treadle.tools.typed import CWD_SPELLINGS, Flag, Unlisted, typed_tool
from treadle.workspace.secrets import is_secret

MAX_COMMAND_BYTES = 100_000
MAX_TIMEOUT_SECONDS = 3600

_ENDS_IN_AMPERSAND = re.compile(r"(?<![&>|])&(\s|$)")
_ROOM_FOR_NOTES = 600
_CANNOT_EXECUTE, _NOT_FOUND = 126, 127
_NEW_REPOSITORY = (
    "\n[This command made .git. Its config and hooks can run programs, so read them before you use git.]\n"
)
_SPELLINGS = Spellings(
    "bash sh shell run exec execute terminal run_command run_shell run_shell_command shell_command "
    "execute_bash exec_command execute_shell run_terminal_cmd run_terminal_command run_in_terminal",
    {
        "command": "cmd command_line script shell_command",
        "cwd": CWD_SPELLINGS,
        "background": "run_in_background is_background",
    },
)


class CommandArguments(Struct):
    command: str
    cwd: str = ""
    background: Flag = False
    timeout: int | None = None
    # Another spelling keeps its name when a model sends it beside ours, which it may have left empty.
    workdir: Unlisted = None
    working_dir: Unlisted = None
    working_directory: Unlisted = None
    directory: Unlisted = None
    dir: Unlisted = None
    run_in_background: Unlisted = None
    is_background: Unlisted = None

    @property
    def folder(self) -> str:
        other = self.workdir or self.working_dir or self.working_directory or self.directory or self.dir
        return str(self.cwd or other or ".")

    @property
    def in_background(self) -> bool:
        flags = (self.background, self.run_in_background, self.is_background)
        return any(flag in (True, "true", "True") for flag in flags)


def command_tools(config: Config, jobs: Jobs) -> list[Tool]:
    """`execute_command`, and then the tools for the jobs that it starts."""

    async def prepare(arguments: CommandArguments, scope: Scope) -> Result | Pending:
        command = _checked(arguments.command)
        invocation = _Invocation(
            _with_timeout(config, arguments.timeout),
            jobs,
            scope,
            _folder(arguments.folder, scope),
            arguments.in_background,
        )
        if scope.planning:
            return await invocation.pending_in_plan_mode(command)
        proposal = CommandProposal(
            command, str(invocation.folder), prefix_of(command), background=invocation.background
        )
        return invocation.pending(proposal)

    execute = typed_tool(
        "execute_command",
        "Run a shell command. Use background for servers. timeout is in seconds.",
        CommandArguments,
        prepare,
        kind="run",
        caption=Caption("run", "command"),
        spellings=_SPELLINGS,
    )
    return [execute, *job_tools(config, jobs)]


@dataclass(frozen=True, slots=True)
class _Invocation:
    """Where and how a call wants its command run."""

    config: Config
    jobs: Jobs
    scope: Scope
    folder: Path
    background: bool

    @property
    def sandbox(self) -> Sandbox:
        return self.jobs.sandbox(self.config, self.scope.workspace.root, is_secret)

    def pending(self, proposal: CommandProposal) -> Pending:
        command = proposal.command

        async def apply(decision: Decision) -> Result:
            run = _Invocation.run_confined if decision.sandboxed else _Invocation.run
            return await self.run_as_decided(command, decision, run)

        if self.background:
            return Pending(proposal, apply)
        dry_runner = DryRunner(self._can_dry_run, partial(self._dry_run, proposal))
        return Pending(proposal, apply, partial(self._read, command), dry_runner)

    async def pending_in_plan_mode(self, command: str) -> Pending:
        """Whoever approves it, it runs only in the read-only sandbox."""
        if self.background or not as_reading(command):
            raise Refusal("In plan mode only commands that read may run, such as git log or ls. Put this in the plan.")
        try:
            await self.sandbox.confiner()
        except TreadleError as error:
            raise Refusal(f"No command can run in plan mode here, so use the tools that read. {error}") from None
        proposal = CommandProposal(command, str(self.folder), reason="In plan mode it runs in the read-only sandbox.")
        apply = partial(self.run_as_decided, command, run=_Invocation.run_read_only)
        return Pending(proposal, apply, partial(self.run_read_only, command))

    async def run_as_decided(
        self, command: str, decision: Decision, run: Callable[["_Invocation", str], Awaitable[Result]]
    ) -> Result:
        """Run the command, or what the user made of it."""
        if decision.text is None or decision.text.strip() == command:
            return await run(self, command)
        edited = decision.text.strip()
        if not edited:
            return Result("The user erased the command, so nothing ran.", "not run", "refused")
        notice = f"The user changed the command. What ran was: {shortened(edited, self.scope.budget // 4)}\n"
        smaller_scope = replace(self.scope, budget=self.scope.budget - len(notice))
        result = await run(replace(self, scope=smaller_scope), edited)
        return replace(_introduced(result, notice), summary=f"edited, {result.summary}")

    async def run(self, command: str, confine: Confine = unconfined) -> Result:
        if not self.background:
            return await run_command(command, self.config, self.folder, self.scope.budget, self.scope.output, confine)
        job = self.jobs.start(command, self.folder, confine, sandboxed=confine is not unconfined)
        return await job_report(job, self.config, self.scope)

    async def run_confined(self, command: str) -> Result:
        """If the sandbox seems to be why it fails, the user is asked whether to run it again outside."""
        repository = self.scope.workspace.root / ".git"
        had_repository = repository.exists()
        need = None
        try:
            await self.sandbox.confiner()
            result = await self.run(command, self.sandbox.confine(job=self.background))
            if repository.exists() and not had_repository:
                self.scope.output(_NEW_REPOSITORY)
            if result.status == "failed" and result.run:
                need = denied(result.run.output, await self.sandbox.view(), self.folder)
        except Refusal:
            raise
        except TreadleError as error:
            return _not_started(command, error)
        if not need:
            return result
        return await self._offer_outside(command, result, need.words)

    async def _offer_outside(self, command: str, failure: Result, need: str) -> Result:
        reason = f"It failed in the sandbox, and seems to need {need}. Run it again outside the sandbox?"
        decision = await self.scope.ask(CommandProposal(command, str(self.folder), reason=reason))
        if decision.approved and not decision.sandboxed:
            self.scope.output("\n[again, outside the sandbox]\n")
            result = await self.run_as_decided(command, decision, _Invocation.run)
            return replace(result, summary=f"outside the sandbox, {result.summary}")
        body = f"{failure.body}\nIt ran in a sandbox and seems to need {need}. It may not run outside."
        return replace(failure, body=body, advice="Do without it, or tell the user.", note=decision.note)

    async def run_read_only(self, command: str) -> Result:
        result = await self.run(command, self.sandbox.confine("reading"))
        if result.run is None or not result.run.output:
            return result
        return with_hidden_files_named(result, await self.sandbox.view("reading"), self.sandbox.guarded.top)

    async def _read(self, command: str) -> Result | None:
        """The result in the read-only sandbox. None if the command may do more than read, or needs what is hidden."""
        reading = as_reading(command)
        if reading is None:
            return None
        try:
            view = await self.sandbox.view("reading")
        except TreadleError:
            return None
        project = self.sandbox.guarded.top
        if names_something_hidden(reading, view, self.folder, project):
            return None
        result = await self.run(command, self.sandbox.confine("reading"))
        if was_hindered(result, view, self.folder, project):
            self.scope.output("\n[The read-only sandbox was in its way. Nothing was changed.]\n")
            return None
        return with_hidden_files_named(result, view, project)

    async def _can_dry_run(self) -> bool:
        try:
            return not (await self.sandbox.confiner()).no_overlays
        except TreadleError:
            return False

    async def _dry_run(self, proposal: CommandProposal, decision: Decision) -> DryRun | Pending:
        try:
            return await self._run_on_overlay(proposal.command, decision)
        except (TreadleError, OSError) as error:
            reason = f"The dry run changed nothing and has no diff: {str(error).rstrip('.')}. Run the command itself?"
        original = self.pending(proposal)

        async def apply(second: Decision) -> Result:
            return await original.apply(replace(second, text=second.text or decision.text))

        return Pending(CommandProposal(decision.text or proposal.command, proposal.folder, reason=reason), apply)

    async def _run_on_overlay(self, command: str, decision: Decision) -> DryRun:
        """Raises a TreadleError that says why, if the sandbox was in its way or what it wrote cannot be reviewed."""
        if not await self._can_dry_run():
            raise TreadleError("this system cannot lay an overlay over the workspace")
        # The other half of the budget is for the diff.
        halved = replace(self, scope=replace(self.scope, budget=self.scope.budget // 2))
        began = time.time_ns()
        async with self.sandbox.layers() as layers:
            run = partial(_Invocation.run, confine=self.sandbox.confine("dry run", layers=layers))
            result = await halved.run_as_decided(command, decision, run)
            if result.status == "failed" and result.run:
                need = denied(result.run.output, await self.sandbox.view("dry run"), self.folder)
                if need:
                    raise TreadleError(f"it seems to need {need.words}")
            encoding = self.scope.workspace.encoding
            written = await asyncio.to_thread(read_overlay, layers / "upper", self.sandbox.root, encoding, began)
        return DryRun(result, written)


async def run_command(
    command: str, config: Config, folder: Path, budget: int, show: Callable[[str], None], confine: Confine = unconfined
) -> Result:
    """Run `command` to its end. The result takes at most `budget` characters, and `show` gets output as it comes."""
    kept = Printout(budget - _ROOM_FOR_NOTES)
    whole = WholeOutput()
    shown = OutputFeed(lambda text: show(without_key(text, config.api_key)))

    def take(data: bytes) -> None:
        kept.add(data)
        whole.add(data)
        shown.add(data)

    try:
        end = await run_bash(command, folder, config.command_timeout, take, confine)
    except (OSError, ValueError, TreadleError) as error:
        return _not_started(command, error)
    finally:
        shown.flush()
    # The sandbox takes its background processes with it, so only the command's text shows that there were any.
    if confine is not unconfined and _ENDS_IN_AMPERSAND.search(command) and "wait" not in command:
        end = replace(end, left_behind=True)
    output = without_key(kept.text(), config.api_key)
    body = f"{_ending(end, config.command_timeout)}\n{output or '(no output)'}"
    run = CommandRun(command, output, started=end.code not in (_CANNOT_EXECUTE, _NOT_FOUND), folder=folder)
    if whole.size > budget - _ROOM_FOR_NOTES:
        run = replace(run, uncut=whole)
    return Result(body, end.summary, "failed" if end.failed else "ok", run=run)


def _not_started(command: str, error: Exception) -> Result:
    body = f"The command could not start: {str(error).rstrip('.')}."
    run = CommandRun(command, started=False, first_line=None)
    return Result(body, "could not start", "failed", advice="Tell the user.", run=run)


def _introduced(result: Result, lines: str) -> Result:
    """The result with whole `lines` above its body."""
    run = result.run
    if run and run.first_line is not None:
        run = replace(run, first_line=run.first_line + lines.count("\n"))
    return replace(result, body=lines + result.body, run=run)


def _checked(command: str) -> str:
    if not command.strip() or "\0" in command:
        raise Refusal('Give the command as one string of text, such as "ls -l".')
    if len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
        raise Refusal(f"The command is over {MAX_COMMAND_BYTES:,} bytes. Write it to a script, then run that.")
    return command.strip()


def _with_timeout(config: Config, seconds: int | None) -> Config:
    if seconds is None or seconds <= 0:
        return config
    longest = max(MAX_TIMEOUT_SECONDS, config.command_timeout)
    return structs.replace(config, command_timeout=min(seconds, longest))


def _folder(name: str, scope: Scope) -> Path:
    folder = scope.workspace.resolve(name)
    with suppress(OSError):
        if folder.is_dir() and folder.is_relative_to(scope.workspace.root):
            return folder
    raise Refusal(f"{name} is not a folder, so nothing ran. Give a folder of the workspace as cwd, or leave cwd out.")


def _ending(end: CommandEnd, seconds: float) -> str:
    if end.timed_out:
        return f"Timed out after {seconds:g} s and was ended. Run something that finishes sooner, or use background."
    if end.code < 0:
        return f"Killed by signal {-end.code}."
    ending = f"Exit code {end.code}."
    if end.pipe_code and not end.code:
        ending = f"Exit code {end.pipe_code} inside a pipe, whose last command gave 0."
    if end.left_behind:
        ending += " A background process was ended. To keep one, set background to true."
    return ending
