"""Adding treadle's own words to a turn without changing how the server renders what came before.

Chat templates for thinking models keep the thinking that follows the user's last message, and drop all that precedes
it. If treadle's request to try again counted as the user's, the turn's thinking would vanish from the prompt, and the
server would read the whole turn anew. So a remark that follows a tool result becomes part of that result, which no
template takes for the user's. Any other is wrapped in `<tool_response>`, which Qwen's templates pass over.
"""

from collections.abc import Sequence
from dataclasses import replace

from treadle.messages import Message


def inside_results(messages: Sequence[Message]) -> list[Message]:
    """`messages`, with each remark that follows a tool result added to that result."""
    joined: list[Message] = []
    for message in messages:
        if message.automatic and joined and joined[-1].role == "tool":
            joined[-1] = replace(joined[-1], content=f"{joined[-1].content}\n\n{message.content}")
        else:
            joined.append(message)
    return joined


def as_tool_responses(messages: Sequence[Message], thinks: bool) -> tuple[Message, ...]:
    """`messages`, with treadle's own wrapped. Only a model that `thinks`, or has been seen to, needs that."""
    wrapped = []
    has_query = False
    for message in messages:
        thinks = thinks or bool(message.thinking)
        # A template needs one message that it takes for the user's. After a compaction that is the summary.
        if message.automatic and thinks and has_query:
            message = replace(message, content=f"<tool_response>\n{message.content}\n</tool_response>")
        has_query = has_query or message.role == "user"
        wrapped.append(message)
    return tuple(wrapped)
