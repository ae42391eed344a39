"""Commands for what the conversation has changed."""

import asyncio
from collections.abc import Callable

from treadle.errors import TreadleError
from treadle.ui.commands.asking import one_of, pick
from treadle.ui.conversation import Conversation
from treadle.ui.screens.commit import CommitDialog
from treadle.ui.screens.dialogs import Confirm
from treadle.ui.screens.rewind import RewindPreview


async def diff(conversation: Conversation, scope: str) -> None:
    await conversation.changes.open(whole_session=one_of(scope or "turn", ("turn", "session")) == "session")


async def undo(conversation: Conversation, path: str) -> None:
    await _travel(conversation, "Undoing", conversation.agent.history.undo, path)


async def redo(conversation: Conversation, path: str) -> None:
    await _travel(conversation, "Redoing", conversation.agent.history.redo, path)


async def rewind(conversation: Conversation, _: str) -> None:
    conversation.require_idle()
    history = conversation.agent.history
    prompts = {str(position): text for position, text in reversed(history.prompts())}
    if not prompts:
        raise TreadleError("There is no earlier prompt to go back to.")
    if not (position := await pick(conversation, "Rewind to just before", prompts)):
        return
    if changes := await asyncio.to_thread(history.preview, int(position)):
        preview = RewindPreview(changes, conversation.look.palette, conversation.agent.config.folders.data)
        scope = await conversation.ask(preview)
    else:
        question = "No file would change. Take the conversation back to just before that prompt?"
        scope = "conversation" if await conversation.ask(Confirm("Rewind", question)) else None
    if not scope:
        return
    with conversation.errand("Rewinding", stoppable=False):
        done = await asyncio.to_thread(history.rewind, int(position), scope != "conversation", scope != "files")
        if scope != "files":
            await conversation.show_session()
            conversation.panes.prompt.put_back(prompts[position])
        conversation.changes.refresh()
        conversation.say(done)
    conversation.prepare_model()


async def commit(conversation: Conversation, message: str) -> None:
    """In a worker of its own, so that prompts sent while the model drafts are shown as waiting."""
    conversation.require_idle()
    conversation.screen.run_worker(_commit(conversation, message or conversation.commit_message))


async def _commit(conversation: Conversation, message: str) -> None:
    agent = conversation.agent

    def keep(text: str) -> None:
        conversation.commit_message = text

    try:
        with conversation.errand("Drafting the commit message"):
            changes = await asyncio.to_thread(agent.history.changes, True)
            if not changes:
                raise TreadleError("This session has changed no file, so there is nothing to commit.")
            message = message or await agent.draft_commit()
            conversation.panes.activity.show("")
            await conversation.panes.prompt.at_rest()
            edited = await conversation.ask(CommitDialog(changes, message, keep))
            keep(edited or "")
            if not edited:
                conversation.say("Nothing was committed.")
                return
            conversation.panes.activity.show("Committing")
            conversation.say(await agent.commit(edited))
            keep("")
    except TreadleError as error:
        conversation.say(
            str(error) + "\n/commit brings your message back." * bool(conversation.commit_message), "error"
        )
    conversation.look_around()


async def _travel(conversation: Conversation, doing: str, step: Callable[[str], str], path: str) -> None:
    with conversation.errand(doing, stoppable=False):
        conversation.say(await asyncio.to_thread(step, path.lstrip("@").strip('"')))
        conversation.changes.refresh()
