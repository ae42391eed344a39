"""Every slash command, written once for the app, for editors and for `treadle run`.

A command is a `Command` record in a file of its own under `builtin/`, where it is found without being registered. It
works on the agent, and speaks through a `User`, which each front end implements once.

The app lists the commands before its first paint, so nothing in this package imports the agent when it is loaded.
"""

import asyncio
import pkgutil
from importlib import import_module
from typing import TYPE_CHECKING

from treadle.commands import builtin
from treadle.commands.base import Command, User
from treadle.commands.screen_only import SCREEN_ONLY
from treadle.errors import TreadleError
from treadle.slash import PROJECT_PREFIX, Slash

if TYPE_CHECKING:
    from treadle.agent.agent import Agent


class UnknownCommand(TreadleError):
    """Neither treadle nor the project has a command of that name."""


def _all_commands() -> list[Command]:
    commands = list(SCREEN_ONLY)
    for module in pkgutil.iter_modules(builtin.__path__):
        commands.append(import_module(f"{builtin.__name__}.{module.name}").COMMAND)
    return sorted(commands, key=lambda command: command.name)


def _by_name(commands: list[Command]) -> dict[str, Command]:
    named = {}
    for command in commands:
        for name in (command.name, *command.other_names):
            named[name] = command
    return named


BY_NAME = _by_name(_all_commands())
"""Each command, under its name and under its other names."""

SUMMARIES = {name: command.summary(name) for name, command in BY_NAME.items()}
"""The line that a list of commands shows for each name."""


async def run_slash(agent: "Agent", slash: Slash, user: User) -> None:
    """Run treadle's command of that name, or else the project's. Raises `TreadleError` to refuse."""
    command = BY_NAME.get(slash.name)
    if command and command.run:
        await command.run(agent, slash.argument, user)
    elif not slash.looks_like_command or await asyncio.to_thread(agent.project.has_command, slash.name):
        await user.send(slash.text)
    elif command:
        raise TreadleError(f"/{slash.name} needs treadle's own screen. Start `treadle`, and type it there.")
    else:
        raise UnknownCommand(f"There is no command /{slash.word}. Type / to see them all.")


async def project_commands(agent: "Agent") -> dict[str, str]:
    """The project's commands and skills with their descriptions, each under a name that reaches it."""
    listed = {}
    for name, description in (await asyncio.to_thread(agent.project.commands)).items():
        if name in BY_NAME:
            name = PROJECT_PREFIX + name
        listed[name] = description
    return listed
