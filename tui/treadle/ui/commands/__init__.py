"""What the user sends in the app: a prompt, a `!command` for the shell, or a slash command.

Most slash commands are those of `treadle.commands`, run with an `AppUser`. `_ON_SCREEN` has the rest: the commands that
need a screen, and the dialogs that the app puts in front of a few shared ones.
"""

from collections.abc import Awaitable, Callable

from treadle.commands import BY_NAME, UnknownCommand, run_slash
from treadle.errors import TreadleError
from treadle.slash import Slash, parse_slash
from treadle.ui.commands import display, forms, session
from treadle.ui.commands.user import AppUser
from treadle.ui.conversation import Conversation
from treadle.ui.plain import plain
from treadle.ui.screens.picker import Choice, Menu

_ON_SCREEN: dict[str, Callable[[Conversation, str], Awaitable[None]]] = {
    "check": forms.check,
    "commit": forms.commit,
    "diff": forms.diff,
    "model": forms.model,
    "new": session.new,
    "quit": session.leave,
    "rewind": session.rewind,
    "sessions": session.sessions,
    "copy": display.copy,
    "find": display.find,
    "help": display.show_help,
    "theme": display.theme,
}


async def submit(conversation: Conversation, text: str) -> None:
    slash = parse_slash(text)
    if not slash:
        conversation.send(text)
        return
    try:
        await _run_slash(conversation, slash)
    except UnknownCommand as error:
        conversation.panes.prompt.put_back(text)
        conversation.say(str(error), "error")
    except TreadleError as error:
        if conversation.busy and slash.argument:
            conversation.panes.prompt.put_back(text)
        conversation.say(str(error), "error")


async def run(conversation: Conversation, name: str, argument: str = "") -> None:
    """Run a command for a key or for the palette."""
    await submit(conversation, f"/{name} {argument}")


async def palette(conversation: Conversation) -> None:
    choices = []
    for name, summary in conversation.panes.completions.commands.items():
        label = plain(f"/{name:<9} ") + plain(summary, "$muted")
        searched = f"{name} {summary}".replace("/", "")
        choices.append(Choice(name, label, searched))
    chosen = await conversation.ask(Menu("Commands", choices))
    if not chosen:
        return
    if chosen in BY_NAME:
        await run(conversation, chosen)
    else:
        # A project's command may take arguments.
        conversation.panes.prompt.put_back(f"/{chosen} ")


async def _run_slash(conversation: Conversation, slash: Slash) -> None:
    command = BY_NAME.get(slash.name)
    if command and command.needs_idle:
        conversation.require_idle()
    if command and command.name in _ON_SCREEN:
        await _ON_SCREEN[command.name](conversation, slash.argument)
    else:
        await run_slash(conversation.agent, slash, AppUser(conversation))
    if command and command.changes_request:
        conversation.prepare_model()
    conversation.describe()
