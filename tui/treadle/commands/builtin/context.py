"""`/context`. The figures are estimates, at the rate of tokens to bytes that the server last reported."""

from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING

from treadle.commands.base import Command, User
from treadle.messages import Finish, Message, Request

if TYPE_CHECKING:
    from treadle.agent.agent import Agent

_LARGEST = 5
_LONGEST_CAPTION = 48


async def run(agent: "Agent", argument: str, user: User) -> None:
    for notice in await agent.prepare():
        await user.say(notice.text)
    overview = agent.overview()
    if agent.context.is_sent:
        lines = _breakdown(agent, overview.context_tokens, overview.window)
    else:
        lines = [
            f"The window has {overview.window:,} tokens, and nothing builds up in it. "
            "A guided model gets only a recap and the code that each request needs."
        ]
    await user.say("\n".join([*lines, _last_request(agent.client.last_finish)]))


def _breakdown(agent: "Agent", used: int, window: int) -> list[str]:
    def row(label: str, tokens: int) -> str:
        return f"{tokens:>8,} {tokens / window:>4.0%}  {label}"

    lines = [f"About {used:,} of the window's {window:,} tokens are in use."]
    for label, tokens in _shares(agent).items():
        if tokens > 0:
            lines.append(row(label, tokens))
    outputs = _outputs(agent)
    if outputs:
        lines.append(row("tool output", outputs.total()))
    for caption, tokens in outputs.most_common(_LARGEST):
        lines.append(row(f"  {caption}", tokens))
    lines.append(row(f"free; compaction begins at {agent.context.limit:,}", max(window - used, 0)))
    return lines


def _shares(agent: "Agent") -> dict[str, int]:
    """The tokens of all but the tools' output."""
    context = agent.context
    system = _tokens(agent, context.system)
    instructions = 0
    if context.instructions and context.instructions in context.system.content:
        instructions = _tokens(agent, Message("system", context.instructions))
    tools = agent.client.tokens.of(context.request_for([])) - system
    shares = Counter({"system prompt": system - instructions, "tools": tools, "instructions": instructions})
    for message in context.history():
        whole = _tokens(agent, message)
        if message.role == "assistant":
            without_thinking = _tokens(agent, replace(message, thinking=""))
            shares["replies and calls"] += without_thinking
            shares["thinking"] += whole - without_thinking
        elif message.is_prompt:
            words = _tokens(agent, Message("user", message.content))
            shares["prompts"] += words
            shares["attachments"] += whole - words
        elif message.role == "user":
            shares["summary and notes from treadle"] += whole
    return shares


def _outputs(agent: "Agent") -> Counter[str]:
    """The tokens of the results, by their calls' captions."""
    outputs: Counter[str] = Counter()
    captions: dict[str, str] = {}
    for message in agent.context.history():
        for call in message.calls:
            captions[call.id] = agent.describe(call).caption[:_LONGEST_CAPTION]
        if message.role == "tool":
            outputs[captions.get(message.call_id, message.tool)] += _tokens(agent, message)
    return outputs


def _tokens(agent: "Agent", message: Message) -> int:
    return agent.client.tokens.of(Request([message]))


def _last_request(finish: Finish | None) -> str:
    if finish is None or not finish.prompt_tokens:
        return "The server has not counted a request yet."
    text = f"The last request had {finish.prompt_tokens:,} tokens"
    if finish.cached_tokens is None:
        return f"{text}. The server does not say how many came from its cache."
    share = finish.cached_tokens / finish.prompt_tokens
    return f"{text}, of which {finish.cached_tokens:,} ({share:.0%}) came from the server's cache."


COMMAND = Command("context", "show what fills the window", run, needs_idle=True)
