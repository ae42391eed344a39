"""The commands that change which conversation is on the screen."""

import asyncio

from treadle.errors import TreadleError
from treadle.ui.commands.user import AppUser
from treadle.ui.conversation import Conversation
from treadle.ui.screens.rewind import RewindPreview


async def sessions(conversation: Conversation, _: str) -> None:
    from treadle.ui.screens.sessions import SessionPicker

    agent = conversation.agent
    before = agent.overview()
    name = await conversation.ask(SessionPicker(agent.sessions, before.session, agent.root))
    was_deleted = before.saved and not agent.overview().saved
    if name and name != before.session:
        with conversation.errand("Opening the session", stoppable=False):
            await conversation.open_session(await asyncio.to_thread(agent.sessions.open, name))
        conversation.prepare_model()
    elif was_deleted:
        await new(conversation, "")


async def new(conversation: Conversation, _: str) -> None:
    with conversation.errand("", stoppable=False):
        await conversation.open_session(conversation.agent.sessions.new())
    conversation.prepare_model()


async def rewind(conversation: Conversation, _: str) -> None:
    history = conversation.agent.history
    prompts = {str(position): text for position, text in reversed(history.prompts())}
    if not prompts:
        raise TreadleError("There is no earlier prompt to go back to.")
    position = await AppUser(conversation).choose("Rewind to just before", prompts)
    if not position:
        return
    scope = await _ask_what_to_rewind(conversation, int(position))
    if not scope:
        return
    rewinds_files = scope != "conversation"
    rewinds_conversation = scope != "files"
    with conversation.errand("Rewinding", stoppable=False):
        report = await asyncio.to_thread(history.rewind, int(position), rewinds_files, rewinds_conversation)
        if rewinds_conversation:
            await conversation.show_session()
            conversation.panes.prompt.put_back(prompts[position])
        conversation.changes.refresh()
        conversation.say(report)
    conversation.prepare_model()


async def leave(conversation: Conversation, _: str) -> None:
    conversation.screen.app.exit()


async def _ask_what_to_rewind(conversation: Conversation, position: int) -> str | None:
    """The user's answer: "both", "files" or "conversation", or None if they cancel."""
    changes = await asyncio.to_thread(conversation.agent.history.preview, position)
    if changes:
        preview = RewindPreview(changes, conversation.look.palette, conversation.agent.config.folders.data)
        return await conversation.ask(preview)
    question = "No file would change. Take the conversation back to just before that prompt?"
    if await AppUser(conversation).confirm("Rewind", question):
        return "conversation"
    return None
