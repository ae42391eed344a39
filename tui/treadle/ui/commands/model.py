"""Commands that choose the model and how it works."""

from typing import get_args

from treadle.config.settings import ProtocolName, Think
from treadle.engine.server import NoServer
from treadle.ui.commands.asking import choose, one_of
from treadle.ui.conversation import Conversation


async def model(conversation: Conversation, name: str) -> None:
    from treadle.ui.screens.models import ModelPicker

    conversation.require_idle()
    agent = conversation.agent
    current = agent.overview().model
    try:
        if not current:
            await agent.models()
    except NoServer:
        conversation.prepare_model()
        return
    picker = ModelPicker(agent.config, None, current.name if current else None)
    if chosen := name or await conversation.ask(picker):
        await agent.switch_model(chosen)
        now = agent.overview()
        conversation.say(f"Using {now.model.name if now.model else chosen}, with a window of {now.window:,} tokens.")
        conversation.prepare_model()


async def plan(conversation: Conversation, state: str) -> None:
    conversation.require_idle()
    agent = conversation.agent
    on = agent.planning = one_of(state, ("on", "off")) == "on" if state else not agent.planning
    conversation.say(
        "Plan mode: the model can read but not change anything. /plan ends it." if on else "Plan mode is off."
    )
    conversation.prepare_model()


async def think(conversation: Conversation, level: str) -> None:
    conversation.require_idle()
    if chosen := await choose(conversation, "Thinking", level, get_args(Think), conversation.agent.overview().think):
        conversation.agent.set_think(chosen)
        conversation.prepare_model()


async def protocol(conversation: Conversation, name: str) -> None:
    conversation.require_idle()
    agent = conversation.agent
    if chosen := await choose(conversation, "Protocol", name, get_args(ProtocolName), agent.overview().protocol):
        agent.set_protocol(chosen)
        conversation.say(f"The protocol is {agent.overview().protocol_in_use or chosen}.")
        conversation.prepare_model()
