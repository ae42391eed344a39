"""The commands for the screen itself."""

from treadle.commands.base import one_of, typed_or_chosen
from treadle.errors import TreadleError
from treadle.quoting import fenced_blocks
from treadle.ui.commands.user import AppUser
from treadle.ui.conversation import Conversation
from treadle.ui.screens.dialogs import Ask
from treadle.ui.theme import theme_files


async def theme(conversation: Conversation, typed: str) -> None:
    config = conversation.agent.config
    names = list(theme_files(config.folders))
    name = await typed_or_chosen(AppUser(conversation), "Theme", typed, names, conversation.look.palette.name)
    if name:
        conversation.look.use(name)
        config.state.set("theme", name)


async def find(conversation: Conversation, text: str) -> None:
    transcript = conversation.panes.transcript
    if not text:
        text = await conversation.ask(Ask("Find in the log")) or ""
    if transcript.find(text):
        transcript.focus()
    elif text:
        conversation.screen.app.notify(f"The log does not hold {text!r}.", markup=False)


async def copy(conversation: Conversation, what: str) -> None:
    messages = reversed(conversation.agent.messages())
    replies = [message.content for message in messages if message.role == "assistant" and message.content]
    if what:
        one_of(what, ("code",))
        texts = _latest_code_blocks(replies)
    else:
        texts = replies[:1]
    if not texts:
        raise TreadleError("There is nothing of that kind to copy yet.")
    text = texts[0]
    if len(texts) > 1:
        blocks = {str(number): block for number, block in enumerate(texts)}
        number = await AppUser(conversation).choose("Copy which block?", blocks)
        if not number:
            return
        text = blocks[number]
    conversation.screen.app.copy_to_clipboard(text)
    conversation.say(f"Copied {len(text):,} characters.")


async def show_help(conversation: Conversation, _: str) -> None:
    await conversation.screen.run_action("help")


def _latest_code_blocks(replies: list[str]) -> list[str]:
    """The code blocks of the first of `replies` that has any."""
    for reply in replies:
        blocks = [block.body for block in fenced_blocks(reply)]
        if blocks:
            return blocks
    return []
