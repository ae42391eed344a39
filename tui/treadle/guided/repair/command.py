"""The command that a prompt about a failure means, and running it with the user's approval."""

import re
import shutil
import time
from dataclasses import dataclass, replace

from treadle.agent.turn import Turn
from treadle.events import Verdict
from treadle.messages import ToolCall
from treadle.project.check_suggestion import suggested_check
from treadle.tools.result import CommandRun

_QUOTED = re.compile(r"```(?:\w*\n)?(?:\$ )?([^\n`]+)\n?```|`(?:\$ )?([^\n`]+)`|^\$ (.+)", re.MULTILINE)
_PROGRAM = re.compile(r"(?:\w+=\S*\s+)*(\S+)")


@dataclass(frozen=True, slots=True)
class Offered:
    """A command that the user was asked to let run."""

    command: str
    verdict: Verdict | None = None
    """None if they did not."""
    started: bool = True
    """False if the shell could not find or execute its program."""

    @property
    def has_passed(self) -> bool:
        return self.verdict is not None and self.verdict.passed

    @property
    def has_failed(self) -> bool:
        return self.verdict is not None and not self.verdict.passed


def repair_command(turn: Turn) -> str:
    """The command that a prompt about a failure would mean: one that it quotes, one that just failed, or the check."""
    usual = _just_failed(turn) or turn.project.checks.command or suggested_check(turn.door.workspace) or ""
    quoted = _quoted_commands(turn)
    for command in quoted:
        # One word alone may as well be a name in the code, such as `sort`.
        if " " in command or "/" in command or command in usual.split():
            return command
    if quoted and not usual:
        return quoted[0]
    return usual


async def offer(turn: Turn, command: str) -> Offered:
    """Run the command through the gate. The user may edit it first."""
    began = time.monotonic()
    result = await turn.call(ToolCall("execute_command", {"command": command}))
    if result.status == "refused":
        return Offered(command)
    run = result.run or CommandRun(command)
    output = replace(result, changed=()).text
    verdict = Verdict(run.command, result.status == "ok", time.monotonic() - began, output=output)
    return Offered(run.command, verdict, run.started)


def _quoted_commands(turn: Turn) -> list[str]:
    """The quoted parts of the prompt that start with a program that exists here."""
    commands = []
    for groups in _QUOTED.findall(turn.prompt):
        text = "".join(groups).strip()
        found = _PROGRAM.match(text)
        if not found:
            continue
        program = found[1]
        if "/" in program:
            program = str(turn.door.workspace.root / program)
        if program == "cd" or shutil.which(program):
            commands.append(text)
    return commands


def _just_failed(turn: Turn) -> str:
    """The last command of the turn before this one, if it failed."""
    prompts = 0
    failed_calls = set()
    for message in reversed(turn.context.history()):
        if message.status == "failed":
            failed_calls.add(message.call_id)
        for call in reversed(message.calls):
            if call.name != "execute_command":
                continue
            if call.id not in failed_calls:
                return ""
            return str(call.arguments.get("command", ""))
        if message.is_prompt:
            prompts += 1
        if prompts > 1:
            break
    return ""
