"""Commands for the conversation as a whole."""

import asyncio

from treadle.config import expand_home
from treadle.errors import TreadleError
from treadle.ui.conversation import Conversation


async def sessions(conversation: Conversation, _: str) -> None:
    from treadle.ui.screens.sessions import SessionPicker

    conversation.require_idle()
    agent = conversation.agent
    before = agent.overview()
    name = await conversation.ask(SessionPicker(agent.sessions, before.session, agent.root))
    if name and name != before.session:
        with conversation.errand("Opening the session", stoppable=False):
            await conversation.open_session(await asyncio.to_thread(agent.sessions.open, name))
        conversation.prepare_model()
    elif before.saved and not agent.overview().saved:
        await new(conversation, "")
    conversation.describe()


async def new(conversation: Conversation, _: str) -> None:
    with conversation.errand("", stoppable=False):
        await conversation.open_session(conversation.agent.sessions.new())
    conversation.prepare_model()


async def compact(conversation: Conversation, focus: str) -> None:
    conversation.require_idle()
    conversation.start(conversation.agent.compact(focus))
    conversation.panes.activity.show("Summarising the conversation")


async def init(conversation: Conversation, words: str) -> None:
    conversation.send(f"/init {words}".strip())


async def export(conversation: Conversation, name: str) -> None:
    agent = conversation.agent
    overview = agent.overview()
    if not overview.saved:
        raise TreadleError("There is nothing to export yet.")
    suffix = {"": "md", "markdown": "md", "json": "json"}.get(name.lower())
    file = (
        agent.config.folders.data / f"export-{overview.session}.{suffix}" if suffix else agent.root / expand_home(name)
    )
    text = agent.sessions.export(as_array=file.suffix.lower() == ".json")
    try:
        with file.open("wb" if suffix else "xb") as output:
            output.write(text.encode())
    except OSError as error:
        raise TreadleError(f"Cannot write {file}: {error.strerror}. Choose another name.") from None
    conversation.say(f"Exported to {file}")


async def leave(conversation: Conversation, _: str) -> None:
    conversation.screen.app.exit()
