"""What a command is, and what it may ask of the user."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

from treadle.errors import TreadleError

if TYPE_CHECKING:
    from treadle.agent.agent import Agent
    from treadle.changes.changeset import ChangeSet
    from treadle.events import Event


class User(ABC):
    """The person who typed a command, as one front end reaches them."""

    is_present = True
    """Whether somebody sees what is shown, and can answer."""

    @abstractmethod
    async def say(self, text: str) -> None:
        """Give the command's answer."""

    @abstractmethod
    async def show(self, title: str, changes: "ChangeSet") -> None:
        """Show a diff."""

    @abstractmethod
    async def confirm(self, question: str, detail: str, changes: "ChangeSet | None" = None) -> bool:
        """Ask for a yes, beside the diff of `changes` if there is one."""

    @abstractmethod
    async def edit_commit_message(self, message: str, changes: "ChangeSet", notes: list[str]) -> str:
        """The message with which to commit `changes`, which are shown with the `notes`. Empty if the user declines."""

    @abstractmethod
    async def send(self, prompt: str) -> None:
        """Start a turn, as if the user had typed `prompt`. It is a command's last step: the turn may outlast it."""

    @abstractmethod
    async def follow(self, doing: str, events: "AsyncGenerator[Event]") -> None:
        """Show other work of the agent's, such as `agent.compact()`, as a turn is shown. It is a last step too."""

    async def choose(self, heading: str, options: Mapping[str, str], current: str = "") -> str:
        """The key of the option that the user picks, or empty. A front end without menus only lists the labels."""
        lines = [f"{heading}:"]
        for key, label in options.items():
            if key == current:
                lines.append(f"{label} (in use)")
            else:
                lines.append(label)
        await self.say("\n".join(lines))
        return ""

    def working(self, doing: str, stoppable: bool = True) -> AbstractContextManager[None]:
        """Wraps slow work, so that a front end that takes prompts meanwhile can make them wait."""
        return nullcontext()


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    help: str
    """What it does, in a few words that start in lower case."""
    run: Callable[["Agent", str, User], Awaitable[None]] | None
    """Takes the text after the name, and raises `TreadleError` to refuse. None if it needs the app's screen."""
    hint: str = ""
    """What may follow the name, such as `[FILE]`."""
    other_names: tuple[str, ...] = ()
    needs_idle: bool = False
    """It is refused while a turn runs."""
    needs_session: bool = False
    """It works on what was said or changed earlier, so `treadle run` needs `--continue` or `--resume` for it."""
    is_transient: bool = False
    """What it sets is forgotten when treadle exits."""
    changes_request: bool = False
    """It changes the model or what the model is sent, so the app has the model read the conversation again."""

    def summary(self, name: str) -> str:
        """The line that a list shows for `name`, which is its own or one of its other names."""
        if name != self.name:
            return f"{self.help}, as /{self.name} does"
        if self.hint:
            return f"{self.help}: /{name} {self.hint}"
        return self.help


def one_of(typed: str, options: Collection[str]) -> str:
    """The option that `typed` spells, in any letter case."""
    if typed.lower() not in options:
        raise TreadleError(f"{typed!r} is not a choice here. Use one of: {', '.join(options)}.")
    return typed.lower()


async def typed_or_chosen(user: User, heading: str, typed: str, options: Collection[str], current: str) -> str:
    """The option that the user typed, or else picks. Empty if they pick none."""
    if typed:
        return one_of(typed, options)
    return await user.choose(heading, {name: name for name in options}, current)


def path_in(argument: str) -> str:
    """The path that an argument names, which may be written as a mention: `@"a b.txt"` gives `a b.txt`."""
    return argument.lstrip("@").strip('"')


async def finish_in_thread(step: Callable[[], str]) -> str:
    """Run `step` to its end, even if the command is stopped. A thread goes on anyway, so its result is told."""
    running = asyncio.ensure_future(asyncio.to_thread(step))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        return await running
