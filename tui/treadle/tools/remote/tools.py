"""`list_remote_commands` and `execute_remote_commands`, offered only once a remote is saved."""

import shlex
from functools import partial
from typing import Any

from msgspec import Struct

from treadle.config import Config
from treadle.config.hosts import shown
from treadle.counting import counted
from treadle.errors import Refusal, TreadleError
from treadle.events import ActionProposal, Decision
from treadle.messages import wellformed
from treadle.printable import revealed
from treadle.shell.process import shortened
from treadle.tools.base import Caption, Pending, Result, Scope, Tool
from treadle.tools.remote.client import Remote, RemoteCommand, RemoteOutcome, Remotes
from treadle.tools.typed import typed_tool

_LEAST_SHARE = 120
_FORM = 'Give commands as a list such as [{"command": "ls", "args": ["-l", "/srv"]}].'
_COMMANDS = {
    "type": "array",
    "items": {
        "type": "object",
        "properties": {
            "command": {"type": "string"},
            "args": {"type": "array", "items": {"type": "string"}},
            "cwd": {"type": "string"},
        },
        "required": ["command"],
    },
}


class ListingArguments(Struct):
    remote: str


class ExecutionArguments(Struct):
    remote: str
    commands: list[Any]


def remote_tools(config: Config) -> list[Tool]:
    """The tools for the saved remotes; none if there is no remote."""
    remotes = Remotes(config.folders).all()
    if not remotes:
        return []
    return tools_for_remotes(remotes, config.command_timeout)


def tools_for_remotes(remotes: dict[str, Remote], seconds: float) -> list[Tool]:
    schemas: dict[str, dict[str, Any]] = {"remote": {"type": "string", "enum": sorted(remotes)}, "commands": _COMMANDS}
    listing = typed_tool(
        "list_remote_commands",
        "List the programs that a remote server can run.",
        ListingArguments,
        partial(_list, remotes),
        kind="read",
        caption=Caption("list", "remote"),
        schemas=schemas,
    )
    execution = typed_tool(
        "execute_remote_commands",
        "Run listed programs on a remote server, in order. No shell: no pipes or wildcards.",
        ExecutionArguments,
        partial(_plan, remotes, seconds),
        kind="control",
        caption=Caption("run on", "remote"),
        schemas=schemas,
    )
    return [listing, execution]


async def _list(remotes: dict[str, Remote], arguments: ListingArguments, scope: Scope) -> Result:
    name = _name(remotes, arguments.remote)
    try:
        programs = await remotes[name].commands()
    except TreadleError as error:
        return Result(str(error), "failed", "failed", advice="Tell the user.")
    body = shortened(f"Programs on {name}: {', '.join(programs) or '(none)'}", scope.budget)
    return Result(body, counted(len(programs), "program"), names=tuple(programs))


async def _plan(remotes: dict[str, Remote], seconds: float, arguments: ExecutionArguments, scope: Scope) -> Pending:
    name = _name(remotes, arguments.remote)
    commands = _commands(arguments.commands)

    async def apply(_: Decision) -> Result:
        try:
            outcomes = await remotes[name].execute(commands, seconds)
        except TreadleError as error:
            return Result(shortened(str(error), scope.budget), "failed", "failed")
        text = _report(outcomes, scope.budget)
        scope.output(f"{text}\n")
        failures = [outcome for outcome in outcomes if outcome.status != "success"]
        if failures:
            return Result(text, f"{len(failures)} of {len(outcomes)} failed", "failed")
        return Result(text, f"{len(outcomes)} ran")

    # One line each, so that a newline inside an argument cannot pass for another command.
    plan = "\n".join(revealed(str(command)).replace("\n", "") for command in commands)
    return Pending(ActionProposal(f"Run on {name} ({shown(remotes[name].url)})", plan), apply)


def _name(remotes: dict[str, Remote], asked: str) -> str:
    for name in remotes:
        if name.lower() == asked.strip().lower():
            return name
    raise Refusal(f"There is no remote {asked!r}. Use one of: {', '.join(remotes)}.")


def _commands(given: Any) -> list[RemoteCommand]:
    if not isinstance(given, list):
        given = [given]
    try:
        commands = [_command(each) for each in given]
    except (ValueError, TypeError, KeyError):
        raise Refusal(_FORM) from None
    if not commands:
        raise Refusal(_FORM)
    return commands


def _command(given: Any) -> RemoteCommand:
    """One command. Models also send a whole line as the command, or the arguments as one string."""
    if isinstance(given, str):
        given = {"command": given}
    fields = {**given}
    unknown = fields.keys() - {"command", "args", "cwd"}
    if unknown:
        raise Refusal(f"A command has no {min(unknown)!r}. {_FORM}")
    words = _split(fields["command"])
    arguments = fields.get("args") or []
    if isinstance(arguments, str):
        arguments = _split(arguments)
    if not isinstance(arguments, list) or any(type(word) not in (str, int, float) for word in arguments):
        raise TypeError
    program, *rest = (wellformed(str(word)) for word in (*words, *arguments))
    folder = wellformed(str(fields.get("cwd") or ""))
    return RemoteCommand(program, tuple(rest), folder or None)


def _split(line: Any) -> list[str]:
    if not isinstance(line, str):
        raise TypeError
    if {"|", "||", "&&", ";", ">", ">>", "<"} & set(line.split()):
        raise Refusal(f"The remote has no shell, so no pipes, chains or redirects. {_FORM}")
    return shlex.split(line)


def _report(outcomes: list[RemoteOutcome], budget: int) -> str:
    """Every command's outcome, each with an equal share of the budget."""
    share = max(budget // (len(outcomes) or 1) - 2, _LEAST_SHARE)
    reports = [shortened(_described(outcome), share) for outcome in outcomes]
    return shortened("\n\n".join(reports), budget)


def _described(outcome: RemoteOutcome) -> str:
    if outcome.message:
        ending = outcome.message
    elif outcome.exit_code is None:
        ending = outcome.status
    else:
        ending = f"Exit code {outcome.exit_code}."
    output = "\n".join(filter(None, (outcome.stdout.rstrip(), outcome.stderr.rstrip())))
    return f"$ {outcome.command}\n{ending}\n{output or '(no output)'}"
