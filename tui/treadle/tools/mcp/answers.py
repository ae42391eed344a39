"""What an MCP tool returns, in the form that a model can take."""

import base64
import json
from contextlib import suppress
from dataclasses import dataclass

from mcp import types

from treadle.messages import Picture

MOST_PICTURES = 4
_PICTURE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    pictures: tuple[Picture, ...]
    failed: bool


def answer_from(result: types.CallToolResult, tool: str) -> Answer:
    lines = []
    pictures: list[Picture] = []
    for block in result.content:
        picture = _picture(block, f"{tool} picture {len(pictures) + 1}")
        if picture and len(pictures) < MOST_PICTURES:
            pictures.append(picture)
            lines.append(f"[{picture.name}]")
        else:
            lines.append(_text(block))
    if _adds_data(result):
        lines.append(json.dumps(result.structured_content, ensure_ascii=False))
    return Answer("\n".join(lines), tuple(pictures), result.is_error)


def _adds_data(result: types.CallToolResult) -> bool:
    """Whether the structured content says more than the text. Most servers send the same thing both ways."""
    data = result.structured_content
    if data is None:
        return False
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    values = [_parsed(text) for text in texts]
    # The Python SDK wraps a value that is no object, and sends a list as one text for each item.
    wrapped = [{"result": each} for each in (*texts, *values, texts, values)]
    return data not in values and data not in wrapped


def _parsed(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _picture(block: types.ContentBlock, name: str) -> Picture | None:
    if not isinstance(block, types.ImageContent) or block.mime_type not in _PICTURE_TYPES or not block.data:
        return None
    with suppress(ValueError):
        return Picture(name, block.mime_type, base64.b64decode(block.data))
    return None


def _text(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    if isinstance(block, types.ResourceLink):
        return f"[link: {block.uri}]"
    return f"[{block.type} left out]"
