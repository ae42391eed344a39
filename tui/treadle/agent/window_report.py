"""What fills the window. The figures are estimates, at the rate of tokens to bytes that the server last reported."""

from collections import Counter
from dataclasses import replace

from treadle.agent.context import Context
from treadle.messages import Finish, Message, Request

_LARGEST = 5
_LONGEST_CAPTION = 48


def window_report(context: Context) -> str:
    if context.is_sent:
        lines = _breakdown(context, context.tokens(), context.window)
    else:
        lines = [
            f"The window has {context.window:,} tokens, and nothing builds up in it. "
            "A guided model gets only a recap and the code that each request needs."
        ]
    return "\n".join([*lines, _last_request(context.client.last_finish)])


def _breakdown(context: Context, used: int, window: int) -> list[str]:
    def row(label: str, tokens: int) -> str:
        return f"{tokens:>8,} {tokens / window:>4.0%}  {label}"

    lines = [f"About {used:,} of the window's {window:,} tokens are in use."]
    for label, tokens in _shares(context).items():
        if tokens > 0:
            lines.append(row(label, tokens))
    outputs = _outputs(context)
    if outputs:
        lines.append(row("tool output", outputs.total()))
    for caption, tokens in outputs.most_common(_LARGEST):
        lines.append(row(f"  {caption}", tokens))
    lines.append(row(f"free; compaction begins at {context.limit:,}", max(window - used, 0)))
    return lines


def _shares(context: Context) -> dict[str, int]:
    """The tokens of all but the tools' output."""
    system = _tokens(context, context.system)
    instructions = 0
    if context.instructions and context.instructions in context.system.content:
        instructions = _tokens(context, Message("system", context.instructions))
    tools = context.client.tokens.of(context.request_for([])) - system
    shares = Counter({"system prompt": system - instructions, "tools": tools, "instructions": instructions})
    for message in context.history():
        whole = _tokens(context, message)
        if message.role == "assistant":
            without_thinking = _tokens(context, replace(message, thinking=""))
            shares["replies and calls"] += without_thinking
            shares["thinking"] += whole - without_thinking
        elif message.is_prompt:
            words = _tokens(context, Message("user", message.content))
            shares["prompts"] += words
            shares["attachments"] += whole - words
        elif message.role == "user":
            shares["summary and notes from treadle"] += whole
    return shares


def _outputs(context: Context) -> Counter[str]:
    """The tokens of the results, by their calls' captions."""
    outputs: Counter[str] = Counter()
    captions: dict[str, str] = {}
    for message in context.history():
        for call in message.calls:
            captions[call.id] = context.catalogue.describe(call).caption[:_LONGEST_CAPTION]
        if message.role == "tool":
            outputs[captions.get(message.call_id, message.tool)] += _tokens(context, message)
    return outputs


def _tokens(context: Context, message: Message) -> int:
    return context.client.tokens.of(Request([message]))


def _last_request(finish: Finish | None) -> str:
    if finish is None or not finish.prompt_tokens:
        return "The server has not counted a request yet."
    text = f"The last request had {finish.prompt_tokens:,} tokens"
    if finish.cached_tokens is None:
        return f"{text}. The server does not say how many came from its cache."
    share = finish.cached_tokens / finish.prompt_tokens
    return f"{text}, of which {finish.cached_tokens:,} ({share:.0%}) came from the server's cache."
