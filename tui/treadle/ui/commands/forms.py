"""What the app adds to shared commands: a dialog that asks for a missing argument, or a pane that stays up to date."""

from treadle.commands.builtin import check as check_command
from treadle.commands.builtin import commit as commit_command
from treadle.commands.builtin import model as model_command
from treadle.commands.builtin.diff import scope_in
from treadle.engine.server import NoServer
from treadle.errors import TreadleError
from treadle.ui.commands.user import AppUser
from treadle.ui.conversation import Conversation
from treadle.ui.screens.dialogs import Ask

_ABOUT_THE_CHECK = "It tests each change before you approve it, and is kept for this project. Leave it empty for none."


async def diff(conversation: Conversation, argument: str) -> None:
    await conversation.changes.open(whole_session=scope_in(argument) == "session")


async def check(conversation: Conversation, command: str) -> None:
    if not command:
        offer = conversation.agent.checks.command or conversation.suggested_check
        answer = await conversation.ask(Ask("Check command", offer, _ABOUT_THE_CHECK))
        if answer is None:
            return
        command = answer or "off"
    await check_command.run(conversation.agent, command, AppUser(conversation))


async def model(conversation: Conversation, name: str) -> None:
    from treadle.ui.screens.models import ModelPicker

    agent = conversation.agent
    current = agent.overview().model
    if not current:
        try:
            await agent.models()
        except NoServer:
            # Getting ready, which follows this command, offers to set a server up.
            return
    picker = ModelPicker(agent.config, None, current.name if current else None)
    chosen = name or await conversation.ask(picker)
    if chosen:
        await model_command.run(agent, chosen, AppUser(conversation))


async def commit(conversation: Conversation, message: str) -> None:
    """Runs in a worker of its own, so that prompts sent while the model drafts are shown as waiting."""
    conversation.screen.run_worker(_commit(conversation, message or conversation.commit_message))


async def _commit(conversation: Conversation, message: str) -> None:
    try:
        await commit_command.run(conversation.agent, message, AppUser(conversation))
    except TreadleError as error:
        problem = str(error)
        if conversation.commit_message:
            problem += "\n/commit brings your message back."
        conversation.say(problem, "error")
    else:
        conversation.commit_message = ""
    conversation.look_around()
