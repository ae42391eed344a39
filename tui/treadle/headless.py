"""`treadle run`: one prompt or one slash command, without the screen."""

import asyncio
import json
import re
import signal
import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from treadle import events
from treadle.changes.changeset import ChangeSet
from treadle.changes.edit import FileEdit
from treadle.changes.git_diff import git_diff
from treadle.commands import BY_NAME, UnknownCommand, run_slash
from treadle.commands.base import User
from treadle.config import Config
from treadle.errors import TreadleError
from treadle.events import (
    ActionProposal,
    CommandProposal,
    Decision,
    Enclosures,
    Event,
    FileProposal,
    Finished,
    Notice,
    Proposal,
)
from treadle.messages import Message, Text
from treadle.printable import printable, revealed
from treadle.quoting import fenced
from treadle.slash import Slash, parse_slash

if TYPE_CHECKING:
    from treadle.agent.agent import Agent, Session

EXIT_CODES = {"done": 0, "error": 1, "step_limit": 3, "loop": 3, "bad_replies": 3, "unchanged": 3, "stopped": 130}

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


async def run(
    config: Config, root: Path, prompt: str, session: "Session | None", as_json: bool, piped: str = ""
) -> int:
    """`piped` is what came on standard input: the prompt itself, or a text to go with it."""
    # `treadle diff` and `treadle undo` print through this module, and should not wait for the agent to load.
    from treadle.wiring import build_agent

    output = JsonOutput() if as_json else TextOutput()

    async def refuse(proposal: Proposal) -> Decision:
        output.refused(proposal)
        return Decision(False)

    agent = build_agent(config, root, refuse, session)
    agent.note_pasted(piped)
    enclosures = Enclosures()
    if piped and piped != prompt:
        enclosures = Enclosures(texts=(f"Standard input:\n{fenced(piped)}",))
    try:
        ending = await _answer(agent, prompt, enclosures, output, is_resumed=session is not None)
    finally:
        await agent.close()
    return EXIT_CODES[ending.reason]


async def _answer(agent: "Agent", prompt: str, enclosures: Enclosures, output: "Output", is_resumed: bool) -> Finished:
    slash = parse_slash(prompt)
    if not slash:
        return await _follow(agent, agent.run(prompt, enclosures), output)
    user = ShellUser(output, agent, enclosures)
    command = asyncio.create_task(_run_command(agent, slash, user, is_resumed))
    for number in _STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, command.cancel)
    try:
        await command
        ending = Finished("done")
    except TreadleError as error:
        ending = Finished("error", str(error))
    except asyncio.CancelledError:
        ending = Finished("stopped")
    if user.turn and ending.reason == "done":
        return await _follow(agent, user.turn, output)
    # A turn would have told of these, such as a write that was put right after a crash.
    for text in agent.history.journal.notices:
        output.event(Notice(text, "warning"))
    output.event(ending)
    return ending


async def _run_command(agent: "Agent", slash: Slash, user: "ShellUser", is_resumed: bool) -> None:
    command = BY_NAME.get(slash.name)
    if command and command.needs_session and not is_resumed:
        raise TreadleError(f"/{slash.name} works on an earlier session. Add --continue, or --resume ID.")
    try:
        await run_slash(agent, slash, user)
    except UnknownCommand:
        # A script's prompt may well start with a path, as in "/tmp is full". The turn warns if it does not.
        await user.send(slash.text)
    if command and command.is_transient and not user.turn:
        user.output.event(Notice(f"What /{slash.name} sets ends with this run.", "warning"))


async def _follow(agent: "Agent", turn: AsyncGenerator[Event], output: "Output") -> Finished:
    for number in _STOP_SIGNALS:
        asyncio.get_running_loop().add_signal_handler(number, agent.stop)
    async with aclosing(turn):
        async for event in turn:
            output.event(event)
    assert isinstance(event, Finished)
    return event


class ShellUser(User):
    """Someone who cannot be asked anything. A turn that the command asks for is left in `turn`."""

    is_present = False

    def __init__(self, output: "Output", agent: "Agent | None" = None, enclosures: Enclosures | None = None) -> None:
        self.output = output
        self.turn: AsyncGenerator[Event] | None = None
        self._agent = agent
        self._enclosures = enclosures

    async def say(self, text: str) -> None:
        self.output.say(text)

    async def show(self, title: str, changes: ChangeSet) -> None:
        if not changes:
            self.output.event(Notice("The session has no changes in force."))
        for edit in changes:
            self.output.diff(edit)

    async def confirm(self, question: str, detail: str, changes: ChangeSet | None = None) -> bool:
        """Only `--approve all` gives a yes. Otherwise the command fails, so that a script sees that it was not done."""
        if self._agent and self._agent.overview().approve == "all":
            return True
        for edit in changes or ():
            self.output.diff(edit)
        raise TreadleError(f"{question}\n{detail}\nNobody can be asked here. To answer yes, use --approve all.")

    async def edit_commit_message(self, message: str, changes: ChangeSet, notes: list[str]) -> str:
        return message

    async def send(self, prompt: str) -> None:
        assert self._agent, "only `treadle run` starts turns"
        self.turn = self._agent.run(prompt, self._enclosures)

    async def follow(self, doing: str, events: AsyncGenerator[Event]) -> None:
        self.turn = events


class TextOutput:
    """The answer on stdout, and progress on stderr."""

    def __init__(self) -> None:
        # Only a person is served by a stream. A pipe gets the answer alone, once it is known to be the answer.
        self._live = sys.stdout.isatty()
        self._streamed = False
        self._captions: dict[str, str] = {}

    def event(self, event: Event) -> None:
        match event:
            case Text(text) if self._live:
                self._streamed = True
                print(printable(text), end="", flush=True)
            case events.Replied(message):
                self._end_reply(message)
            case events.CallStarted(call, has_row=True):
                self._captions[call.id] = event.caption
            case events.CallOutput(_, text):
                print(printable(text), end="", file=sys.stderr)
            case events.CallFinished():
                self._end_call(event)
            case events.Withdrawn():
                self._progress(f"treadle: {event.text}")
            case events.Plan(steps):
                self._progress("\n".join(map(_step_line, steps)))
            case events.Activity(text) if self._live:
                self._progress(f"… {text}")
            case Notice(text) | Finished(_, text) if text:
                self._progress(f"treadle: {text}")

    def say(self, text: str) -> None:
        print(printable(text), flush=True)

    def diff(self, edit: FileEdit) -> None:
        """A pipe gets the exact bytes, which `git apply` takes."""
        patch = git_diff(edit)
        if self._live:
            print(printable(patch.decode(errors="replace")), end="")
        else:
            sys.stdout.buffer.write(patch)

    def refused(self, proposal: Proposal) -> None:
        if isinstance(proposal, FileProposal):
            shown = "\n".join([f"--- {proposal.edit.path}", proposal.edit.unified(), *proposal.warnings])
        elif isinstance(proposal, CommandProposal):
            shown = f"$ {revealed(proposal.command)}"
            if proposal.warning:
                shown += f"\ntreadle: {revealed(proposal.warning)}"
        else:
            shown = f"{proposal.title}\n{proposal.detail}"
        self._progress(f"{shown}\ntreadle: refused. To allow it, use --approve {_level_needed(proposal)}.")

    def _end_reply(self, message: Message) -> None:
        if self._streamed:
            self._streamed = False
            print()
            return
        if not message.content.strip():
            return
        text = message.content.strip("\n")
        if message.calls:
            self._progress(text)
        else:
            self.say(text)

    def _end_call(self, call: events.CallFinished) -> None:
        if call.joined or call.call_id not in self._captions:
            return
        own = call.without_check
        self._print_row(self._captions[call.call_id], own)
        if own.status == "failed":
            first_line = own.result.partition("\n")[0]
            self._progress(f"  {first_line}")
        if call.check_as_call:
            started, finished = call.check_as_call
            self._print_row(started.caption, finished)

    def _print_row(self, caption: str, call: events.CallFinished) -> None:
        mark = "●" if call.status == "ok" else "✗"
        self._progress(f"{mark} {caption}: {call.summary}")

    def _progress(self, text: str) -> None:
        print(printable(text), file=sys.stderr)


class JsonOutput:
    """One event a line, each with a `type`."""

    def event(self, event: Event) -> None:
        snake_case_name = re.sub(r"(?<!^)(?=[A-Z])", "_", type(event).__name__).lower()
        self._write(snake_case_name, msgspec.to_builtins(event))

    def say(self, text: str) -> None:
        self.event(Notice(text))

    def diff(self, edit: FileEdit) -> None:
        self._write("diff", _edit_fields(edit))

    def refused(self, proposal: Proposal) -> None:
        if isinstance(proposal, FileProposal):
            fields = {"kind": "file", **_edit_fields(proposal.edit), "warnings": proposal.warnings}
        elif isinstance(proposal, ActionProposal):
            fields = {"kind": "action", **msgspec.to_builtins(proposal)}
        else:
            fields = {"kind": "command", **msgspec.to_builtins(proposal)}
        self._write("refused", fields | {"needs": _level_needed(proposal)})

    def _write(self, kind: str, fields: dict[str, Any]) -> None:
        print(json.dumps({"type": kind, **fields}), flush=True)


Output = TextOutput | JsonOutput


def _edit_fields(edit: FileEdit) -> dict[str, Any]:
    return {"path": edit.path, "diff": edit.unified(), "moved_from": edit.moved_from, "deleted": edit.deleted}


def _step_line(step: events.Step) -> str:
    mark = "✓" if step.done else "☐"
    return f"{mark} {step.text}"


def _level_needed(proposal: Proposal) -> str:
    """The `--approve` level that would let `proposal` through."""
    if isinstance(proposal, FileProposal) and not proposal.sensitive:
        return "edits"
    return "all"
